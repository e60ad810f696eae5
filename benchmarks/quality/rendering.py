"""Renders views of photographs, and antialiased shapes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.io.images import read_gray
from quality.clips import Renderer

WIDTH = 128
HEIGHT = 96
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
_PHOTOGRAPH_SIDE = 256
_ORBIT_RADIUS = 55
_VARIANT_STRIDE = 7
_VARIANT_SPEED_RANGE = 0.75, 1.3
opencv: Any = cv2


class Variant(NamedTuple):
    """Varies a case's photographs, speeds and seeds. Index 0 leaves them as they are written."""

    photographs: tuple[Path, ...]
    number: int

    def load_photograph(self, number: int) -> Floats:
        """`number` counts from 1, as the Kodak file names do."""
        index = (number - 1 + _VARIANT_STRIDE * self.number) % len(self.photographs)
        image = read_gray(self.photographs[index])
        scale = _PHOTOGRAPH_SIDE / min(image.shape)
        resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return resized.astype(np.float32)

    def vary_seed(self, seed: int) -> int:
        return seed + 100 * self.number

    def vary_speed(self, speed: float) -> float:
        rng = np.random.default_rng([self.number, round(abs(speed) * 10)])
        return speed * rng.uniform(*_VARIANT_SPEED_RANGE) if self.number else speed


def crop_view(image: Floats, offset_x: float, offset_y: float) -> Floats:
    """Return the sensor's view at this offset from the centre of `image`."""
    centre = image.shape[1] / 2 + offset_x, image.shape[0] / 2 + offset_y
    return np.asarray(cv2.getRectSubPix(image, (WIDTH, HEIGHT), centre))


def sample_view(image: Floats, x: Floats, y: Floats) -> Floats:
    """Sample `image` at these offsets from its centre."""
    height, width = image.shape
    return np.asarray(opencv.remap(image, x + width / 2, y + height / 2, cv2.INTER_LINEAR))


def create_orbit(image: Floats, speed: float, stop_s: float = np.inf) -> Renderer:
    """The view moves along a circle at `speed` pixels a second, until `stop_s`."""

    def render(t_s: float) -> Floats:
        angle = speed * min(t_s, stop_s) / _ORBIT_RADIUS
        return crop_view(image, _ORBIT_RADIUS * np.cos(angle), _ORBIT_RADIUS * np.sin(angle))

    return render


def draw_disc(x: float, y: float, radius: float) -> Floats:
    """Return each pixel's coverage, from 0 to 1."""
    return np.asarray(np.clip(radius + 0.5 - np.hypot(X - x, Y - y), 0, 1))


def draw_box(x: float, y: float, width: float, height: float) -> Floats:
    """Return each pixel's coverage, from 0 to 1."""
    across = np.clip(width / 2 + 0.5 - abs(X - x), 0, 1)
    return np.asarray(across * np.clip(height / 2 + 0.5 - abs(Y - y), 0, 1))


def blend(background: Floats | float, foreground: Floats | float, coverage: Floats) -> Floats:
    return np.asarray(background + (foreground - background) * coverage)
