"""Operations that change a plane's size.

Upsampling is linear, so "upsample, then convolve" equals "apply each tap at low resolution, then
upsample, shift and sum". That has a quarter of the synapses, and they all see real spikes.
`SpreadAcross` and `SpreadDown` do the second part, one axis each.

An upsampled pixel lies between a nearer and a farther pixel of its source. `far_share` is how
much it takes from the farther one.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.jit import helper, inlined
from evsnn_core.lines import Fixed, Plane
from evsnn_core.lines.simd import Vector, lane_count, load, store

_PAPERS_KERNEL = 5


class Pool(NamedTuple):
    """Averages blocks of two by two pixels. The planes have no gaps between pixels."""

    target: Plane
    source: Plane
    channels: Fixed
    like: Vector

    def run(self, y: int) -> None:
        like = self.like
        target = self.target.line(y)
        upper = self.source.line(2 * y)
        lower = self.source.line(2 * y + 1)
        for x in range(self.target.width):
            for channel in range(0, self.channels, lane_count(like)):
                left = 2 * x * self.channels + channel
                right = left + self.channels
                above = load(like, upper, left) + load(like, upper, right)
                below = load(like, lower, left) + load(like, lower, right)
                store(target, x * self.channels + channel, (above + below) * 0.25)


@helper
def _neighbours(position: int, size: int) -> tuple[int, int]:
    """The nearer and the farther source pixel, along one axis."""
    near = position >> 1
    return near, min(max(near + 2 * (position & 1) - 1, 0), size - 1)


@inlined
def _between(near: Any, far: Any, far_share: float) -> Any:
    return near + (far - near) * far_share


class AddDoubled(NamedTuple):
    """Adds the source at twice its size to the target's first channels."""

    target: Plane
    source: Plane
    blends: Fixed
    far_share: float
    like: Vector

    def run(self, y: int) -> None:
        like = self.like
        share = self.far_share
        target = self.target.line(y)
        near_y, far_y = _neighbours(y, self.source.height)
        near = self.source.line(near_y)
        far = self.source.line(far_y)
        last = self.source.width - 1
        for channel in range(0, self.source.channels, lane_count(like)):
            here = _between(load(like, near, channel), load(like, far, channel), share)
            before = here
            for x in range(self.source.width):
                if self.blends:
                    index = min(x + 1, last) * self.source.pixel + channel
                    after = _between(load(like, near, index), load(like, far, index), share)
                    even = _between(here, before, share)
                    odd = _between(here, after, share)
                    before = here
                    here = after
                else:
                    even = load(like, near, x * self.source.pixel + channel)
                    odd = even
                index = 2 * x * self.target.pixel + channel
                store(target, index, load(like, target, index) + even)
                index += self.target.pixel
                store(target, index, load(like, target, index) + odd)


class SpreadAcross(NamedTuple):
    """Upsamples, shifts and sums the taps of one kernel row, along a line."""

    target: Plane
    taps: Plane
    """Each of its pixels holds one pixel of the target for each column of the kernel."""
    kernel: Fixed
    far_share: float
    like: Vector

    def run(self, y: int) -> None:
        width = self.taps.width
        border = min(2, width) if self.kernel == _PAPERS_KERNEL else width
        for x in range(2 * width):
            if not 2 * border <= x < 2 * (width - border):
                _spread_to_one(self, x, y)
        if self.kernel == _PAPERS_KERNEL:
            for x in range(border, width - border):
                _spread_to_two(self, x, y)


@inlined
def _spread_to_one(spread: SpreadAcross, x: int, y: int) -> None:
    """To target pixel `x`."""
    like = spread.like
    taps = spread.taps.line(y)
    channels = spread.target.pixel
    left = x - spread.kernel // 2
    for channel in range(0, channels, lane_count(like)):
        summed = like
        for tap in range(max(0, -left), min(spread.kernel, 2 * spread.taps.width - left)):
            near_x, far_x = _neighbours(left + tap, spread.taps.width)
            near = load(like, taps, near_x * spread.taps.pixel + tap * channels + channel)
            far = load(like, taps, far_x * spread.taps.pixel + tap * channels + channel)
            summed += _between(near, far, spread.far_share)
        store(spread.target.line(y), x * channels + channel, summed)


@inlined
def _spread_to_two(spread: SpreadAcross, x: int, y: int) -> None:
    """To both target pixels over source pixel `x`, which share most loads. Not for the border."""
    like = spread.like
    taps = spread.taps.line(y)
    target = spread.target.line(y)
    hop = spread.taps.pixel
    channels = spread.target.pixel
    for channel in range(0, channels, lane_count(like)):
        near_even = like
        near_odd = like
        far_even = like
        far_odd = like
        for tap in range(_PAPERS_KERNEL):
            index = (x - 1 + tap // 2) * hop + tap * channels + channel
            here = load(like, taps, index)
            after = load(like, taps, index + hop)
            near_even += here
            if tap % 2:
                far_even += after
                near_odd += after
                far_odd += here
            else:
                far_even += load(like, taps, index - hop)
                near_odd += here
                far_odd += after
        index = 2 * x * channels + channel
        store(target, index, _between(near_even, far_even, spread.far_share))
        store(target, index + channels, _between(near_odd, far_odd, spread.far_share))


class SpreadDown(NamedTuple):
    """The target becomes the biases plus the kernel's rows, each upsampled and shifted."""

    target: Plane
    rows: Plane
    """What `SpreadAcross` gave for the first kernel row."""
    rows_apart: int
    """Elements from there to the same for the next row."""
    biases: Floats
    kernel: Fixed
    far_share: float
    like: Vector

    def run(self, y: int) -> None:
        like = self.like
        target = self.target.line(y)
        channels = self.target.pixel
        channel = 0
        for index in range(0, self.target.width * channels, lane_count(like)):
            near = like
            far = like
            for row in range(self.kernel):
                row_y = y + row - self.kernel // 2
                counts = np.float32(0 <= row_y < self.target.height)
                inside_y = min(max(row_y, 0), self.target.height - 1)
                near_y, far_y = _neighbours(inside_y, self.rows.height)
                own = row * self.rows_apart + index
                near += load(like, self.rows.line(near_y), own) * counts
                far += load(like, self.rows.line(far_y), own) * counts
            bias = load(like, self.biases, channel)
            store(target, index, _between(near, far, self.far_share) + bias)
            channel = 0 if channel + lane_count(like) == channels else channel + lane_count(like)
