"""The planes and passes of one network at one size, while its rows are being added."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from evsnn_core.arrays import Floats
from evsnn_core.engines.sparse.operations.pointwise import Add, ClearHalo
from evsnn_core.lines import LANES, Memory, Operation, Pass, Plane, padded
from evsnn_core.lines.planes import BITS
from evsnn_core.lines.simd import HAS_HALF_FLOATS, Vector
from evsnn_core.network.graph import VOXELS
from evsnn_core.network.model import Model


def pad(array: Floats, *sizes: int) -> Floats:
    """Pad the last axes with zeros up to `sizes`."""
    wanted = (*array.shape[: -len(sizes)], *sizes)
    return np.pad(array, [(0, new - old) for new, old in zip(wanted, array.shape, strict=True)])


def pixel_for(channels: int) -> int:
    """The values in a pixel of real ones, which fill whole vectors."""
    return next(size for size in (1, 4, padded(channels)) if size >= channels)


def lanes_like(*planes: Plane) -> Vector:
    """The widest vector into which the pixels of all these planes divide."""
    return Vector(math.gcd(LANES, *(plane.pixel for plane in planes)))


def add(target: Plane, first: Plane, second: Plane) -> Add:
    return Add(target, first, second, lanes_like(target, second))


class Plan:
    def __init__(self, model: Model, height: int, width: int, threads: int, *, exact: bool) -> None:
        self.graph = model.graph
        self.weights = model.weights
        self.exact = exact
        self.memory = Memory(threads)
        self._size = height, width
        self.passes: list[Pass] = []
        self.outputs = {VOXELS: Plane.of(np.zeros(self.shape(VOXELS), np.float32))}
        """Of each row so far."""
        self.state: dict[str, Plane] = {}
        """By the names of `Graph.state_shapes`."""
        self.inverse_taus: dict[str, Floats] = {}
        """Where each AMP layer keeps its latest 1/tau."""
        self.counts = self.memory.scratch(1, 1, len(self.graph.spiking_layers) + 1, dtype=np.int64)
        """Of the spikes that each thread has found in each layer."""
        self.derived: dict[Any, Plane] = {}
        """Planes that are made once, for all the rows that read them."""

    @property
    def small_floats(self) -> DTypeLike:
        """For large planes that need little precision. Moving them takes much of a step's time."""
        return np.float16 if HAS_HALF_FLOATS and not self.exact else np.float32

    def shape(self, name: str) -> tuple[int, int, int]:
        """The height, the width and the channels of a row's output."""
        channels, scale = self.graph.shapes[name]
        height, width = self._size
        return height // scale, width // scale, channels

    def spike_plane(self, height: int, width: int, channels: int) -> Plane:
        return self.memory.plane(height, width, channels, padded(channels), BITS)

    def previous_output(self, name: str) -> Plane:
        """A row's output of the step before. Spikes are kept as ones and zeros."""
        key = f"{name}.output"
        if key not in self.state:
            height, width, channels = self.shape(name)
            pixel = padded(channels) if self.graph.fires(name) else pixel_for(channels)
            self.state[key] = self.memory.plane(height, width, channels, pixel)
        return self.state[key]

    def repeated(self, target: Plane, values: Floats | None = None) -> Plane:
        """A plane that has these values, or zeros, at each of the target's pixels."""
        pixel = self.memory.zeros(target.pixel)
        if values is not None:
            pixel[: len(values)] = values
        return Plane(pixel, target.height, target.width, target.channels, pixel=0, pitch=0)

    def fill(self, plane: Plane, operations: Sequence[Operation]) -> Plane:
        """Add a pass whose operations write a plane that a convolution can then read."""
        elements = plane.pixel // 8 if plane.start.dtype == BITS else plane.pixel
        self.passes.append(Pass(plane.height, [*operations, ClearHalo(plane, elements)]))
        return plane

    def follow(self, plane: Plane, operation: Operation) -> None:
        """Run this on each line of a plane as soon as it is finished, and still in the cache."""
        for index, one in enumerate(self.passes):
            if any(isinstance(own, ClearHalo) and own.plane is plane for own in one.operations):
                self.passes[index] = one.then(operation)
                return
        raise LookupError("no pass finishes this plane")
