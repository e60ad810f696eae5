"""Moves a picture along a smooth flow, by fractions of a pixel and with little blur.

A flow has one pixel for each square cell of the picture. It says how far across and down from the
cell's centre its content is to be fetched. Lines are moved sideways first, and then columns up or
down. Each run of pixels shares one whole shift, so that it is read as a vector.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evsnn_core.jit import inlined
from evsnn_core.lines import LANES, Memory, Pass, Plane
from evsnn_core.lines.simd import clip, lane_numbers, load, store, total, zeros
from evsnn_core.pipeline.motion.neighbours import repeat_ends

CELL = 16
"""In pixels of the full-size picture, which are also the unit of a flow."""
ACROSS = 0
DOWN = 1
"""The channels of a flow."""

_REACH = 3
"""Pixels to each side that one value is interpolated from."""
_CRISPNESS = 2.0
"""On the last two terms. The exact polynomial would blur a picture that is moved many times."""
_MAX_SHIFT = 60
_MARGIN = 2 * LANES
"""Holds a run that lies wholly beyond the border, and its reach."""


def flow_plane(memory: Memory, height: int, width: int) -> Plane:
    """For a picture of this size."""
    return memory.plane(-(-height // CELL), -(-width // CELL), channels=2)


def warpable_plane(memory: Memory, height: int, width: int) -> Plane:
    return memory.plane(height, width, halo=_MARGIN)


def plan_warp(
    memory: Memory, moved: Plane, source_image: Plane, flow: Plane, unseen: Plane, scale: int = 1
) -> list[Pass]:
    """Return the passes that fill `moved`. Pixels from beyond the border come from `unseen`.

    `picture` is a `warpable_plane`, and `scale` times smaller than full size.
    """
    across = memory.plane(flow.height, source_image.width)
    down = memory.plane(flow.height, source_image.width)
    sideways = memory.plane(source_image.height, source_image.width)
    spreading = [
        SpreadFlow(across, flow.part(ACROSS, 1), scale),
        SpreadFlow(down, flow.part(DOWN, 1), scale),
    ]
    moving_down = MoveDown(moved, sideways, down, scale, unseen)
    return [
        Pass(flow.height, spreading),
        Pass(source_image.height, [MoveSideways(sideways, source_image, across, scale)]),
        Pass(source_image.height, [moving_down, FillSides(moved, flow, scale, unseen)]),
    ]


@inlined
def _between_cells(pixel: int, scale: int, cells: int) -> tuple[int, float]:
    """The cell before a pixel, and the share of the next. At the border, the slope goes on."""
    position = (pixel + 0.5) * scale / CELL - 0.5
    before = min(max(int(position), 0), cells - 2)
    return before, position - before


class SpreadFlow(NamedTuple):
    """Gives one channel of a flow for each pixel of the lines through the cells' centres."""

    shifts: Plane
    flow: Plane
    scale: int

    def run(self, y: int) -> None:
        flow = self.flow.line(y)
        shifts = self.shifts.line(y)
        cell = CELL // self.scale
        ramp = lane_numbers(zeros(LANES)) / cell
        # Each store runs on past its cell's centre, and the next one writes over the excess.
        x = 0
        while x < self.shifts.width + LANES:
            column, share = _between_cells(x, self.scale, self.flow.width)
            before = flow[column * self.flow.pixel] / self.scale
            after = flow[(column + 1) * self.flow.pixel] / self.scale
            store(shifts, x, (ramp + share) * (after - before) + before)
            x += cell if x else cell // 2


@inlined
def _shifts_of_run(shifts: Plane, row: int, share: float, x: int) -> tuple[int, Any]:
    """The whole shift that a run shares, and what remains for each of its pixels."""
    above = load(zeros(LANES), shifts.line(row), x)
    below = load(zeros(LANES), shifts.line(row + 1), x)
    exact = above + (below - above) * share
    mean = total(exact) * np.float32(1 / LANES)
    whole = np.rint(mean) if abs(mean) < _MAX_SHIFT else np.float32(0)
    return int(whole), clip(exact - whole, -1, 1)


