"""Fills the voxel grid, without flicker.

Over one period, each pixel's flicker cancels. Every event is therefore spread evenly over the
period that follows it, which delays the image by half a period.
"""

from __future__ import annotations

import functools

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.camera.voxel import bin_shares
from evsnn_core.jit import kernel
from evsnn_core.pipeline.step_data import StepData

_NS_PER_US = 1000
_TABLE_SIZE = 512


@functools.lru_cache(16)
def _compute_bin_weights(duration_us: int, period_us: int, bins: int) -> Floats:
    """Return [times, bins], for evenly spaced times from one period before a window to its end."""
    sample_count = 2 * _TABLE_SIZE
    weights = bin_shares((np.arange(sample_count) + 0.5) / sample_count, bins)
    integrals = np.vstack([np.zeros(bins), np.cumsum(weights, 0) / sample_count])
    ends_us = (np.arange(_TABLE_SIZE) + 0.5) / _TABLE_SIZE * (duration_us + period_us)
    phases = np.clip(np.array([ends_us - period_us, ends_us]) / duration_us, 0, 1)
    at_start, at_end = integrals[np.rint(phases * sample_count).astype(int)]
    return np.asarray((at_end - at_start) * duration_us / period_us, np.float32)


class Voxelizer:
    def process(self, data: StepData) -> None:
        window = data.window
        if not (period_ns := data.flicker_period_ns):
            data.grid.fill(window.events, data.weights)
            return
        duration_ns = max(window.end_ns - window.start_ns, _NS_PER_US)
        bins = data.grid.voxels.shape[2]
        table = _compute_bin_weights(duration_ns // _NS_PER_US, period_ns // _NS_PER_US, bins)
        times_ns = window.start_ns - period_ns, window.start_ns + duration_ns
        batches = [data.preceding_events, window.events]
        data.grid.fill_by_table(batches, times_ns, table, data.weights)


@kernel
def add_to_grid(voxels: Floats, sums: Floats, amounts: Floats) -> None:
    """Add `amounts` [H, W] at a constant rate, which gives the first and last bin half as much."""
    height, width, bins = voxels.shape
    for y in range(height):
        for x in range(width):
            sums[y, x] += amounts[y, x]
            per_bin = amounts[y, x] / np.float32(bins - 1)
            for index in range(bins):
                voxels[y, x, index] += per_bin if 0 < index < bins - 1 else per_bin / 2
