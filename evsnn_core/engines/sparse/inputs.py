"""Brings a row's sources into the planes that its convolution reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evsnn_core.engines.sparse.operations.pointwise import Join, MergeSpikes, ToSpikes
from evsnn_core.engines.sparse.operations.real_synapses import ToFixedPoint
from evsnn_core.engines.sparse.operations.resampling import Pool
from evsnn_core.engines.sparse.plan import Plan, add, lanes_like, pixel_for
from evsnn_core.lines import Operation, Plane
from evsnn_core.lines.simd import HAS_PAIR_PRODUCTS
from evsnn_core.network.graph import VOXELS, ImageLayer, Layer, Source


class Input(NamedTuple):
    """One plane that a convolution reads, and the weight columns that belong to its channels."""

    plane: Plane
    is_spikes: bool
    columns: list[int]
    filling: Sequence[Operation] = ()
    """What makes each line of the plane, if it is only scratch."""

    @property
    def values(self) -> int:
        """In one pixel, padding included."""
        return self.plane.pixel * (2 if is_paired(self.plane) else 1)


def is_paired(plane: Plane) -> bool:
    return bool(plane.start.dtype == np.int32)


def inputs_of(plan: Plan, layer: Layer) -> list[Input]:
    """Spiking sources one by one, and the real-valued ones as one plane."""
    if layer.merge in ("or", "iand"):
        return [_merged_spikes(plan, layer)]
    is_sum = layer.merge == "add"
    inputs = []
    real_sources = []
    real_columns = []
    first = 0
    for source in layer.inputs:
        columns = list(range(first, first + plan.graph.shapes[source.name].channels))
        first += 0 if is_sum else len(columns)
        if plan.graph.fires(source.name):
            inputs.append(Input(_spikes(plan, source), True, columns))
        else:
            real_sources.append(source)
            real_columns += columns
    if real_sources and is_sum:
        inputs.append(_summed(plan, layer, real_sources))
    elif real_sources:
        # An adaptive tau also reads its layer's inputs, and needs floats.
        is_adaptive = layer.neuron is not None and layer.neuron.kind == "amp"
        pack = packed if is_adaptive else quickest_packed
        inputs.append(Input(pack(plan, tuple(real_sources)), False, real_columns))
    return inputs


def quickest_packed(plan: Plan, sources: tuple[Source, ...]) -> Plane:
    """`packed`, but as pairs in fixed point where that is quicker and precise enough.

    It is so for voxels and image neurons at full size, whose range is known.
    """
    floats = packed(plan, sources)
    known = {VOXELS, *(row.name for row in plan.graph.rows if isinstance(row, ImageLayer))}
    is_known = all(source.name in known and source.pool == 1 for source in sources)
    if plan.exact or not HAS_PAIR_PRODUCTS or not is_known or floats.pixel % 2:
        return floats
    if id(floats) not in plan.derived:
        fixed = plan.memory.plane(floats.height, floats.width, floats.channels, dtype=np.int16)
        plan.follow(floats, ToFixedPoint(fixed, floats))
        pairs = fixed.pixel // 2
        start = fixed.start.view(np.int32)
        plan.derived[id(floats)] = Plane(
            start, fixed.height, fixed.width, pairs, pairs, fixed.pitch // 2
        )
    return plan.derived[id(floats)]


def packed(plan: Plan, sources: tuple[Source, ...]) -> Plane:
    """Real-valued sources side by side, with no gap between pixels."""
    if sources not in plan.derived:
        pools = all(source.pool > 1 for source in sources)
        plan.derived[sources] = _pooled(plan, sources) if pools else _joined(plan, sources)
    return plan.derived[sources]


def _pooled(plan: Plan, sources: tuple[Source, ...]) -> Plane:
    finer = packed(plan, tuple(Source(one.name, one.previous, one.pool // 2) for one in sources))
    pooled = plan.memory.plane(finer.height // 2, finer.width // 2, finer.channels)
    return plan.fill(pooled, [Pool(pooled, finer, finer.channels, lanes_like(finer))])


def _joined(plan: Plan, sources: tuple[Source, ...]) -> Plane:
    first, *others = (_real(plan, source) for source in sources)
    joins = []
    for second in others or [first._replace(channels=0)]:
        joined = plan.memory.plane(first.height, first.width, first.channels + second.channels)
        layouts = first.channels, first.pixel, second.channels, second.pixel
        joins.append(Join(joined, first, second, *layouts))
        first = joined
    return plan.fill(joined, joins)


def _real(plan: Plan, source: Source) -> Plane:
    if source.pool > 1:
        return packed(plan, (source,))
    return plan.previous_output(source.name) if source.previous else plan.outputs[source.name]


def _spikes(plan: Plan, source: Source) -> Plane:
    if not source.previous:
        return plan.outputs[source.name]
    spikes = plan.spike_plane(*plan.shape(source.name))
    return plan.fill(spikes, [ToSpikes(spikes, plan.previous_output(source.name))])


def _merged_spikes(plan: Plan, layer: Layer) -> Input:
    first, second = (_spikes(plan, source) for source in layer.inputs)
    merged = plan.spike_plane(first.height, first.width, first.channels)
    plan.fill(merged, [MergeSpikes(merged, first, second, is_either=layer.merge == "or")])
    return Input(merged, True, list(range(first.channels)))


def _summed(plan: Plan, layer: Layer, sources: list[Source]) -> Input:
    parts = [_real(plan, source) for source in sources]
    height, width, channels = parts[0].view().shape
    reads_one_line = layer.upsample or layer.kernel == layer.stride == 1
    allocate = plan.memory.scratch if reads_one_line else plan.memory.plane
    summed = allocate(height, width, channels, pixel_for(channels))
    filling = [add(summed, plan.repeated(summed), parts[0])]
    filling += [add(summed, summed, part) for part in parts[1:]]
    columns = list(range(channels))
    if reads_one_line:
        return Input(summed, False, columns, filling)
    return Input(plan.fill(summed, filling), False, columns)
