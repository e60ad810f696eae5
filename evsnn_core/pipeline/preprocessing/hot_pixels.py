"""Masks pixels that keep firing alone or in a small cluster.

An edge fires a line of pixels, so each has matching neighbours on two opposite sides. A blinking
light has none either, but it reverses each burst.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Floats, Integers
from evsnn_core.jit import kernel
from evsnn_core.lines import LANES, Memory, Pass, Plane, Program
from evsnn_core.lines.simd import (
    absolute,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    store,
    total,
    where_reached,
    zeros,
)
from evsnn_core.pipeline.motion.neighbours import nearest_line
from evsnn_core.pipeline.step_data import StepData

_TIME_CONSTANT_S = 2.0
_MIN_SCORE = 5.5
_MEAN_SCORE_FACTOR = 7.0
_BURST_EVENTS = 2.9
_MAX_SCORE_PER_WINDOW = 1.5
"""So one burst, even if it spans several windows, stays below `_MIN_SCORE`."""
_MAX_REPAIR_DENSITY = 0.4
"""At more events per pixel, the network soon overwrites what a hot pixel has left in the image."""


class ScorePixels(NamedTuple):
    """A score's magnitude counts uncorrelated events. Its sign is that of the latest ones."""

    scores: Plane
    row_totals: Floats
    row_maxima: Floats
    sums: Plane
    retention: Floats

    def run(self, y: int) -> None:
        like = zeros(LANES)
        width = self.sums.width
        above, below = nearest_line(self.sums, y - 1), nearest_line(self.sums, y + 1)
        line = self.sums.line(y)
        row_total = row_maximum = like
        for x in range(0, width, LANES):
            high = low = like
            for first, second, dx in (
                (line, line, 1),
                (above, below, -1),
                (above, below, 0),
                (above, below, 1),
            ):
                before, after = load(like, first, x - dx), load(like, second, x + dx)
                high = maximum(high, minimum(before, after))
                low = minimum(low, maximum(before, after))
            centre = load(like, line, x)
            excess = maximum(maximum(centre - high, low - centre), 0)
            old = load(like, self.scores.line(y), x)
            # Smaller scores would decay into denormals, which are slow.
            score = where_reached(absolute(old), 1e-6, absolute(old) * self.retention[0], 0)
            reversal = where_reached(old, 0, like - centre, centre)
            score = where_reached(reversal, _BURST_EVENTS, 0, score)
            score += minimum(excess, _MAX_SCORE_PER_WINDOW)
            score = where_reached(lane_numbers(like), width - x, 0, score)
            sign = where_reached(excess, 1e-3, centre, old)
            store(self.scores.line(y), x, where_reached(sign, 0, score, like - score))
            row_total += score
            row_maximum = maximum(row_maximum, score)
        self.row_totals[y] = total(row_total)
        self.row_maxima[y] = largest(row_maximum)


@kernel
def replace_by_neighbours(values: Floats, rows: Integers, columns: Integers) -> None:
    """In `values` [H, W, C], give these pixels the mean of their neighbours that are not listed."""
    height, width, channel_count = values.shape
    listed = set(rows * width + columns)
    for y, x in zip(rows, columns):  # noqa: B905  # Numba has no `strict`.
        values[y, x] = 0
        count = 0
        for row, column in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= row < height and 0 <= column < width and row * width + column not in listed:
                count += 1
                for channel in range(channel_count):
                    difference = values[row, column, channel] - values[y, x, channel]
                    values[y, x, channel] += difference / count


class HotPixelFilter:
    def __init__(self, data: StepData) -> None:
        memory = Memory(data.grid.threads)
        height, width = data.size
        results = memory.plane(height, width), memory.zeros(height), memory.zeros(height)
        self._scoring = ScorePixels(*results, data.polarity_sums, memory.zeros(1))
        self._program = Program([Pass(height, [self._scoring])], data.grid.threads)
        self._scores = self._scoring.scores.view()[..., 0]
        self._pixels: tuple[Integers, ...] = (np.zeros(0, np.int64),) * 2
        self._is_hot = np.zeros(data.size, bool)

    def process(self, data: StepData) -> None:
        if data.updates_state:
            self._update_pixels(data)
        if data.hot_pixel_count:
            rows, columns = self._pixels
            top, left = data.grid.corner
            for values in (data.grid.voxels, data.grid.net[..., None]):
                replace_by_neighbours(values, rows + top, columns + left)

    def _update_pixels(self, data: StepData) -> None:
        scoring = self._scoring
        scoring.retention[0] = math.exp(-data.duration_s / _TIME_CONSTANT_S)
        self._program.run()
        threshold = _MIN_SCORE + _MEAN_SCORE_FACTOR * scoring.row_totals.sum() / self._scores.size
        hot_rows = np.flatnonzero(scoring.row_maxima > threshold)
        if not len(hot_rows) and not len(self._pixels[0]):
            return
        is_hot = abs(self._scores[hot_rows]) > threshold
        indices, columns = np.divmod(np.flatnonzero(is_hot), data.size[1])
        rows = hot_rows[indices]
        is_new = ~self._is_hot[rows, columns]
        if is_new.any() and data.density < _MAX_REPAIR_DENSITY:
            data.new_hot_pixels = rows[is_new], columns[is_new]
        self._is_hot[self._pixels] = False
        self._pixels = rows, columns
        self._is_hot[self._pixels] = True
        data.hot_pixel_count = len(rows)


class HotPixelRepair:
    """Removes from the image what a hot pixel added before it was found."""

    def process(self, data: StepData) -> None:
        if data.new_hot_pixels:
            replace_by_neighbours(data.begin_image_update()[..., None], *data.new_hot_pixels)
