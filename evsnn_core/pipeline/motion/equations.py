"""The equations of Lucas and Kanade for the flow of each cell, and their solution for one plane.

A cell's flow (u, v) should give XX u + XY v = X, and XY u + YY v = Y.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Doubles, Floats
from evsnn_core.lines import LANES, Fixed, Plane
from evsnn_core.lines.simd import load, spread_rows, square_zeros, store, total, zeros
from evsnn_core.pipeline.motion.warp import ACROSS, DOWN

XX, XY, YY, X, Y, SQUARED_ERROR = range(6)
"""The channels of a plane of equations."""
SUMMED_TERMS = 6
TERMS = 8
"""The values in a pixel of that plane, and also the numbers that describe a plane's motion."""
PLANE_SUMS = TERMS * TERMS + TERMS
"""A matrix for those numbers, and then what it should give."""

_USUAL_ERROR = 0.025
"""In log brightness. A cell whose two pictures differ by more counts for less."""
_INERTIA = 1e-7
"""As a squared gradient. With no detail anywhere, the flow stays as it was."""
_TILT_DAMPING = 1e-5
"""On the last two numbers, since detail in one corner says little about the plane's tilt."""


def plane_motions(rows: int, columns: int) -> Floats:
    """[rows, columns, across and down, 8]: what each number of a plane's motion adds to a flow."""
    row, column = np.indices((rows, columns)) + 0.5
    x = (column - columns / 2) / columns
    y = (row - rows / 2) / columns
    across = 1, x, y, 0, 0, 0, x * x, x * y
    down = 0, 0, 0, 1, x, y, x * y, y * y
    motions = np.stack(np.broadcast_arrays(*across, *down), -1, dtype=np.float32)
    return motions.reshape(rows, columns, 2, TERMS)


class SumColumns(NamedTuple):
    """Sums each term over the lines of a row of cells. `sums` gets the terms one after another."""

    sums: Plane
    moved: Plane
    target: Plane
    cell: Fixed

    def run(self, y: int) -> None:
        like = zeros(LANES)
        pitch = self.target.pitch
        sums = self.sums.line(y)
        apart = self.sums.width
        for x in range(0, self.target.width, LANES):
            xx = like
            xy = like
            yy = like
            x_error = like
            y_error = like
            squared_error = like
            for row in range(
                max(y * self.cell, 1), min((y + 1) * self.cell, self.target.height - 1)
            ):
                moved = self.moved.line(row)
                target = self.target.line(row)
                # Both pictures have noise. The gradient of their sum leans to neither.
                left = load(like, moved, x - 1) + load(like, target, x - 1)
                right = load(like, moved, x + 1) + load(like, target, x + 1)
                above = load(like, moved, x - self.moved.pitch) + load(like, target, x - pitch)
                below = load(like, moved, x + self.moved.pitch) + load(like, target, x + pitch)
                across = (right - left) * 0.25
                down = (below - above) * 0.25
                error = load(like, target, x) - load(like, moved, x)
                xx += across * across
                xy += across * down
                yy += down * down
                x_error += across * error
                y_error += down * error
                squared_error += error * error
            store(sums, XX * apart + x, xx)
            store(sums, XY * apart + x, xy)
            store(sums, YY * apart + x, yy)
            store(sums, X * apart + x, x_error)
            store(sums, Y * apart + x, y_error)
            store(sums, SQUARED_ERROR * apart + x, squared_error)
        for term in range(SUMMED_TERMS):
            # The first and the last pixel have no gradient, and a last cell may be cut short.
            sums[term * apart] = 0
            store(sums, term * apart + self.target.width - 1, like)


class SumCells(NamedTuple):
    """Gives the equations for the whole flow, from sums that were taken after moving by `flow`."""

    equations: Plane
    sums: Plane
    flow: Plane
    cell: Fixed
    scale: int

    def run(self, y: int) -> None:
        sums = self.sums.line(y)
        flow = self.flow.line(y)
        equations = self.equations.line(y)
        for column in range(self.equations.width):
            own = column * TERMS
            for term in range(SUMMED_TERMS):
                summed = np.float32(0)
                for x in range(self.cell):
                    summed += sums[term * self.sums.width + column * self.cell + x]
                equations[own + term] = summed * np.float32(1 / self.cell**2)
            # An object with strong edges must not take the faint background along.
            trust = 1 / (1 + equations[own + SQUARED_ERROR] * _USUAL_ERROR**-2)
            xx = trust * equations[own + XX] + _INERTIA
            xy = trust * equations[own + XY]
            yy = trust * equations[own + YY] + _INERTIA
            across = flow[2 * column + ACROSS]
            down = flow[2 * column + DOWN]
            equations[own + XX] = xx
            equations[own + XY] = xy
            equations[own + YY] = yy
            equations[own + X] = trust * self.scale * equations[own + X] + xx * across + xy * down
            equations[own + Y] = trust * self.scale * equations[own + Y] + xy * across + yy * down


class SumForPlane(NamedTuple):
    """Turns the equations of a row of cells into `PLANE_SUMS` for the motion of one plane."""

    plane_sums: Plane
    equations: Plane
    motions: Plane

    def run(self, y: int) -> None:
        equations = self.equations.line(y)
        motions = self.motions.line(y)
        matrix = square_zeros(TERMS)
        wanted = zeros(TERMS)
        for column in range(self.equations.width):
            own = column * TERMS
            first_across = (2 * column + ACROSS) * TERMS
            first_down = (2 * column + DOWN) * TERMS
            across = load(wanted, motions, first_across)
            down = load(wanted, motions, first_down)
            by_across = across * equations[own + XX] + down * equations[own + XY]
            by_down = across * equations[own + XY] + down * equations[own + YY]
            matrix += spread_rows(matrix, motions, first_across, 1) * by_across
            matrix += spread_rows(matrix, motions, first_down, 1) * by_down
            wanted += across * equations[own + X] + down * equations[own + Y]
        store(self.plane_sums.line(y), 0, matrix)
        store(self.plane_sums.line(y), TERMS * TERMS, wanted)


class SolvePlane(NamedTuple):
    """Runs once. The matrix is positive definite, so elimination needs no search for pivots."""

    plane: Floats
    plane_sums: Plane
    system: Doubles
    """Room for `PLANE_SUMS`."""

    def run(self, y: int) -> None:
        system = self.system
        wanted = TERMS * TERMS
        for index in range(PLANE_SUMS):
            system[index] = 0
            for row in range(self.plane_sums.height):
                system[index] += self.plane_sums.line(row)[index]
        for tilt in range(TERMS - 2, TERMS):
            system[tilt * TERMS + tilt] += _TILT_DAMPING
        for pivot in range(TERMS):
            for row in range(TERMS):
                if row != pivot:
                    factor = system[row * TERMS + pivot] / system[pivot * TERMS + pivot]
                    system[wanted + row] -= factor * system[wanted + pivot]
                    for column in range(TERMS):
                        system[row * TERMS + column] -= factor * system[pivot * TERMS + column]
        for row in range(TERMS):
            self.plane[row] = system[wanted + row] / system[row * TERMS + row]


class FollowPlane(NamedTuple):
    """Gives each cell the plane's flow."""

    flow: Plane
    plane: Floats
    motions: Plane

    def run(self, y: int) -> None:
        plane = load(zeros(TERMS), self.plane, 0)
        for index in range(2 * self.flow.width):
            motion = load(plane, self.motions.line(y), index * TERMS)
            self.flow.line(y)[index] = total(motion * plane)
