"""A picture's fine detail at several sizes, which is what its motion is measured on."""

from __future__ import annotations

from typing import NamedTuple

from evsnn_core.lines import LANES, Memory, Pass, Plane
from evsnn_core.lines.simd import evens, load, odds, store, zeros
from evsnn_core.pipeline.motion.neighbours import box_mean, nearest_line, repeat_ends, sum_down
from evsnn_core.pipeline.motion.warp import warpable_plane

_SCALES = 2, 4, 8
_REACH = 2
_TWO_VECTORS = 2 * LANES


def plan_details(memory: Memory, picture: Plane) -> tuple[list[Pass], dict[int, Plane]]:
    """The passes, and the planes that they fill, by how many times smaller each is."""
    passes = []
    details = {}
    sums = memory.scratch(picture.height, picture.width)
    for scale in _SCALES:
        half = memory.plane(picture.height // 2, picture.width // 2)
        details[scale] = warpable_plane(memory, half.height, half.width)
        passes.append(Pass(half.height, [Halve(half, picture, sums)]))
        passes.append(Pass(half.height, [KeepDetail(details[scale], half, sums)]))
        picture = half
    return passes, details


class Halve(NamedTuple):
    """With the weights 1, 3, 3, 1 each way."""

    half: Plane
    picture: Plane
    sums: Plane

    def run(self, y: int) -> None:
        like = zeros(LANES)
        above = nearest_line(self.picture, 2 * y - 1)
        upper = self.picture.line(2 * y)
        lower = self.picture.line(2 * y + 1)
        below = nearest_line(self.picture, 2 * y + 2)
        sums = self.sums.line(y)
        for x in range(0, self.picture.width, LANES):
            outer = load(like, above, x) + load(like, below, x)
            middle = load(like, upper, x) + load(like, lower, x)
            store(sums, x, outer + middle * 3)
        repeat_ends(sums, self.picture.width, 1)
        for x in range(0, self.half.width, LANES):
            left = load(zeros(_TWO_VECTORS), sums, 2 * x - 1)
            right = load(zeros(_TWO_VECTORS), sums, 2 * x + 1)
            outer = evens(left) + odds(right)
            middle = odds(left) + evens(right)
            store(self.half.line(y), x, (outer + middle * 3) * (1 / 64))


class KeepDetail(NamedTuple):
    """Leaves out large-scale brightness, since the network changes it freely."""

    detail: Plane
    picture: Plane
    sums: Plane

    def run(self, y: int) -> None:
        sums = self.sums.line(y)
        sum_down(sums, self.picture, y, _REACH)
        for x in range(0, self.picture.width, LANES):
            own = load(zeros(LANES), self.picture.line(y), x)
            store(self.detail.line(y), x, own - box_mean(sums, x, _REACH))
