"""Renders a batch of scenes as log brightness, and gives their true optical flow.

The formulas are written once, and take either whole pictures or one pixel. `render` applies them
to pictures, which suits a GPU. `render_on_cpu` compiles them into a loop over the pixels.

In this module `x` and `y` count a picture's pixels, and `u` and `v` a texture's, its texels.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import register_jitable

from evsnn_core.arrays import Array, Floats
from evsnn_core.jit import kernel
from evsnn_core.simulate import pixel_math
from evsnn_core.simulate.scene import Looks
from evsnn_core.simulate.textures import TEXTURE_SIZE

_MIRROR_PERIOD = 2.0 * (TEXTURE_SIZE - 2)
_formula: Any = register_jitable(error_model="numpy", forceinline=True)
"""Leaves a function as it is for NumPy and torch, and lets a kernel call it too."""


@_formula
def _project(matrix: Any, x: Array, y: Array) -> tuple[Array, Array]:
    """Apply a homography, whose entries are `matrix[row][column]`."""
    u = matrix[0][0] * x + (matrix[0][1] * y + matrix[0][2])
    v = matrix[1][0] * x + (matrix[1][1] * y + matrix[1][2])
    scale = matrix[2][0] * x + (matrix[2][1] * y + matrix[2][2])
    return u / scale, v / scale


@_formula
def _from_nearest(xp: Any, position: Array, period: Array | float) -> Array:
    """The distance to the nearest multiple of `period`."""
    return xp.abs(position - period * xp.round(position / period))


@_formula
def _coverage(xp: Any, look: Looks, u: Array, v: Array) -> Array:
    """How much of a pixel one of the plane's shapes covers, from 0 to 1."""
    across = _from_nearest(xp, u, look.spacing) * look.aspect
    down = _from_nearest(xp, v, look.spacing)
    round_distance = xp.sqrt(across * across + down * down)
    square_distance = xp.maximum(across, down)
    distance = round_distance + look.squareness * (square_distance - round_distance)
    return xp.clip((look.radius - distance) * look.edge_sharpness + 0.5, 0.0, 1.0)


@_formula
def _locate(xp: Any, look: Looks, u: Array, v: Array) -> tuple[Array, Array, Array]:
    """The index of the texel to the top left of a place, and how far right and down the place is.

    A texture is mirrored at its edges, so that it covers the whole plane.
    """
    u = _from_nearest(xp, u, _MIRROR_PERIOD)
    v = _from_nearest(xp, v, _MIRROR_PERIOD)
    left = xp.floor(u)
    top = xp.floor(v)
    texture_start = xp.astype(look.texture, xp.int32) * TEXTURE_SIZE**2
    within_texture = xp.astype(top, xp.int32) * TEXTURE_SIZE + xp.astype(left, xp.int32)
    return texture_start + within_texture, u - left, v - top


@_formula
def _blend(first: Array, second: Array, share_of_second: Array) -> Array:
    return first + share_of_second * (second - first)


@_formula
def _paint(texels: Array, look: Looks, index: Array, right: Array, down: Array) -> Array:
    """The plane's log brightness at a place from `_locate`, between its four texels."""
    upper = _blend(texels[index], texels[index + 1], right)
    lower = _blend(texels[index + TEXTURE_SIZE], texels[index + TEXTURE_SIZE + 1], right)
    return _blend(upper, lower, down) * look.contrast + look.brightness


def _plane_look(looks: Looks, plane: int) -> Looks:
    """One plane's look, with each number as [B, 1, 1]."""
    return Looks(*(values[:, plane, None, None] for values in looks))


def _plane_matrix(homographies: Array, plane: int) -> list[list[Array]]:
    """One plane's homography, with each entry as [B, 1, 1]."""
    matrices = homographies[:, plane, :, :, None, None]
    return [[matrices[:, row, column] for column in range(3)] for row in range(3)]


def render(xp: Any, texels: Array, looks: Looks, homographies: Array, x: Array, y: Array) -> Array:
    """Log brightness [B, H, W] at the pixels `x` [1, 1, W] and `y` [1, H, 1].

    `texels` holds all textures, flattened. `homographies` is [B, planes, 3, 3], far plane first.
    """
    picture = None
    for plane in range(homographies.shape[1]):
        look = _plane_look(looks, plane)
        u, v = _project(_plane_matrix(homographies, plane), x, y)
        paint = _paint(texels, look, *_locate(xp, look, u, v))
        picture = paint if picture is None else _blend(picture, paint, _coverage(xp, look, u, v))
    return picture


@kernel
def _add_plane(picture: Floats, texels: Floats, look: Looks, matrix: Any, is_opaque: bool) -> None:
    """Paint one plane over `picture` [H, W]."""
    height, width = picture.shape
    index = np.empty(width, np.uint32)
    right = np.empty(width, np.float32)
    down = np.empty(width, np.float32)
    coverage = np.empty(width, np.float32)
    last_index = len(texels) - TEXTURE_SIZE - 2
    for y in range(height):
        # The arithmetic has its own loop, since one that also reads texels is not vectorised.
        for x in range(width):
            u, v = _project(matrix, np.float32(np.int32(x)), np.float32(y))
            index[x], right[x], down[x] = _locate(pixel_math, look, u, v)
            coverage[x] = np.float32(1) if is_opaque else _coverage(pixel_math, look, u, v)
        for x in range(width):
            if coverage[x] > 0:
                # At a plane's horizon, `u` and `v` are too large for float32 to mirror.
                paint = _paint(texels, look, min(index[x], last_index), right[x], down[x])
                picture[y, x] = _blend(picture[y, x], paint, coverage[x])


def render_on_cpu(
    texels: Floats, looks: Looks, homographies: Floats, height: int, width: int
) -> Floats:
    """The same pictures as `render` gives for NumPy arrays, several times as quickly."""
    pictures = np.zeros((len(homographies), height, width), np.float32)
    for camera, plane in np.ndindex(homographies.shape[:2]):
        look = Looks(*(values[camera, plane] for values in looks))
        matrix = tuple(map(tuple, homographies[camera, plane]))
        is_opaque = plane == 0
        has_shapes = look.radius * look.edge_sharpness > -0.5
        if is_opaque or has_shapes:
            _add_plane(pictures[camera], texels, look, matrix, is_opaque)
    return pictures


def flow(
    xp: Any, looks: Looks, homographies: Array, to_earlier: Array, x: Array, y: Array
) -> Array:
    """[B, 2, H, W]: the offset in x and y from each pixel to where its surface was earlier.

    `to_earlier` [B, planes, 3, 3] maps each plane's pixels of now to those of then.
    """
    then_x, then_y = _project(_plane_matrix(to_earlier, 0), x, y)
    for plane in range(1, homographies.shape[1]):
        u, v = _project(_plane_matrix(homographies, plane), x, y)
        is_seen = _coverage(xp, _plane_look(looks, plane), u, v) > 0.5
        plane_x, plane_y = _project(_plane_matrix(to_earlier, plane), x, y)
        then_x = xp.where(is_seen, plane_x, then_x)
        then_y = xp.where(is_seen, plane_y, then_y)
    return xp.stack([then_x - x, then_y - y], axis=1)
