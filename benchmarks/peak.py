"""How many synaptic additions a step needs, and how many this CPU can do at best."""

from __future__ import annotations

import functools
import timeit
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.lines import Memory, Pass, Program
from evsnn_core.lines.simd import Vector, load, store
from evsnn_core.network.graph import Graph, Layer

_LANES = 128
_ROWS = 64
_LAPS = 200_000


def executed_additions(graph: Graph, width: int, height: int, rates: Mapping[str, float]) -> float:
    """The engine convolves before it upsamples, so such a layer has a quarter of its synapses."""
    total = 0.0
    for row in (one for one in graph.rows if isinstance(one, Layer)):
        pixels = width * height / graph.shapes[row.name].scale ** 2 / (4 if row.upsample else 1)
        spikes = sum(rates.get(one.name, 0) * graph.shapes[one.name].channels for one in row.inputs)
        total += pixels * spikes * row.kernel**2 * row.channels
    return total


class _AddRows(NamedTuple):
    rows: NDArray[np.int16]
    like: Vector

    def run(self, y: int) -> None:
        even = self.like
        odd = self.like
        for lap in range(_LAPS):
            for row in range(lap & 2, _ROWS + (lap & 2), 2):
                even += load(self.like, self.rows, row * _LANES)
                odd += load(self.like, self.rows, (row + 1) * _LANES)
        store(self.rows, 0, even + odd)


@functools.cache
def peak_additions_per_s() -> float:
    """On one core, adding rows of int16 that lie in its nearest cache."""
    rows = Memory(threads=1).zeros(2 * _LANES * _ROWS, np.int16)
    adding = _AddRows(rows, Vector(_LANES, element="int16"))
    program = Program([Pass(1, [adding])], threads=1)
    return _LANES * _ROWS * _LAPS / min(timeit.repeat(program.run, number=1))
