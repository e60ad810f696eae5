"""Chooses the operations that compute a convolution. Weights are given as [out, in, k, k]."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.engines.sparse.inputs import Input, is_paired
from evsnn_core.engines.sparse.operations.list_synapses import SET_BITS, ListConvolve, ListSpikes
from evsnn_core.engines.sparse.operations.real_synapses import RealConvolve
from evsnn_core.engines.sparse.operations.table_synapses import (
    KEY_UNIT,
    SPIKES_IN_A_KEY,
    TABLE_ENTRIES,
    TableConvolve,
    ToKeys,
)
from evsnn_core.engines.sparse.packing import for_real_values, lookup_tables, quantize
from evsnn_core.engines.sparse.plan import Plan, pad
from evsnn_core.lines import Operation, Pass, Plane
from evsnn_core.lines.simd import SUM_BYTES, Vector

_MIN_REAL_PIXELS = 5
"""With fewer pixels at once, a wide block's weights no longer fit the registers beside its sums."""
_REAL_LANES = [lanes for lanes in (48, 32, 16, 4, 1) if 4 * lanes * _MIN_REAL_PIXELS <= SUM_BYTES]
_FLOAT_LIST_LANES = 64, 16, 4, 1
_INT16_LIST_LANES = 160, 128, 64, 32, 16, 4, 1
"""A layer's channels are cut into blocks of these widths, whose sums fit the registers."""
_MOST_PIXELS_AT_ONCE = 8
_MOST_TABLE_LANES = 64
_MOST_TABLE_SYNAPSES = 600
"""A table costs the same whether or not its neurons fire, so larger layers do better by list."""
_MOST_SYNAPSES_IN_A_SUM = 1000
"""With more, each weight would get too few levels, so each kernel row gets a sum of its own."""


class _Term(NamedTuple):
    """The target is to become `earlier` plus one input's currents."""

    target: Plane
    earlier: Plane
    source: Plane
    weights: Floats
    """[k, k, the source's values in a pixel, the target's]."""
    stride: int

    def blocks(self, widths: Sequence[int]) -> Iterator[_Term]:
        """The same for a few of the target's channels at a time."""
        first = 0
        while left := self.target.pixel - first:
            widest = next(width for width in widths if width <= left)
            # Two equal blocks are quicker than the widest one and its remainders.
            lanes = left // 2 if left > widest and left / 2 in widths else widest
            yield self._replace(
                target=self.target.part(first, lanes),
                earlier=self.earlier.part(first, lanes),
                weights=self.weights[..., first : first + lanes],
            )
            first += lanes


