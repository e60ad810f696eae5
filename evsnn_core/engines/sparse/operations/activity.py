"""Operations that find an `ImageLayer`'s throttle, which is min(activity / full_activity, 1)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evsnn_core.lines import LANES, Fixed, Plane
from evsnn_core.lines.simd import (
    absolute,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    total,
    where_reached,
    zeros,
)
from evsnn_core.network.graph import ACTIVITY_BLOCK, ACTIVITY_REACH

_HALF_BLOCK = ACTIVITY_BLOCK // 2


class SumActivity(NamedTuple):
    """For a line of blocks, sums each pixel's voxels, and then their magnitudes in each block."""

    blocks: Plane
    events: Plane
    voxels: Plane
    bins: Fixed

    def run(self, y: int) -> None:
        top = y * ACTIVITY_BLOCK
        for row in range(top, top + ACTIVITY_BLOCK):
            voxels = self.voxels.line(row)
            events = self.events.line(row)
            for x in range(self.events.width):
                summed = np.float32(0)
                for index in range(self.bins):
                    summed += voxels[x * self.bins + index]
                events[x] = summed
        like = zeros(ACTIVITY_BLOCK)
        for block in range(self.blocks.width):
            magnitudes = like
            for row in range(top, top + ACTIVITY_BLOCK):
                magnitudes += absolute(load(like, self.events.line(row), block * ACTIVITY_BLOCK))
            self.blocks.line(y)[block] = total(magnitudes)


class Throttle(NamedTuple):
    """For each block, from the sums of the blocks around it."""

    throttles: Plane
    blocks: Plane
    full_activity: float

    def run(self, y: int) -> None:
        like = zeros(LANES)
        top = max(y - ACTIVITY_REACH, 0)
        bottom = min(y + ACTIVITY_REACH + 1, self.blocks.height)
        full_column = (bottom - top) * ACTIVITY_BLOCK**2 * self.full_activity
        for x in range(0, self.blocks.width, LANES):
            summed = like
            for row in range(top, bottom):
                for shift in range(-ACTIVITY_REACH, ACTIVITY_REACH + 1):
                    summed += load(like, self.blocks.line(row), x + shift)
            own = minimum(lane_numbers(like) + x, self.blocks.width - 1)
            left = maximum(own - ACTIVITY_REACH, 0)
            right = minimum(own + (ACTIVITY_REACH + 1), self.blocks.width)
            store(self.throttles.line(y), x, minimum(summed / ((right - left) * full_column), 1))


class SpreadThrottle(NamedTuple):
    """From blocks to half-size pixels."""

    target: Plane
    throttles: Plane
    blending: float
    """1 to blend neighbouring blocks, and 0 to take the nearest."""

    def run(self, y: int) -> None:
        like = zeros(_HALF_BLOCK)
        # From the block's centre, in blocks.
        across = (lane_numbers(like) + 0.5) / _HALF_BLOCK - 0.5
        down = (y % _HALF_BLOCK + 0.5) / _HALF_BLOCK - 0.5
        share_across = absolute(across) * self.blending
        share_down = np.float32(abs(down) * self.blending)
        own_row = y // _HALF_BLOCK
        other_row = min(max(own_row + (1 if down > 0 else -1), 0), self.throttles.height - 1)
        own = self.throttles.line(own_row)
        other = self.throttles.line(other_row)
        here = own[0] + (other[0] - own[0]) * share_down
        before = here
        for block in range(self.throttles.width):
            following = min(block + 1, self.throttles.width - 1)
            after = own[following] + (other[following] - own[following]) * share_down
            beside = where_reached(across, 0, after, before)
            store(self.target.line(y), block * _HALF_BLOCK, (beside - here) * share_across + here)
            before = here
            here = after
