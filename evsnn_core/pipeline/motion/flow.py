"""Finds the smooth flow that lays one picture over another.

From coarse to fine, each cell gives the equations of Lucas and Kanade. They are solved first for
the motion of one plane, which carries the flow into areas with no detail. Where there is detail,
cells then depart from that plane as far as their neighbourhood's equations ask.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.lines import LANES, Memory, Operation, Pass, Plane, padded
from evsnn_core.lines.simd import load, store, zeros
from evsnn_core.pipeline.motion.details import plan_details
from evsnn_core.pipeline.motion.equations import (
    PLANE_SUMS,
    SUMMED_TERMS,
    TERMS,
    XX,
    XY,
    YY,
    FollowPlane,
    SolvePlane,
    SumCells,
    SumColumns,
    SumForPlane,
    X,
    Y,
    plane_motions,
)
from evsnn_core.pipeline.motion.warp import ACROSS, CELL, DOWN, plan_warp

_NEIGHBOURHOODS = 2, 1
"""In cells to each side."""
_DAMPING = 1e-3
"""As a squared gradient. Fainter detail than this hardly moves a cell from the plane's flow."""


def plan_flow(
    memory: Memory, earlier: Plane, later: Plane, flow: Plane
) -> tuple[list[Pass], Plane]:
    """Return the passes that refine `flow` from `earlier` to `later`, and their last equations."""
    from_earlier, sources = plan_details(memory, earlier)
    from_later, targets = plan_details(memory, later)
    passes = [
        one.then(*other.operations) for one, other in zip(from_earlier, from_later, strict=True)
    ]
    equations = memory.plane(flow.height, flow.width, TERMS)
    fitting = _plan_fit(memory, equations, flow)
    for scale in sorted(targets, reverse=True):
        target = targets[scale]
        moved = memory.plane(target.height, target.width)
        warping = plan_warp(memory, moved, sources[scale], flow, target, scale)
        sums = memory.scratch(flow.height, padded(target.width + LANES), SUMMED_TERMS)
        summing: list[Operation] = [
            SumColumns(sums, moved, target, CELL // scale),
            SumCells(equations, sums, flow, CELL // scale, scale),
        ]
        passes += [*warping, Pass(flow.height, summing), *fitting]
    return passes, equations


def _plan_fit(memory: Memory, equations: Plane, flow: Plane) -> list[Pass]:
    rows = flow.height
    columns = flow.width
    motions = Plane.of(plane_motions(rows, columns).reshape(rows, -1))
    plane_sums = memory.plane(rows, PLANE_SUMS)
    plane = memory.zeros(TERMS)
    passes = [
        Pass(rows, [SumForPlane(plane_sums, equations, motions)]),
        Pass(1, [SolvePlane(plane, plane_sums, memory.zeros(PLANE_SUMS, np.float64))]),
        Pass(rows, [FollowPlane(flow, plane, motions)]),
    ]
    own = memory.scratch(rows, columns, TERMS)
    for reach in _NEIGHBOURHOODS:
        blurred = memory.plane(rows, columns, TERMS)
        across = BlurAcross(blurred, own, _blur_weights(columns, reach), 2 * reach)
        passes[-1] = passes[-1].then(ForChange(own, equations, flow), across)
        down = BlurDown(own, blurred, _blur_weights(rows, reach), 2 * reach)
        passes.append(Pass(rows, [down, ChangeFlow(flow, own, _DAMPING / reach**2)]))
    return passes


def _blur_weights(cells: int, reach: int) -> Floats:
    """[cell, cell] of a box, taken twice. A plain box would turn some ripples round, to grow."""
    box = np.zeros((cells, cells), np.float32)
    own = np.arange(cells)
    for shift in range(-reach, reach + 1):
        box[own, np.clip(own + shift, 0, cells - 1)] += 1 / (2 * reach + 1)
    return np.ascontiguousarray(np.einsum("ij,jk", box, box))


class ForChange(NamedTuple):
    """Turns the equations for the whole flow into those for a change to `flow`."""

    target: Plane
    equations: Plane
    flow: Plane

    def run(self, y: int) -> None:
        target = self.target.line(y)
        equations = self.equations.line(y)
        flow = self.flow.line(y)
        for column in range(self.flow.width):
            own = column * TERMS
            across = flow[2 * column + ACROSS]
            down = flow[2 * column + DOWN]
            store(target, own, load(zeros(TERMS), equations, own))
            target[own + X] -= equations[own + XX] * across + equations[own + XY] * down
            target[own + Y] -= equations[own + XY] * across + equations[own + YY] * down


class BlurAcross(NamedTuple):
    target: Plane
    source: Plane
    weights: Floats
    reach: int

    def run(self, y: int) -> None:
        width = self.source.width
        for x in range(width):
            summed = zeros(TERMS)
            for other in range(max(x - self.reach, 0), min(x + self.reach + 1, width)):
                weight = self.weights[x * width + other]
                summed += load(summed, self.source.line(y), other * TERMS) * weight
            store(self.target.line(y), x * TERMS, summed)


class BlurDown(NamedTuple):
    target: Plane
    source: Plane
    weights: Floats
    reach: int

    def run(self, y: int) -> None:
        height = self.source.height
        for index in range(0, self.source.width * TERMS, LANES):
            summed = zeros(LANES)
            for other in range(max(y - self.reach, 0), min(y + self.reach + 1, height)):
                weight = self.weights[y * height + other]
                summed += load(summed, self.source.line(other), index) * weight
            store(self.target.line(y), index, summed)


class ChangeFlow(NamedTuple):
    """By the solution of each cell's equations."""

    flow: Plane
    equations: Plane
    damping: float

    def run(self, y: int) -> None:
        equations = self.equations.line(y)
        flow = self.flow.line(y)
        for column in range(self.flow.width):
            own = column * TERMS
            xx = np.float64(equations[own + XX] + self.damping)
            yy = np.float64(equations[own + YY] + self.damping)
            xy = np.float64(equations[own + XY])
            wanted_x = equations[own + X]
            wanted_y = equations[own + Y]
            determinant = xx * yy - xy * xy
            flow[2 * column + ACROSS] += (yy * wanted_x - xy * wanted_y) / determinant
            flow[2 * column + DOWN] += (xx * wanted_y - xy * wanted_x) / determinant
