"""Films a checkerboard through a known lens, and scores a calibration that was made from it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from evsnn_core.arrays import Bytes, Doubles, Floats
from evsnn_core.camera.brightness import log_brightness
from evsnn_core.camera.calibration import pinhole
from evsnn_core.camera.events import NS_PER_S, Events
from evsnn_core.camera.packets import Packet
from evsnn_core.io.calibration_files import read_calibration
from evsnn_core.io.writers.bag import write_bag
from evsnn_core.simulate.backend import Backend
from evsnn_core.simulate.rig import MESSAGES_PER_S, START_NS
from evsnn_core.simulate.sensor import Pixels, Sensor, sense

SIZE = 346, 260
WIDTH, HEIGHT = SIZE
CAMERA = pinhole(fx=260.0, fy=258.0, cx=176.3, cy=126.8)
DISTORTION = np.array([-0.3, 0.1, 0.001, -0.0015, 0.0])
CORNERS = (8, 5)
SQUARE_M = 0.04

_BLACK = 30
_WHITE = 210
_WALL = 110
_EDGE_PX = 1.5
_UNDISTORTING_ROUNDS = 40
_STEPS_PER_MESSAGE = 8
_MEAN_DISTANCE_M = 0.62
_REACH = np.array([0.55, 0.55, 0.25, 0.2, 0.15, 0.17])
"""How far the board is waved: three rotations in radians, and three translations in metres."""


def pixel_grid() -> Doubles:
    """Give the x and y of every pixel, as [H * W, 2]."""
    y, x = np.indices((HEIGHT, WIDTH), float)
    return np.column_stack([x.ravel(), y.ravel()])


def true_rays() -> Doubles:
    """Give the direction in which each pixel looks, at a depth of 1, as [H * W, 3]."""
    pixels = pixel_grid()
    rays = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(CAMERA).T
    for _ in range(_UNDISTORTING_ROUNDS):
        rays[:, :2] += (pixels - project(rays, CAMERA, DISTORTION)) / CAMERA.diagonal()[:2]
    return np.asarray(rays)


def project(rays: Doubles, camera: Doubles, distortion: Doubles) -> Doubles:
    pixels = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), camera, distortion)[0]
    return np.asarray(pixels, float).reshape(-1, 2)


class Board:
    """A checkerboard that is waved before a plain wall, and never rests."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._hz = rng.uniform(0.1, 0.3, 6)
        self._phases = rng.uniform(0, 2 * np.pi, 6)
        self._rays = true_rays().T.astype(np.float32)

    def to_camera(self, time_s: float) -> Doubles:
        """Give the matrix [3, 3] from (x, y, 1), in squares from the board's centre, to metres."""
        pose = _REACH * np.sin(2 * np.pi * self._hz * time_s + self._phases)
        axes = Rotation.from_rotvec(pose[:3]).as_matrix()[:, :2] * SQUARE_M
        centre = pose[3:] + np.array([0, 0, _MEAN_DISTANCE_M])
        return np.column_stack([axes, centre])

    def picture(self, time_s: float) -> Floats:
        """Give the gray levels [H, W] that the camera sees at this time."""
        to_board = np.linalg.inv(self.to_camera(time_s)).astype(np.float32)
        across, down, nearness = to_board @ self._rays
        sharpness = nearness * float(CAMERA[0, 0] * SQUARE_M / _EDGE_PX)
        squares = np.ones(len(nearness), np.float32)
        printed = np.ones_like(squares)
        paper = np.ones_like(squares)
        for position, corners in zip((across / nearness, down / nearness), CORNERS, strict=True):
            half = (corners + 1) / 2
            within = (position + half).clip(0.5, corners + 0.5)
            from_edge = np.arcsin(np.sin(np.pi * within)) / np.pi
            squares *= (2 * from_edge * sharpness).clip(-1, 1)
            printed *= ((half - np.abs(position)) * sharpness + 0.5).clip(0, 1)
            paper *= ((half + 1 - np.abs(position)) * sharpness + 0.5).clip(0, 1)
        blank = _WALL + paper * (_WHITE - _WALL)
        ink = printed * (1 + squares) / 2
        gray = blank - ink * (_WHITE - _BLACK)
        return np.asarray(gray.reshape(HEIGHT, WIDTH), np.float32)


