"""Operations that copy or add planes, pixel by pixel."""

from __future__ import annotations

from typing import NamedTuple

from evsnn_core.lines import HALO, LANES, Fixed, Plane
from evsnn_core.lines.simd import Vector, lane_count, load, maximum, store, store_reached, zeros


class Add(NamedTuple):
    """In the second plane's channels, the target becomes the sum of the two."""

    target: Plane
    first: Plane
    second: Plane
    like: Vector

    def run(self, y: int) -> None:
        target = self.target.line(y)
        first = self.first.line(y)
        second = self.second.line(y)
        for x in range(self.target.width):
            for lane in range(0, self.second.channels, lane_count(self.like)):
                summed = load(self.like, first, x * self.first.pixel + lane)
                summed += load(self.like, second, x * self.second.pixel + lane)
                store(target, x * self.target.pixel + lane, summed)


class Join(NamedTuple):
    """Puts the channels of two planes side by side, with no gap between pixels."""

    target: Plane
    first: Plane
    second: Plane
    first_channels: Fixed
    first_pixel: Fixed
    second_channels: Fixed
    second_pixel: Fixed

    def run(self, y: int) -> None:
        target = self.target.line(y)
        first = self.first.line(y)
        second = self.second.line(y)
        for x in range(self.target.width):
            start = x * (self.first_channels + self.second_channels)
            for channel in range(self.first_channels):
                target[start + channel] = first[x * self.first_pixel + channel]
            start += self.first_channels
            for channel in range(self.second_channels):
                target[start + channel] = second[x * self.second_pixel + channel]


class ClearHalo(NamedTuple):
    """Writes the zeros after a line's end. A region's lines end sooner than the picture's."""

    plane: Plane
    pixel_elements: int

    def run(self, y: int) -> None:
        line = self.plane.line(y)
        end = self.plane.width * self.pixel_elements
        for index in range(end, end + HALO * self.pixel_elements):
            line[index] = 0


class Rectify(NamedTuple):
    plane: Plane
    like: Vector

    def run(self, y: int) -> None:
        line = self.plane.line(y)
        for index in range(0, self.plane.width * self.plane.pixel, lane_count(self.like)):
            store(line, index, maximum(load(self.like, line, index), 0))


class ToSpikes(NamedTuple):
    """From a plane of ones and zeros."""

    spikes: Plane
    source: Plane

    def run(self, y: int) -> None:
        spikes = self.spikes.line(y)
        source = self.source.line(y)
        for index in range(0, self.spikes.width * self.spikes.pixel, LANES):
            store_reached(spikes, index, load(zeros(LANES), source, index), 0.5)


class MergeSpikes(NamedTuple):
    """The target fires where either does, or else where the first does and the second does not."""

    target: Plane
    first: Plane
    second: Plane
    is_either: Fixed

    def run(self, y: int) -> None:
        target = self.target.line(y)
        first = self.first.line(y)
        second = self.second.line(y)
        for byte in range(self.target.width * self.target.pixel // 8):
            if self.is_either:
                target[byte] = first[byte] | second[byte]
            else:
                target[byte] = first[byte] & ~second[byte]
