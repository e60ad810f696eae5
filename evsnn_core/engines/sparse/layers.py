"""Plans a `Layer`: its currents, and the neurons that they charge."""

from __future__ import annotations

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.engines.sparse.currents import currents_pass
from evsnn_core.engines.sparse.inputs import Input, inputs_of
from evsnn_core.engines.sparse.operations.adaptive import AdaptTau, Summarize
from evsnn_core.engines.sparse.operations.neurons import Charge, Fire
from evsnn_core.engines.sparse.operations.pointwise import ClearHalo, Rectify
from evsnn_core.engines.sparse.plan import Plan, add, lanes_like, pad, pixel_for
from evsnn_core.lines import Operation, Pass, Plane, padded
from evsnn_core.network.graph import Layer, Neuron

_SLOWEST_IN_FLOAT16 = 1 / 32
"""As 1/tau. A slower neuron's steps would be lost in the rounding of its potential."""


def plan_layer(plan: Plan, layer: Layer) -> None:
    height, width, channels = plan.shape(layer.name)
    meets_spikes = layer.fires or (layer.residual and plan.graph.fires(layer.residual.name))
    pixel = padded(channels) if meets_spikes else pixel_for(channels)
    neuron = layer.neuron
    is_output = neuron is None or neuron.kind == "relu"
    allocate = plan.memory.plane if is_output else plan.memory.scratch
    currents = allocate(height, width, channels, pixel)
    inputs = inputs_of(plan, layer)
    own = currents_pass(plan, layer, inputs, currents)
    plan.outputs[layer.name] = currents
    if neuron is None:
        plan.passes.append(own)
    elif is_output:
        plan.passes.append(own.then(Rectify(currents, lanes_like(currents))))
    elif neuron.fires:
        plan.passes.append(own.then(*_fire(plan, layer, neuron, currents)))
    else:
        inverse_taus = plan.memory.constants(pad(_inverse_taus(plan, layer, neuron), pixel))
        if neuron.kind == "amp":
            _adapt_tau(plan, layer, inputs, currents, own, inverse_taus)
        plan.passes.append(own.then(_charge(plan, layer, neuron, currents, inverse_taus)))


def _inverse_taus(plan: Plan, layer: Layer, neuron: Neuron) -> Floats:
    if neuron.learns_tau:
        logits = plan.weights[f"{layer.name}.leak_logit"]
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)
    return np.full(layer.channels, 1 / neuron.tau, np.float32)


def _fire(plan: Plan, layer: Layer, neuron: Neuron, currents: Plane) -> list[Operation]:
    shape = plan.shape(layer.name)
    inverse_taus = _inverse_taus(plan, layer, neuron)
    key = f"{layer.membrane}.potential"
    if key not in plan.state:
        is_quick = neuron.leaks and inverse_taus.min() >= _SLOWEST_IN_FLOAT16
        dtype = plan.small_floats if is_quick else np.float32
        plan.state[key] = plan.memory.plane(*shape, currents.pixel, dtype)
    potentials = plan.state[key]
    spikes = plan.spike_plane(*shape)
    plan.outputs[layer.name] = spikes
    fire = Fire(
        spikes,
        currents,
        potentials,
        new_potentials=potentials,
        inverse_taus=plan.memory.constants(pad(inverse_taus, currents.pixel)),
        threshold=float(neuron.threshold),
        limit=float(np.finfo(potentials.start.dtype).max),
        leaks=neuron.leaks,
        resets_to_zero=neuron.reset == "zero",
        tally=plan.counts.part(plan.graph.spiking_layers.index(layer), 1),
    )
    return [fire, ClearHalo(spikes, spikes.pixel // 8)]


def _charge(
    plan: Plan, layer: Layer, neuron: Neuron, currents: Plane, inverse_taus: Floats
) -> Operation:
    potentials = plan.memory.plane(*plan.shape(layer.name), currents.pixel)
    plan.state[f"{layer.name}.potential"] = potentials
    plan.outputs[layer.name] = potentials
    if not neuron.leaks:
        return add(potentials, potentials, currents)
    return Charge(potentials, currents, inverse_taus, lanes_like(currents))


def _adapt_tau(
    plan: Plan, layer: Layer, inputs: list[Input], currents: Plane, own: Pass, inverse_taus: Floats
) -> None:
    """Tau depends on all the currents. Computing them twice is quicker than keeping them."""

    def weights(name: str) -> Floats:
        return plan.weights[f"{layer.name}.{name}"]

    for_currents, for_inputs = np.hsplit(weights("tau_hidden.weight"), [layer.channels])
    summarized = [(currents, for_currents)]
    summarized += [(one.plane, for_inputs[:, one.columns]) for one in inputs]
    summaries = plan.memory.plane(currents.height, 1, sum(one.pixel for one, _ in summarized))
    first = 0
    for plane, _ in summarized:
        part = summaries.part(first, plane.pixel)
        own = own.then(Summarize(part, plane, plane is currents, lanes_like(plane)))
        first += plane.pixel
    hidden = np.hstack([pad(columns, plane.pixel) for plane, columns in summarized])
    adapt = AdaptTau(
        inverse_taus,
        summaries,
        maxima=currents.pixel,
        pixels=currents.height * currents.width,
        hidden_units=len(hidden),
        hidden_weights=plan.memory.constants(hidden),
        hidden_biases=plan.memory.constants(weights("tau_hidden.bias")),
        output_weights=plan.memory.constants(weights("tau_output.weight")),
        output_bias=float(weights("tau_output.bias")[0]),
    )
    plan.passes += [own, Pass(1, [adapt])]
    plan.inverse_taus[layer.name] = inverse_taus
