"""Counts a network's operations, and estimates their energy in 45 nm CMOS (section 4.5)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from evsnn_core.network.graph import VOXELS, Graph

MULTIPLY_ADD_J = 4.6e-12
ADD_J = 0.9e-12
E2VID_OPERATIONS = {"e2vid_lstm": 20.07e9, "e2vid_gru": 17.63e9}
"""The multiply-adds of a 240x180 frame, from Table 7."""


class Operations(NamedTuple):
    """The operations of one step."""

    neurons: dict[str, int]
    """The number of neurons in each spiking layer."""
    synapses: int
    """The multiply-adds of the convolutions, as in footnote 1."""
    real_synapses: int
    """The synapses that read real values, except in a head that reads only the voxels."""
    spike_synapses: dict[str, int]
    """The synapses that carry each layer's spikes. One costs an addition for each spike."""
    real_other: int
    """What the paper leaves out: that head, neuron updates, pooling, upsampling and sums."""

    def energy_j(self, spike_rates: Mapping[str, float]) -> float:
        """Estimate with each layer's own rate, and with every real-valued operation."""
        additions = sum(count * spike_rates[name] for name, count in self.spike_synapses.items())
        return additions * ADD_J + (self.real_synapses + self.real_other) * MULTIPLY_ADD_J

    def papers_energy_j(self, overall_rate: float) -> float:
        """Estimate as the paper does in its footnote 2, with one rate for all layers."""
        spiking = self.synapses - self.real_synapses
        return self.real_synapses * MULTIPLY_ADD_J + spiking * overall_rate * ADD_J


def overall_rate(graph: Graph, spike_rates: Mapping[str, float]) -> float:
    """The share of all spiking neurons that fire in a step."""
    counts = graph.neuron_counts(graph.size_multiple, graph.size_multiple)
    layers = zip(graph.spiking_layers, counts, strict=True)
    spikes = sum(spike_rates[layer.name] * count for layer, count in layers)
    return spikes / max(sum(counts), 1)


def count_operations(graph: Graph, width: int, height: int) -> Operations:
    """Count one step on a sensor of this size, padded as the network needs."""
    width += -width % graph.size_multiple
    height += -height % graph.size_multiple
    spike_synapses: Counter[str] = Counter()
    synapses = 0
    real_synapses = 0
    real_other = 0
    for row in graph.rows:
        pixels = width * height // graph.shapes[row.name].scale ** 2
        synapses_per_channel = pixels * row.currents * row.kernel**2
        fan_in = graph.fan_in(row)
        synapses += synapses_per_channel * fan_in
        real_other += pixels * row.other_operations(graph.shapes, fan_in)

        is_spiking_head = row.fires and [source.name for source in row.inputs] == [VOXELS]
        # Real inputs that are added up cross the synapses once, as their sum.
        is_sum_counted = False
        # `iand` passes at most its first input's spikes, and `or` at most those of both.
        sources = row.inputs[:1] if row.merge == "iand" else row.inputs
        for source in sources:
            channels, scale = graph.shapes[source.name]
            source_values = width * height // scale**2 * channels
            source_synapses = synapses_per_channel * channels
            if source.pool > 1:
                real_other += source_values
            if graph.fires(source.name):
                spike_synapses[source.name] += source_synapses
            elif is_sum_counted:
                real_other += source_values
            elif is_spiking_head:
                real_other += source_synapses
            else:
                real_synapses += source_synapses
                is_sum_counted = row.merge == "add"
    names = (layer.name for layer in graph.spiking_layers)
    neurons = dict(zip(names, graph.neuron_counts(height, width), strict=True))
    return Operations(neurons, synapses, real_synapses, dict(spike_synapses), real_other)
