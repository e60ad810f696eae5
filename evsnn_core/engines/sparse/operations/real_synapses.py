"""Convolves a plane of real values.

They are floats, or else pairs of int16 in fixed point, which some processors take twice as quickly.
A pair counts as one value of type int32, and so does a pair of weights.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Floats
from evsnn_core.jit import inlined
from evsnn_core.lines import HALO, Fixed, Plane
from evsnn_core.lines.simd import (
    Vector,
    as_floats,
    lane_count,
    load,
    load_rows,
    one_row,
    products,
    row_count,
    spread_rows,
    store_rows,
)

FIXED_POINT_ONE = 256
_LARGEST_FIXED = np.float32(np.iinfo(np.int16).max)


class ToFixedPoint(NamedTuple):
    """Values beyond the range of int16 are clipped. It also copies the zeros after the line."""

    target: Plane
    source: Plane

    def run(self, y: int) -> None:
        target = self.target.line(y)
        source = self.source.line(y)
        for index in range((self.source.width + HALO) * self.source.pixel):
            scaled = source[index] * np.float32(FIXED_POINT_ONE)
            target[index] = np.int32(np.rint(min(max(scaled, -_LARGEST_FIXED), _LARGEST_FIXED)))


@inlined
def add_currents(
    sums: Any, source: Plane, weights: Any, kernel: int, pixel: int, hop: int, x: int, top: int
) -> Any:
    """Add to the rows of `sums` the currents of the output pixels from `x` on.

    The kernel's first row lies on line `top`. The source has `pixel` values for each of its own
    pixels, and `hop` for each output. `weights` are [kernel row, kernel column, value, lane].
    """
    lanes = lane_count(sums)
    run = kernel * pixel
    left = x * hop - (kernel - 1) // 2 * pixel
    for row in range(max(0, -top), min(kernel, source.height - top)):
        line = source.line(top + row)
        for index in range(run):
            weight = load(one_row(sums), weights, (row * run + index) * lanes)
            sums += products(spread_rows(sums, line, left + index, hop), weight)
    return sums


class RealConvolve(NamedTuple):
    """The target becomes `earlier` plus the source's currents.

    The pixels that are taken at once share each weight's load, and hide each other's latency.
    """

    target: Plane
    earlier: Plane
    source: Plane
    weights: NDArray[Any]
    scales: Floats
    """The current that a sum of 1 stands for, in each lane."""
    kernel: int
    stride: int
    hop: Fixed
    like: Vector

    def run(self, y: int) -> None:
        target = self.target.line(y)
        earlier = self.earlier.line(y)
        source = self.source
        top = y * self.stride - (self.kernel - 1) // 2
        floats = as_floats(self.like)
        scales = load(one_row(floats), self.scales, 0)
        for x in range(0, self.target.width, row_count(self.like)):
            sums = add_currents(
                self.like, source, self.weights, self.kernel, source.pixel, self.hop, x, top
            )
            before = load_rows(floats, earlier, x * self.earlier.pixel, self.earlier.pixel)
            currents = as_floats(sums) * scales + before
            store_rows(target, x * self.target.pixel, currents, self.target.pixel)
