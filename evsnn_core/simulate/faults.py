"""Imitates what real lamps, readouts and links do to a stream of events.

The true picture is always the scene without them, so that a network learns to see past them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arrays import Array, Doubles
from evsnn_core.simulate.backend import log_uniform

_UNLIMITED_HZ = 1e9
_LOUD_ROW_SHARE = 0.01


class FaultMaps(NamedTuple):
    """`Faults` for each pixel. Arrays are [H, W] or [1, 1], with a batch axis first in use."""

    flicker_depth: Array
    light_contrast: Array
    light_hz: Array
    light_phase: Array
    saturation_hz: Array
    rate_limit_hz: Array


@dataclass(frozen=True)
class Faults:
    """The defaults are a camera with none."""

    flicker_depth: float = 0.0
    """Amplitude of a mains lamp, in log brightness."""
    flicker_hz: float = 100.0
    flicker_reach: float = np.inf
    """How far the lamp shines, in widths of the picture."""
    blinking_lights: int = 0
    """Each is one to four pixels wide, and stays at its place in the picture."""
    saturation_hz: float = _UNLIMITED_HZ
    """The most events that one pixel gets out in a second."""
    rate_limit_hz: float = _UNLIMITED_HZ
    """The most for the average pixel. Past it, events are dropped at random."""
    row_noise: float = 0.0
    """How many times the usual noise a row has when it is loud, as one in a hundred is."""
    lost_share: float = 0.0
    """The share of the time in which packets never arrive."""
    lost_gap_s: float = 0.03
    """The mean length of one loss."""
    seed: int = 0
    """Places the lamp and the lights."""

    @property
    def has_any(self) -> bool:
        return self != Faults(seed=self.seed)

    def maps(self, height: int, width: int) -> FaultMaps:
        rng = np.random.default_rng(self.seed)
        y, x = np.mgrid[:height, :width] / width
        lamp_y, lamp_x = rng.random(2)
        from_lamp = np.hypot(y - lamp_y, x - lamp_x) / self.flicker_reach
        contrast, hz, phase = np.zeros((3, height, width))
        for _ in range(self.blinking_lights):
            top, left = rng.integers((height, width))
            side = rng.integers(1, 5)
            spot = np.s_[top : top + side, left : left + side]
            contrast[spot] = rng.uniform(0.7, 2.5)
            hz[spot] = log_uniform(rng, 0.7, 10)
            phase[spot] = rng.uniform(0, 0.5)  # Dark at the start, when the pixels settle.
        return FaultMaps(
            flicker_depth=self.flicker_depth * np.exp(-(from_lamp**2)),
            light_contrast=contrast,
            light_hz=hz,
            light_phase=phase,
            saturation_hz=np.full((1, 1), self.saturation_hz),
            rate_limit_hz=np.full((1, 1), self.rate_limit_hz),
        )

    def mains(self, times_s: Doubles) -> Doubles:
        """[T]: the lamp's swing, from -1 to 1."""
        return np.sin(2 * np.pi * self.flicker_hz * times_s)

    def row_gains(self, rng: np.random.Generator, steps: int, height: int) -> Doubles:
        """[T, H]: the factor on each row's noise."""
        is_loud = rng.random((steps, height)) < _LOUD_ROW_SHARE
        return np.asarray(1 + self.row_noise * is_loud)

    def is_delivered(self, times_s: Doubles) -> np.ndarray:
        """[T]: whether the events of each instant arrive.

        Time is cut into slots, each with one loss at a random place. So the answer for an instant
        does not depend on which others are asked about.
        """
        if not self.lost_share:
            return np.ones(len(times_s), bool)
        slots, within = np.divmod(times_s * self.lost_share / self.lost_gap_s, 1)
        delivered = np.ones(len(times_s), bool)
        for slot in np.unique(slots):
            rng = np.random.default_rng([self.seed, int(slot)])
            length = self.lost_share * rng.uniform(0.3, 1.7)
            start = rng.uniform(0, max(1 - length, 0))
            delivered &= (slots != slot) | (within < start) | (within >= start + length)
        return delivered


def with_lights(xp: Any, maps: FaultMaps, brightness: Array, time_s: Array) -> Array:
    """Log brightness [B, H, W] with the blinking lights, which are a part of the true picture."""
    cycles = time_s * maps.light_hz + maps.light_phase
    is_lit = xp.astype(cycles - xp.floor(cycles) > 0.5, xp.float32)
    return brightness + maps.light_contrast * is_lit


def read_out(xp: Any, maps: FaultMaps, counts: Array, chance: Array, step_s: float) -> Array:
    """What gets out of the sensor, of one time step's signed `counts` [B, H, W]."""
    # Lower digits of `chance` than those that decide the noise serve as a fresh draw.
    luck = chance * 64 - xp.floor(chance * 64)
    most = xp.floor(maps.saturation_hz * step_s + luck)
    counts = xp.maximum(xp.minimum(counts, most), -most)
    load = xp.mean(xp.abs(counts), axis=(1, 2), keepdims=True)
    is_kept = (1 - luck) * load <= maps.rate_limit_hz * step_s
    return counts * xp.astype(is_kept, xp.float32)
