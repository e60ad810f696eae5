"""The operation that fills a voxel grid. Its "lines" are bands of the picture.

Each thread goes through all events and keeps those of its own band. A pixel's events are thus
added in their order, and the sums do not depend on the count of bands.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arrays import Doubles, Floats, Integers
from evsnn_core.jit import inlined
from evsnn_core.lines import Fixed, Plane
from evsnn_core.lines.simd import shifted
from evsnn_core.lines.system import pointer_to, prefetch

MOST_PARTS = 2
WORDS_OF_A_PART = 5
CHUNK = 1024
"""The events that are sorted out at a time."""
LOOK_AHEAD = 24
"""On a large sensor each event misses the cache, so its pixel is asked for so many events early."""

_SPARSE = 1 / 12
"""Events a pixel. With fewer, summing the bins at each event is quicker than at each pixel."""
_COUNT, _T_NS, _X, _Y, _POLARITY = range(WORDS_OF_A_PART)
_SPAN_NS, _ON, _OFF, _TABLE_ROWS = range(4)


def words_of(parts: Sequence[Sequence[np.ndarray]]) -> list[int]:
    """The count and the addresses of each part's events, from their four contiguous arrays."""
    words = []
    for arrays in parts:
        words += [len(arrays[0]), *(array.ctypes.data for array in arrays)]
    return words + [0] * WORDS_OF_A_PART * (MOST_PARTS - len(parts))


@inlined
def _clamp(value: float, upper: float) -> float:
    """Clamp to [0, `upper`]. NaN gives 0, so the result is always safe to use as an index."""
    return min(value, upper) if value > 0.0 else 0.0


@inlined
def deposit(voxel: Any, bins: int, phase: float, amount: float) -> None:
    """Share `amount` between a pixel's two bins around `phase`, which runs from 0 to 1."""
    position = _clamp(phase, 1.0) * (bins - 1)
    lower = min(int(position), bins - 2)
    upper_part = amount * (position - lower)
    voxel[lower] += amount - upper_part
    voxel[lower + 1] += upper_part


@inlined
def _lines_of(band: int, bands: int, plane: Plane) -> tuple[int, int]:
    return band * plane.height // bands, (band + 1) * plane.height // bands


class FillBand(NamedTuple):
    """Replaces a band of `voxels` and of `net`, which is the sum of each pixel's bins.

    With `by_table`, an event's bins come from a table of [rows, bins]. Each row is for an equal
    part of the window.
    """

    voxels: Plane
    net: Plane
    bands: int
    top: int
    left: int
    """The sensor's corner in the grid."""
    sensor_width: int
    sensor_height: int
    """Events beyond these are dropped."""
    parts: Integers
    """From `words_of`."""
    start_ns: Integers
    filling: Doubles
    """The window's span in nanoseconds, the weights of ON and OFF, and the table's rows."""
    table: Floats
    by_table: Fixed
    bins: Fixed
    chosen: Plane
    """Scratch for a chunk: each event's index, and where its pixel begins."""

    def run(self, y: int) -> None:
        top, bottom = _lines_of(y, self.bands, self.voxels)
        events = 0
        for part in range(MOST_PARTS):
            events += self.parts[part * WORDS_OF_A_PART + _COUNT]
        is_sparse = events < _SPARSE * self.net.height * self.net.width
        _clear(self.voxels, top, bottom)
        if is_sparse:
            _clear(self.net, top, bottom)
        for part in range(MOST_PARTS):
            words = shifted(self.parts, part * WORDS_OF_A_PART)
            for first in range(0, words[_COUNT], CHUNK):
                count = _choose_in_band(self, y, words, first)
                _add_chosen(self, words, count)
                for place in range(count if is_sparse else 0):
                    _sum_bins(self, self.chosen.start[2 * place + 1] // self.bins)
        if not is_sparse:
            for pixel in range(top * self.net.pitch, bottom * self.net.pitch):
                _sum_bins(self, pixel)


@inlined
def _clear(plane: Plane, top: int, bottom: int) -> None:
    for index in range(top * plane.pitch, bottom * plane.pitch):
        plane.start[index] = 0


@inlined
def _sum_bins(adding: FillBand, pixel: int) -> None:
    summed = np.float32(0)
    for index in range(adding.bins):
        summed += adding.voxels.start[pixel * adding.bins + index]
    # Events that cancel leave only rounding.
    adding.net.start[pixel] = summed if abs(summed) > np.float32(1e-4) else np.float32(0)


@inlined
def _choose_in_band(adding: FillBand, band: int, words: Any, first: int) -> int:
    x = pointer_to(words[_X], np.uint16)
    y = pointer_to(words[_Y], np.uint16)
    top, bottom = _lines_of(band, adding.bands, adding.voxels)
    row_count = np.uint64(max(min(bottom, adding.top + adding.sensor_height) - top, 0))
    chosen = adding.chosen.start
    count = 0
    for index in range(first, min(first + CHUNK, words[_COUNT])):
        row = y[index] + adding.top
        column = x[index]
        chosen[2 * count] = index
        chosen[2 * count + 1] = row * adding.voxels.pitch + (column + adding.left) * adding.bins
        # A branch would be mispredicted for every second event.
        # As unsigned, a row above the band is large, so one comparison tests both ends.
        count += (np.uint64(row - top) < row_count) & (column < adding.sensor_width)
    return count


@inlined
def _add_chosen(adding: FillBand, words: Any, count: int) -> None:
    t_ns = pointer_to(words[_T_NS], np.int64)
    polarity = pointer_to(words[_POLARITY], np.int8)
    chosen = adding.chosen.start
    start_ns = adding.start_ns[0]
    per_ns = 1 / adding.filling[_SPAN_NS]
    # With these, an event's amount needs no branch on its polarity.
    size = (adding.filling[_ON] + adding.filling[_OFF]) / 2
    bias = (adding.filling[_ON] - adding.filling[_OFF]) / 2
    rows = int(adding.filling[_TABLE_ROWS])
    rows_per_ns = rows / adding.filling[_SPAN_NS]
    for place in range(count):
        prefetch(adding.voxels.start, chosen[2 * (place + LOOK_AHEAD) + 1])
        index = chosen[2 * place]
        voxel = shifted(adding.voxels.start, chosen[2 * place + 1])
        elapsed_ns = t_ns[index] - start_ns
        amount = polarity[index] * size + bias
        if adding.by_table:
            row = int(_clamp(elapsed_ns * rows_per_ns, rows - 1.0))
            shares = shifted(adding.table, row * adding.bins)
            for offset in range(adding.bins):
                voxel[offset] += shares[offset] * np.float32(amount)
        else:
            deposit(voxel, adding.bins, elapsed_ns * per_ns, amount)
