"""Convolves spikes by going through a list of them, where tables would be too large.

A line of a list begins with an index for each pixel, which says where in the line that pixel's
spikes begin. The spikes follow, each as `x * pixel + channel`. Those under one row of a kernel are
therefore one run.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Floats
from evsnn_core.jit import inlined
from evsnn_core.lines import HALO, Plane
from evsnn_core.lines.simd import (
    Vector,
    as_floats,
    count_bits,
    int32_zeros,
    lane_count,
    load,
    store,
)

SET_BITS = np.array(
    [sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], np.int32
)
"""For each byte, the positions of its set bits first."""


@inlined
def _append(line: Any, end: int, spikes: Plane, x: int, y: int, first: int, set_bits: Any) -> int:
    """List one pixel's spikes at `end`, numbered from `first`, and give the new end."""
    pixel_bytes = spikes.pixel >> 3
    for index in range(pixel_bytes):
        byte = spikes.line(y)[x * pixel_bytes + index]
        # All eight are written, so that no branch is needed.
        store(line, end, load(int32_zeros(8), set_bits, 8 * byte) + (first + 8 * index))
        end += count_bits(byte)
    return end


class ListSpikes(NamedTuple):
    """Of two planes side by side. The second may have no channels."""

    listed: Plane
    first: Plane
    second: Plane
    set_bits: NDArray[np.int32]

    def run(self, y: int) -> None:
        line = self.listed.line(y)
        width = self.listed.width
        end = width + HALO + 1
        for x in range(-HALO, 0):
            line[x] = end
        for x in range(width):
            line[x] = end
            number = x * self.listed.channels
            end = _append(line, end, self.first, x, y, number, self.set_bits)
            end = _append(line, end, self.second, x, y, number + self.first.pixel, self.set_bits)
        for x in range(width, width + HALO + 1):
            line[x] = end


class ListConvolve(NamedTuple):
    """The target becomes `earlier` plus the currents of the kernel rows from `first_row` on."""

    target: Plane
    earlier: Plane
    listed: Plane
    weights: NDArray[Any]
    """[kernel row, kernel column, channel, lane], after one row of zeros."""
    scales: Floats
    """The current that a sum of 1 stands for, in each lane."""
    kernel: int
    stride: int
    first_row: int
    end_row: int
    like: Vector

    def run(self, y: int) -> None:
        like = self.like
        floats = as_floats(like)
        lanes = lane_count(like)
        target = self.target.line(y)
        earlier = self.earlier.line(y)
        reach = (self.kernel - 1) // 2
        top = y * self.stride - reach
        first_row = max(self.first_row, -top)
        end_row = min(self.end_row, self.listed.height - top)
        for x in range(self.target.width):
            left = x * self.stride - reach
            sums = like
            for row in range(first_row, end_row):
                line = self.listed.line(top + row)
                to_synapse = 1 + (row * self.kernel - left) * self.listed.channels
                index = line[left] + 0
                end = line[left + self.kernel]
                # In pairs, so that each addition need not wait for the one before.
                while index < end:
                    one = (line[index] + to_synapse) * lanes
                    other = (line[index + 1] + to_synapse) * lanes
                    other = other if index + 1 < end else 0
                    sums += load(like, self.weights, one) + load(like, self.weights, other)
                    index += 2
            currents = as_floats(sums) * load(floats, self.scales, 0)
            currents += load(floats, earlier, x * self.earlier.pixel)
            store(target, x * self.target.pixel, currents)
