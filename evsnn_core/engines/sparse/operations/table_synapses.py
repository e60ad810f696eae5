"""Convolves spikes by looking them up, four at a time.

For each four spikes under the kernel, a table holds the summed weights of all 16 cases. That takes
no branches. Tables for eight would halve the additions, but would not stay in the cache.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Floats
from evsnn_core.lines import HALO, Fixed, Plane
from evsnn_core.lines.simd import (
    Vector,
    as_floats,
    load,
    load_rows,
    look_up,
    one_row,
    row_count,
    shifted,
    store_rows,
)

SPIKES_IN_A_KEY = 4
TABLE_ENTRIES = 17
"""The spare one keeps the tables' busiest entries from sharing one set of the cache."""
KEY_UNIT = 16
"""A key is its four bits times this, so that an address needs no arithmetic of its own."""


class ToKeys(NamedTuple):
    """Gives each four spikes a byte of their own. It also copies the zeros after the line."""

    keys: Plane
    spikes: Plane

    def run(self, y: int) -> None:
        keys = self.keys.line(y)
        spikes = self.spikes.line(y)
        for index in range((self.spikes.width + HALO) * self.spikes.pixel // 8):
            byte = spikes[index]
            keys[2 * index] = (byte & 15) * KEY_UNIT
            keys[2 * index + 1] = (byte >> SPIKES_IN_A_KEY) * KEY_UNIT


class TableConvolve(NamedTuple):
    """The target becomes `earlier` plus the spikes' currents."""

    target: Plane
    earlier: Plane
    keys: Plane
    tables: NDArray[np.int16]
    """[kernel row, key, kernel column, entry, lane]."""
    scales: Floats
    """The current that a sum of 1 stands for, in each lane."""
    kernel: Fixed
    stride: Fixed
    key_pairs: Fixed
    """In one pixel."""
    entry_units: Fixed
    """An entry has `KEY_UNIT` times so many lanes."""
    like: Vector

    def run(self, y: int) -> None:
        target = self.target.line(y)
        earlier = self.earlier.line(y)
        floats = as_floats(self.like)
        scales = load(one_row(floats), self.scales, 0)
        table_size = TABLE_ENTRIES * KEY_UNIT * self.entry_units
        pixel = 2 * self.key_pairs
        hop = self.stride * pixel
        reach = (self.kernel - 1) // 2
        top = y * self.stride - reach
        for x in range(0, self.target.width, row_count(self.like)):
            sums = self.like
            for row in range(max(0, -top), min(self.kernel, self.keys.height - top)):
                line = shifted(self.keys.line(top + row), x * hop - reach * pixel)
                for key in range(pixel):
                    tables = shifted(self.tables, (row * pixel + key) * self.kernel * table_size)
                    for column in range(self.kernel):
                        keys = shifted(line, column * pixel + key)
                        table = column * table_size
                        sums += look_up(sums, tables, table, self.entry_units, keys, hop)
            before = load_rows(floats, earlier, x * self.earlier.pixel, self.earlier.pixel)
            currents = as_floats(sums) * scales + before
            store_rows(target, x * self.target.pixel, currents, self.target.pixel)
