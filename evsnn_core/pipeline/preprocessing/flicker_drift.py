"""Removes the drift that strong flicker causes in each pixel.

A pixel's ON and OFF thresholds differ slightly, so its events do not cancel exactly over a period.
Unlike the scene, the remainder is a constant fraction of its events, and differs from its
neighbours'.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.jit import kernel
from evsnn_core.pipeline.blur import box_blur
from evsnn_core.pipeline.preprocessing.voxelizer import add_to_grid
from evsnn_core.pipeline.step_data import StepData

_MIN_FLICKER_FRACTION = 0.55
_MIN_PIXEL_RATE_HZ = 15.0
_TIME_CONSTANT_S = 3.0
_PRIOR_EVENT_COUNT = 150.0
_SCENE_RADIUS = 7
"""Summed over many windows, the scene varies little within this many pixels."""


@kernel
def _count_events(x: Any, y: Any, top: int, left: int, counts: Floats) -> None:
    for index in range(len(x)):
        counts[np.uint64(top + y[index]), np.uint64(left + x[index])] += 1


class FlickerDriftFilter:
    def __init__(self) -> None:
        self._history: Floats | None = None
        """Each pixel's decaying polarity sum and event count. None without strong flicker."""
        self._drift_per_event: Floats = np.zeros(0, np.float32)

    def process(self, data: StepData) -> None:
        grid = data.grid
        is_strong = data.flicker_fraction > _MIN_FLICKER_FRACTION and data.flicker_period_ns
        is_busy = data.density > _MIN_PIXEL_RATE_HZ * data.duration_s
        if data.flicker_fraction < _MIN_FLICKER_FRACTION / 2:
            self._history = None
        elif self._history is None and is_strong and is_busy and data.updates_state:
            self._history = np.zeros((2, *grid.net.shape), np.float32)
        data.has_strong_flicker = self._history is not None
        if self._history is None:
            return
        counts = np.zeros_like(grid.net)
        _count_events(data.window.events.x, data.window.events.y, *grid.corner, counts)
        counts *= data.event_weight
        if data.updates_state:
            self._history *= math.exp(-data.duration_s / _TIME_CONSTANT_S)
            self._history += grid.net, counts
            sums, totals = self._history
            drift = sums * totals / (totals**2 + _PRIOR_EVENT_COUNT**2)
            scene = box_blur(box_blur(drift, _SCENE_RADIUS), _SCENE_RADIUS // 2)
            self._drift_per_event = drift - scene + sums.sum() / (totals.sum() + 1)
        add_to_grid(grid.voxels, grid.net, -self._drift_per_event * counts)
