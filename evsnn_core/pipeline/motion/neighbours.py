"""Lets an operation read the pixels around its own. Those at the border count as repeated."""

from __future__ import annotations

from typing import Any

from evsnn_core.jit import inlined
from evsnn_core.lines import LANES, Plane
from evsnn_core.lines.simd import load, store, zeros


@inlined
def nearest_line(plane: Plane, y: int) -> Any:
    return plane.line(min(max(y, 0), plane.height - 1))


@inlined
def repeat_ends(line: Any, width: int, count: int) -> None:
    """Write `count` pixels beyond each end of the line, or up to a whole vector more."""
    first = zeros(LANES) + line[0]
    last = zeros(LANES) + line[width - 1]
    for offset in range(0, count, LANES):
        store(line, -LANES - offset, first)
        store(line, width + offset, last)


@inlined
def sum_down(sums: Any, plane: Plane, y: int, reach: int) -> None:
    """Fill the line `sums` for `box_mean`, from the plane's lines within `reach` of line y."""
    for x in range(0, plane.width, LANES):
        summed = zeros(LANES)
        for shift in range(-reach, reach + 1):
            summed += load(summed, nearest_line(plane, y + shift), x)
        store(sums, x, summed)
    repeat_ends(sums, plane.width, reach)


@inlined
def box_mean(sums: Any, x: int, reach: int) -> Any:
    """Over a square around each of the pixels from x on, given the sums of its columns."""
    summed = zeros(LANES)
    for shift in range(-reach, reach + 1):
        summed += load(summed, sums, x + shift)
    return summed * (1 / (2 * reach + 1) ** 2)
