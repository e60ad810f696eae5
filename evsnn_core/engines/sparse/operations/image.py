"""Operations that update the neurons of an `ImageLayer`, whose docstring has the equations.

Their `y` is a line of the half-size controls, so each computes two lines of the picture.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from evsnn_core.arrays import Floats
from evsnn_core.engines.sparse.operations.real_synapses import add_currents
from evsnn_core.jit import inlined
from evsnn_core.lines import LANES, Fixed, Plane
from evsnn_core.lines.simd import (
    Vector,
    as_floats,
    columns,
    interleave,
    lane_numbers,
    load,
    load_rows,
    maximum,
    minimum,
    row_count,
    row_totals,
    rows_twice,
    shifted,
    square_zeros,
    store,
    where_reached,
    zeros,
)
from evsnn_core.network.graph import IMAGE_LIMIT, Control

_EVENT_GAIN = Control.EVENT_GAIN.value
_RATE = Control.RATE.value
_FORGET = Control.FORGET.value
_LEVEL = Control.LEVEL.value
_DETAIL = Control.DETAIL.value
_SQUARE = Control.FILTER_GAINS.value
"""The controls before the filters' gains. Those of so many pixels are transposed at once."""


class FilterImage(NamedTuple):
    """Gives sum(c.filter_gains * F)."""

    filtered: Plane
    source: Plane
    gains: Plane
    weights: NDArray[Any]
    """[16 filters at a time, kernel row, kernel column, value, filter]."""
    scales: Floats
    """The output that a sum of 1 stands for, in each filter."""
    kernel: Fixed
    source_pixel: Fixed
    half_like: Vector
    """Of the sums, but with a row for each half-size pixel."""

    def run(self, y: int) -> None:
        like = rows_twice(self.half_like)
        gains_like = as_floats(self.half_like)
        pixel = self.source_pixel
        gains = self.gains.line(y)
        for row in range(2 * y, 2 * y + 2):
            top = row - self.kernel // 2
            for x in range(0, self.filtered.width, row_count(like)):
                summed = row_totals(as_floats(like))
                for first in range(0, self.gains.channels, LANES):
                    weights = shifted(self.weights, first * self.kernel * self.kernel * pixel)
                    filters = add_currents(
                        like, self.source, weights, self.kernel, pixel, pixel, x, top
                    )
                    index = (x >> 1) * self.gains.pixel + first
                    own_gains = load_rows(gains_like, gains, index, self.gains.pixel)
                    own_gains = own_gains * load(zeros(LANES), self.scales, first)
                    summed += row_totals(maximum(as_floats(filters), 0) * rows_twice(own_gains))
                store(self.filtered.line(row), x, summed)


@inlined
def _gate(drive: Any) -> Any:
    clipped = minimum(maximum(drive, 0), 1)
    return clipped * clipped


@inlined
def _at_full_size(values: Any) -> Any:
    return interleave(values, values)


class UpdateImage(NamedTuple):
    image: Plane
    events: Plane
    filtered: Plane
    controls: Plane
    throttles: Plane

    def run(self, y: int) -> None:
        like = zeros(LANES)
        pixel = self.controls.pixel
        for half_x in range(0, self.controls.width, _SQUARE):
            square = square_zeros(_SQUARE)
            controls = columns(load_rows(square, self.controls.line(y), half_x * pixel, pixel))
            throttle = load(zeros(_SQUARE), self.throttles.line(y), half_x)
            gain = _at_full_size(maximum(controls[_EVENT_GAIN], 0))
            rate = _at_full_size(_gate(controls[_RATE]) * throttle)
            forget = _at_full_size(_gate(controls[_FORGET]))
            level = _at_full_size(controls[_LEVEL])
            x = 2 * half_x
            for side in range(2):
                row = 2 * y + side
                detail = interleave(controls[_DETAIL + 2 * side], controls[_DETAIL + 2 * side + 1])
                old = load(like, self.image.line(row), x)
                change = level + detail + load(like, self.filtered.line(row), x) - forget * old
                new = old + gain * load(like, self.events.line(row), x) + rate * change
                new = minimum(maximum(new, -IMAGE_LIMIT), IMAGE_LIMIT)
                # What lies past the end of a region's line belongs to another region.
                new = where_reached(lane_numbers(like), self.image.width - x, old, new)
                store(self.image.line(row), x, new)