class Convolution:
    """Prepares some inputs once, for any number of convolutions of one shape."""

    def __init__(
        self, plan: Plan, inputs: list[Input], kernel: int, stride: int, lanes: int
    ) -> None:
        self._plan = plan
        self._stride = stride
        self._reads_one_line = kernel == stride == 1
        self.preparing = [operation for one in inputs for operation in one.filling]
        """To be run on each line before the convolutions."""
        self._real = [one for one in inputs if not one.is_spikes]
        self._looked_up = []
        to_list = []
        for one in inputs:
            is_small = kernel**2 * one.plane.pixel <= _MOST_TABLE_SYNAPSES
            if one.is_spikes and is_small and lanes <= _MOST_TABLE_LANES and not plan.exact:
                self._looked_up.append(one)
            elif one.is_spikes:
                to_list.append(one)
        pairs = [to_list[first : first + 2] for first in range(0, len(to_list), 2)]
        self._lists = [(self._list(pair), pair) for pair in pairs]

    def into(self, target: Plane, weight: Floats, bias: Floats | None = None) -> list[Operation]:
        """These set the target, whatever it held."""
        by_tap = weight.transpose(2, 3, 1, 0)
        parts = [(self._by_list, listed, pair) for listed, pair in self._lists]
        parts += [(self._by_table, one.plane, [one]) for one in self._looked_up]
        parts += [(self._by_products, one.plane, [one]) for one in self._real]
        earlier = self._plan.repeated(target, bias)
        operations: list[Operation] = []
        for method, source, group in parts:
            own = [pad(by_tap[:, :, one.columns], one.values, target.pixel) for one in group]
            operations += method(_Term(target, earlier, source, np.dstack(own), self._stride))
            earlier = target
        return operations

    def _list(self, pair: list[Input]) -> Plane:
        memory = self._plan.memory
        first = pair[0].plane
        second = pair[1].plane if len(pair) == 2 else first._replace(pixel=0)
        channels = first.pixel + second.pixel
        allocate = memory.scratch if self._reads_one_line else memory.plane
        # Each pixel has room for a spike in every channel, and for its index.
        listed = allocate(first.height, first.width, channels, channels + 1, np.int32)
        listing = ListSpikes(listed, first, second, SET_BITS)
        if self._reads_one_line:
            self.preparing.append(listing)
        else:
            self._plan.passes.append(Pass(listed.height, [listing]))
        return listed

    def _by_products(self, term: _Term) -> Iterator[Operation]:
        memory = self._plan.memory
        in_pairs = is_paired(term.source)
        for target, earlier, source, weights, stride in term.blocks(_REAL_LANES):
            levels, scales = for_real_values(weights, in_pairs=in_pairs)
            pixels = _pixels_at_once(4 * target.channels)
            yield RealConvolve(
                target,
                earlier,
                source,
                weights=memory.constants(levels, levels.dtype),
                scales=memory.constants(scales),
                kernel=len(weights),
                stride=stride,
                hop=stride * source.pixel,
                like=Vector(target.channels, pixels, "int32" if in_pairs else "float32"),
            )

    def _by_table(self, term: _Term) -> Iterator[Operation]:
        memory = self._plan.memory
        target, earlier, spikes, weights, stride = term
        kernel = len(weights)
        # An entry's size is a power of two, so that it lies in as few cache lines as it can.
        entry = max(1 << (target.pixel - 1).bit_length(), KEY_UNIT)
        levels, scales = quantize(pad(weights, entry).reshape(1, -1, entry))
        by_key = levels.reshape(kernel, kernel, -1, SPIKES_IN_A_KEY, entry).swapaxes(1, 2)
        tables = lookup_tables(by_key.reshape(-1, SPIKES_IN_A_KEY, entry), TABLE_ENTRIES)
        yield TableConvolve(
            target,
            earlier,
            self._keys(spikes),
            tables=memory.constants(tables, np.int16),
            scales=memory.constants(scales),
            kernel=kernel,
            stride=stride,
            key_pairs=spikes.pixel // (2 * SPIKES_IN_A_KEY),
            entry_units=entry // KEY_UNIT,
            like=Vector(target.pixel, _pixels_at_once(2 * entry), "int16"),
        )

    def _keys(self, spikes: Plane) -> Plane:
        plan = self._plan
        if id(spikes) not in plan.derived:
            count = spikes.pixel // SPIKES_IN_A_KEY
            keys = plan.memory.plane(spikes.height, spikes.width, count, dtype=np.int8)
            plan.follow(spikes, ToKeys(keys, spikes))
            plan.derived[id(spikes)] = keys
        return plan.derived[id(spikes)]

    def _by_list(self, term: _Term) -> Iterator[Operation]:
        memory = self._plan.memory
        exact = self._plan.exact
        for block in term.blocks(_FLOAT_LIST_LANES if exact else _INT16_LIST_LANES):
            target, earlier, listed, weights, stride = block
            kernel = len(weights)
            lanes = target.channels
            fits_one_sum = exact or weights[..., 0].size <= _MOST_SYNAPSES_IN_A_SUM
            rows_in_a_sum = kernel if fits_one_sum else 1
            by_sum = weights.reshape(kernel // rows_in_a_sum, -1, lanes)
            levels, scales = (by_sum, np.ones(lanes)) if exact else quantize(by_sum)
            after_zeros = np.append(np.zeros(lanes, levels.dtype), levels)
            constants = memory.constants(after_zeros, levels.dtype), memory.constants(scales)
            like = Vector(lanes, element="float32" if exact else "int16")
            for row in range(0, kernel, rows_in_a_sum):
                rows = row, row + rows_in_a_sum
                yield ListConvolve(target, earlier, listed, *constants, kernel, stride, *rows, like)
                earlier = target


def _pixels_at_once(pixel_bytes: int) -> int:
    return min(SUM_BYTES // pixel_bytes, _MOST_PIXELS_AT_ONCE)