def _events(counts: Floats, start_ns: int, end_ns: int, rng: np.random.Generator) -> Events:
    """Turn each pixel's signed count into events at random times within the step."""
    y, x = np.nonzero(counts)
    repeats = np.abs(counts[y, x]).astype(int)
    polarities = np.sign(counts[y, x]).astype(int)
    pixel = rng.permutation(np.repeat(np.arange(len(x)), repeats))
    t_ns = np.sort(rng.integers(start_ns, end_ns, len(pixel)))
    return Events.of(t_ns, x[pixel], y[pixel], polarities[pixel])


def film_board(messages: int, seed: int) -> Iterator[tuple[Packet, Bytes]]:
    """Give the events of each 1/30 s, and the true frame at its end."""
    rng = np.random.default_rng(seed)
    backend = Backend()
    board = Board(rng)
    drawn = Sensor.of(rng, HEIGHT, WIDTH, noise_hz=1.0, lag_s=1e-3)
    sensor = Sensor(*map(backend.floats, drawn))
    first = log_brightness(board.picture(0))
    pixels = Pixels(first, first + backend.floats(rng.uniform(-0.1, 0.1, first.shape)))
    step_s = 1 / (MESSAGES_PER_S * _STEPS_PER_MESSAGE)
    end_ns = START_NS
    for message in range(messages):
        parts = []
        for step in range(message * _STEPS_PER_MESSAGE, (message + 1) * _STEPS_PER_MESSAGE):
            time_s = (step + 1) * step_s
            start_ns = end_ns
            end_ns = START_NS + round(time_s * NS_PER_S)
            gray = board.picture(time_s)
            chance = rng.random(gray.shape, np.float32)
            counts, pixels = sense(
                backend.xp, sensor, pixels, log_brightness(gray), chance, np.float32(1), step_s
            )
            parts.append(_events(counts, start_ns, end_ns, rng))
        packet = Packet(Events.join(parts), *SIZE, end_ns, "davis_left", message)
        yield packet, gray.round().astype(np.uint8)


def lens_errors_px(camera: Doubles, distortion: Doubles) -> Doubles:
    """Measure how far from each pixel this calibration puts what the pixel truly sees."""
    errors = project(true_rays(), camera, distortion) - pixel_grid()
    return np.asarray(np.linalg.norm(errors, axis=1))


@click.group()
def main() -> None:
    """Film and score the simulated camera of docs/calibration.md."""


@main.command()
@click.argument("bag", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seconds", type=click.IntRange(1), default=30)
@click.option("--seed", type=int, default=0)
def film(bag: Path, seconds: int, seed: int) -> None:
    """Write the events and the true frames to BAG, with no calibration."""
    if bag.exists():
        raise click.ClickException(f"{bag} exists")
    with write_bag(bag) as writer:
        for packet, frame in film_board(seconds * MESSAGES_PER_S, seed):
            writer.events("/davis/left/events", packet)
            writer.image("/davis/left/image_raw", packet.header_ns, packet.frame_id, frame)


@main.command()
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def score(path: Path) -> None:
    """Compare a plumb_bob calibration in the YAML at PATH with the true lens."""
    found = read_calibration(path)
    camera = np.reshape(found.k, (3, 3))
    distortion = np.array(found.d)
    lenses = {"true": (CAMERA, DISTORTION), "found": (camera, distortion)}
    for name, (k, d) in lenses.items():
        click.echo(
            f"{name}: fx {k[0, 0]:.2f}, fy {k[1, 1]:.2f}, cx {k[0, 2]:.2f}, cy {k[1, 2]:.2f}, "
            f"k1 {d[0]:.4f}, k2 {d[1]:.4f}"
        )
    errors = lens_errors_px(camera, distortion)
    click.echo(f"error over all pixels: median {np.median(errors):.2f}, most {errors.max():.2f} px")


if __name__ == "__main__":
    main()
