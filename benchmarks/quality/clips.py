"""Simulates the benchmark's clips.

This sensor model shares no code with `evsnn_core.simulate`, on which the models are trained.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evsnn_core import Events
from evsnn_core.arrays import Bytes, Floats, Integers

FRAME_PERIOD_US = 33_333
DARK_LEVEL = 10
"""Added to gray levels before their logarithm is taken."""
_THRESHOLD_MISMATCH = 0.05
_NOISE_RATE_HZ = 0.2
_HOT_PIXEL_COUNT = 4
_HOT_PIXEL_RATE_HZ = 50

Renderer = Callable[[float], Floats]
"""Maps a time in seconds to an image in gray levels."""


class Clip(NamedTuple):
    events: Events
    frames: Bytes
    """Ground truth, [N, H, W]."""
    frame_times_ns: Integers


def simulate_clip(
    render: Renderer,
    duration_s: float,
    seed: int,
    *,
    log_illumination: Callable[[float], float] = lambda _: 0.0,
    step_us: int = 1000,
    thresholds: tuple[float, float] = (0.2, 0.2),
) -> Clip:
    """`log_illumination` affects the events only. `thresholds` are those of ON and OFF."""
    rng = np.random.default_rng(seed)
    height, width = render(0).shape
    pixel_count = width * height
    on, off = (mean * rng.normal(1, _THRESHOLD_MISMATCH, pixel_count) for mean in thresholds)

    def compute_log_intensity(t_s: float) -> np.ndarray:
        return np.log(render(t_s).ravel() + DARK_LEVEL) + log_illumination(t_s)

    previous = compute_log_intensity(0)
    reference = previous + rng.uniform(-0.1, 0.1, pixel_count)
    end_us = round(duration_s * 1e6)
    batches = []
    for t_us in range(step_us, end_us + 1, step_us):
        current = compute_log_intensity(t_us / 1e6)
        pixels = np.flatnonzero((current >= reference + on) | (current <= reference - off))
        while len(pixels):
            is_on = current[pixels] > reference[pixels]
            reference[pixels] += np.where(is_on, on[pixels], -off[pixels])
            remainder = current[pixels] - reference[pixels]
            lead = remainder / (current[pixels] - previous[pixels])
            batches.append(np.array([t_us - lead * step_us, pixels, is_on], np.int32))
            pixels = pixels[(remainder >= on[pixels]) | (remainder <= -off[pixels])]
        previous = current

    rows = np.hstack([*batches, _sample_noise(rng, pixel_count, duration_s)], dtype=np.int32)
    times_us, pixels, polarity = rows[:, np.argsort(rows[0], kind="stable")]
    events = Events.of(times_us, pixels % width, pixels // width, polarity, time_unit="us")
    frame_times_us = np.arange(FRAME_PERIOD_US, end_us, FRAME_PERIOD_US)
    frames = np.array([render(t_us / 1e6) for t_us in frame_times_us])
    return Clip(events, frames.round().clip(0, 255).astype(np.uint8), 1000 * frame_times_us)


def _sample_noise(rng: np.random.Generator, pixel_count: int, duration_s: float) -> Integers:
    """Return rows of time in microseconds, pixel index and polarity, with the hot pixels."""
    end_us = round(duration_s * 1e6)
    noise_count = round(_NOISE_RATE_HZ * pixel_count * duration_s)
    noise = [rng.integers(limit, size=noise_count) for limit in (end_us, pixel_count, 2)]
    hot_count = round(_HOT_PIXEL_COUNT * _HOT_PIXEL_RATE_HZ * duration_s)
    hot_times_us = rng.integers(end_us, size=hot_count)
    hot_pixels = rng.choice(rng.integers(pixel_count, size=_HOT_PIXEL_COUNT), hot_count)
    return np.hstack([noise, [hot_times_us, hot_pixels, np.ones(hot_count, int)]])
