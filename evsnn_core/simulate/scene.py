"""Textured planes in 3D before a moving pinhole camera.

The far plane is opaque. Each nearer one is cut into a lattice of rounded shapes, so that objects
stay in view however far the camera goes. A scene only describes; `render` makes the pixels.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Array, Doubles
from evsnn_core.camera.calibration import pinhole
from evsnn_core.simulate.backend import log_uniform
from evsnn_core.simulate.motion import Pace, Wander, pose_matrix

_DEPTHS_M = (3.0, 2.0, 1.4)
"""Of the far plane, which is the wall, and of the two planes of objects."""


class Looks(NamedTuple):
    """How each plane is painted and cut. Arrays are [planes] or [B, planes]; lengths in texels."""

    texture: Array
    """Its index among the textures."""
    contrast: Array
    brightness: Array
    spacing: Array
    """The distance from one shape of the lattice to the next."""
    radius: Array
    """Half a shape's height. A plane whose radius is negative shows no shapes."""
    aspect: Array
    """A shape's height over its width."""
    squareness: Array
    """0 for an ellipse, and 1 for a rectangle."""
    edge_sharpness: Array
    """One over the width of a shape's soft edge."""


@dataclass(frozen=True)
class Lens:
    focal_px: float
    centre_x: float
    centre_y: float

    @property
    def matrix(self) -> Doubles:
        return pinhole(self.focal_px, self.focal_px, self.centre_x, self.centre_y)


class _Plane(NamedTuple):
    """Where a textured plane is."""

    rest_pose: Doubles
    path: Wander | None
    """Its motion about that pose, if it moves."""
    texels_to_metres: Doubles
    """[4, 3], from a texel (u, v, 1) to a point (x, y, 0, 1) in the plane's own frame."""


def _draw_camera_path(
    rng: np.random.Generator, focal_px: float, pace: Pace, sweep: Doubles | float
) -> Wander:
    turn = log_uniform(rng, 0.08, 0.3)
    slide_m = log_uniform(rng, 0.1, 1.0)
    roll = 0.5 * rng.random()
    advance_m = 0.3 * rng.random()
    reach = sweep * np.array([turn, turn, roll, slide_m, slide_m, advance_m])
    pixels_per_m = focal_px / _DEPTHS_M[1]
    of_turns = (focal_px, focal_px, focal_px / 3)
    of_slides = (pixels_per_m, pixels_per_m, pixels_per_m / 3)
    return Wander(rng, pace, reach, (*of_turns, *of_slides))


def _draw_plane(
    rng: np.random.Generator, index: int, focal_px: float, pace: Pace | None
) -> tuple[_Plane, float]:
    """Also gives its zoom, which is how many pixels wide a texel appears."""
    depth_m = _DEPTHS_M[index]
    tilt_x, tilt_y = rng.uniform(-0.2, 0.2, 2) / (1 + index)
    roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.5 else rng.normal(0, 0.1)
    tilted = pose_matrix([tilt_x, tilt_y, 0], [0, 0, depth_m])
    rest_pose = tilted @ pose_matrix([0, 0, roll], [0, 0, 0])

    pixels_per_m = focal_px / depth_m
    reach = (0.05, 0.05, 0.5, 0.8, 0.8, 0.1)
    pixels_per_unit = (1, 1, focal_px / 2, pixels_per_m, pixels_per_m, pixels_per_m)
    path = Wander(rng, pace, reach, pixels_per_unit) if pace else None

    zoom = log_uniform(rng, 0.6, 1.7) * max(1, focal_px / 300)
    texel_m = zoom / pixels_per_m
    left_m, top_m = rng.uniform(0, 1000, 2) * texel_m
    texels_to_metres = np.array([[texel_m, 0, -left_m], [0, texel_m, -top_m], [0, 0, 0], [0, 0, 1]])
    return _Plane(rest_pose, path, texels_to_metres), zoom


def _draw_look(
    rng: np.random.Generator,
    textures: int,
    focal_px: float,
    zoom: float,
    *,
    is_wall: bool,
    wall_contrast: float,
) -> Looks:
    spacing = rng.uniform(0.6, 1.4) * focal_px / zoom
    is_shown = rng.random() < 0.6
    is_plain = not is_wall and rng.random() < 0.3
    contrast = rng.uniform(0.05, 0.4) if is_plain else rng.uniform(0.7, 1.3)
    if is_wall:
        contrast *= wall_contrast
    return Looks(
        texture=rng.integers(textures),
        contrast=contrast,
        brightness=contrast - 1 + rng.normal(0, 0.7 if is_plain else 0.25),
        spacing=spacing,
        radius=rng.uniform(0.1, 0.33) * spacing if is_shown else -spacing,
        aspect=log_uniform(rng, 0.8, 2.5),
        squareness=rng.choice([0, rng.random(), 1]),
        edge_sharpness=zoom / rng.uniform(1, 2.5),
    )


class Scene:
    """A random scene, as a function of time."""

    def __init__(
        self,
        rng: np.random.Generator,
        lens: Lens,
        textures: int,
        pace: Pace,
        object_pace: Pace | None,
        *,
        sweep: Doubles | float = 1.0,
        wall_contrast: float = 1.0,
    ) -> None:
        """Objects stand still in the world if `object_pace` is None.

        `sweep` scales how far the camera goes on each of its six axes.
        """
        self.lens = lens
        focal_px = lens.focal_px
        self._camera = _draw_camera_path(rng, focal_px, pace, sweep)
        self._planes: list[_Plane] = []
        looks = []
        for index in range(len(_DEPTHS_M)):
            is_wall = index == 0
            plane, zoom = _draw_plane(rng, index, focal_px, None if is_wall else object_pace)
            look = _draw_look(
                rng, textures, focal_px, zoom, is_wall=is_wall, wall_contrast=wall_contrast
            )
            self._planes.append(plane)
            looks.append(look)
        self.looks = Looks(*np.array(looks).T)

    def shrink_objects(self, rng: np.random.Generator) -> None:
        """Show objects on both nearer planes, down to a few pixels across."""
        spacing = self.looks.spacing * rng.uniform(0.4, 1, len(_DEPTHS_M))
        shares = [log_uniform(rng, 0.015, 0.2) for _ in _DEPTHS_M]
        self.looks = self.looks._replace(spacing=spacing, radius=spacing * shares)

    def paint_wall(self, texture: int) -> None:
        """Show this texture alone, at its own contrast."""
        looks = self.looks
        looks.texture[0] = texture
        looks.contrast[0] = 1
        looks.radius[1:] = -looks.spacing[1:]

    def camera_poses(self, times_s: Doubles, offset_m: float = 0.0) -> Doubles:
        """Camera to world [T, 4, 4], for a camera `offset_m` to the right of the main one."""
        return self._camera.poses(times_s) @ pose_matrix([0, 0, 0], [offset_m, 0, 0])

    def homographies(self, times_s: Doubles, offset_m: float = 0.0) -> Doubles:
        """[T, planes, 3, 3], from pixels to each plane's texels."""
        world_to_camera = np.linalg.inv(self.camera_poses(times_s, offset_m))
        matrices = []
        for plane in self._planes:
            pose = plane.rest_pose @ plane.path.poses(times_s) if plane.path else plane.rest_pose
            texels_to_camera = (world_to_camera @ pose)[:, :3] @ plane.texels_to_metres
            matrices.append(np.linalg.inv(self.lens.matrix @ texels_to_camera))
        return np.stack(matrices, 1)