@inlined
def _interpolate(line: Any, centre: int, offsets: Any, t: Any) -> Any:
    """The polynomial through seven values, at `t` from the middle one, in Stirling's form.

    `offsets` lead from the middle one to the three before it and the three after it.
    """
    middle = load(t, line, centre)
    before3 = load(t, line, centre + offsets[0])
    before2 = load(t, line, centre + offsets[1])
    before1 = load(t, line, centre + offsets[2])
    after1 = load(t, line, centre + offsets[3])
    after2 = load(t, line, centre + offsets[4])
    after3 = load(t, line, centre + offsets[5])
    odd1 = after1 - before1
    odd2 = after2 - before2
    odd3 = after3 - before3
    even1 = after1 + before1 - middle * 2
    even2 = after2 + before2 - middle * 2
    even3 = after3 + before3 - middle * 2
    first_two = (odd1 + t * even1) * (1 / 2)
    third = (odd2 - odd1 * 2) * (1 / 12)
    fourth = (even2 - even1 * 4) * (1 / 24)
    fifth = (odd3 - odd2 * 4 + odd1 * 5) * (_CRISPNESS / 240)
    sixth = (even3 - even2 * 6 + even1 * 15) * (_CRISPNESS / 720)
    square = t * t
    higher = third + t * fourth + (square - 4) * (fifth + t * sixth)
    return middle + t * (first_two + (square - 1) * higher)


class MoveSideways(NamedTuple):
    target: Plane
    source_image: Plane
    shifts: Plane
    scale: int

    def run(self, y: int) -> None:
        line = self.source_image.line(y)
        width = self.source_image.width
        repeat_ends(line, width, _MARGIN)
        row, share = _between_cells(y, self.scale, self.shifts.height)
        for x in range(0, width, LANES):
            whole, rest = _shifts_of_run(self.shifts, row, share, x)
            centre = min(max(x + whole, -LANES - _REACH), width + _REACH)
            store(self.target.line(y), x, _interpolate(line, centre, (-3, -2, -1, 1, 2, 3), rest))


class MoveDown(NamedTuple):
    target: Plane
    source_image: Plane
    shifts: Plane
    scale: int
    unseen: Plane

    def run(self, y: int) -> None:
        source_image = self.source_image
        row, share = _between_cells(y, self.scale, self.shifts.height)
        for x in range(0, source_image.width, LANES):
            whole, rest = _shifts_of_run(self.shifts, row, share, x)
            lines_above = y + whole
            lines_below = source_image.height - 1 - lines_above
            if lines_above < 0 or lines_below < 0:
                store(self.target.line(y), x, load(rest, self.unseen.line(y), x))
                continue
            offsets = (
                -min(3, lines_above) * source_image.pitch,
                -min(2, lines_above) * source_image.pitch,
                -min(1, lines_above) * source_image.pitch,
                min(1, lines_below) * source_image.pitch,
                min(2, lines_below) * source_image.pitch,
                min(3, lines_below) * source_image.pitch,
            )
            store(
                self.target.line(y), x, _interpolate(source_image.line(y + whole), x, offsets, rest)
            )


class FillSides(NamedTuple):
    """Replaces what has come from beyond the left and the right border."""

    target: Plane
    flow: Plane
    scale: int
    unseen: Plane

    def run(self, y: int) -> None:
        target = self.target.line(y)
        unseen = self.unseen.line(y)
        width = self.target.width
        row, _ = _between_cells(y, self.scale, self.flow.height)
        flow = self.flow.line(row)
        from_left = -flow[ACROSS] / self.scale
        from_right = flow[(self.flow.width - 1) * self.flow.pixel + ACROSS] / self.scale
        for x in range(int(min(from_left + 0.5, width)) if from_left > 0 else 0):
            target[x] = unseen[x]
        for x in range(int(min(from_right + 0.5, width)) if from_right > 0 else 0):
            target[width - 1 - x] = unseen[width - 1 - x]
