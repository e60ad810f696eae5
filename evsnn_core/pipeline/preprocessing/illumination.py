"""Removes a change of illumination from the voxel grid.

Illumination adds the same polarity sum to nearly all tiles. Motion does not, and unequal thresholds
add an amount that follows each tile's activity.
"""

from __future__ import annotations

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.jit import kernel
from evsnn_core.pipeline.motion.analysis import TILE
from evsnn_core.pipeline.step_data import StepData

_ROW_STRIDE = 2
_MIN_TILE_COUNT = 12
_OUTLIER_FRACTION = 0.15
_MIN_CHANGE = 0.03
"""In events per pixel. All tiles but the outliers must change by this much in one direction."""
_DEADBAND = 0.6
"""In events. A pixel reports a gradual change in whole events, so its sum oscillates by this."""


@kernel
def _compute_tile_means(sums: Floats, top: int, left: int, tile_shape: tuple[int, int]) -> Floats:
    means = np.zeros(tile_shape, np.float32)
    columns = np.empty(tile_shape[1] * TILE, np.float32)
    for row in range(tile_shape[0]):
        columns[:] = 0
        for y in range(row * TILE, (row + 1) * TILE, _ROW_STRIDE):
            for x in range(len(columns)):
                columns[x] += sums[top + y, np.uint64(left + x)]
        for x in range(len(columns)):
            means[row, x // TILE] += columns[x] * np.float32(_ROW_STRIDE / TILE**2)
    return means.ravel()


@kernel
def _subtract_change(
    voxels: Floats,
    sums: Floats,
    corner: tuple[int, int],
    residuals: Floats,
    change: float,
    deadband: float,
) -> None:
    """`residuals` holds what each of the sensor's pixels has accumulated within the `deadband`."""
    bins = voxels.shape[2]
    for row in range(residuals.shape[0]):
        for column in range(residuals.shape[1]):
            y, x = corner[0] + row, corner[1] + column
            accumulated = residuals[row, column] + sums[y, x] - change
            residuals[row, column] = min(max(accumulated, -deadband), deadband)
            remainder = accumulated - residuals[row, column]
            # Scaling keeps the timing of the pixel's own events.
            gain = remainder / sums[y, x] if remainder * sums[y, x] > 0.01 else 0
            for index in range(bins):
                voxels[y, x, index] *= gain
            voxels[y, x, bins // 2] += remainder - gain * sums[y, x]
            sums[y, x] = remainder


class IlluminationFilter:
    def __init__(self, data: StepData) -> None:
        self._tile_shape = data.size[0] // TILE, data.size[1] // TILE
        self._residuals = np.zeros(data.size, np.float32)
        self._total_change = 0.0

    def process(self, data: StepData) -> None:
        grid = data.grid
        data.illumination_change = change = self._estimate_change(data)
        if not change:
            self._total_change = 0.0
            return
        data.preserve(self._residuals)
        if not self._total_change:
            self._residuals[...] = 0
        self._total_change += abs(change)
        deadband = min(2 * self._total_change, _DEADBAND)
        _subtract_change(grid.voxels, grid.net, grid.corner, self._residuals, change, deadband)

    def _estimate_change(self, data: StepData) -> float:
        means = np.sort(_compute_tile_means(data.grid.net, *data.grid.corner, self._tile_shape))
        if len(means) < _MIN_TILE_COUNT:
            return 0.0
        outlier_count = int(_OUTLIER_FRACTION * len(means))
        agreement = max(means[outlier_count], -means[-1 - outlier_count]) / _MIN_CHANGE
        return float(min(max(agreement - 1, 0), 1) * means[len(means) // 2])
