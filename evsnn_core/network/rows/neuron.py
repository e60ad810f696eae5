"""The kinds of neuron that a `Layer` can end in, and the table of what sets them apart.

With X the current from the layer's convolution, and V the membrane potential:

    charge   V = V + (X - V) / tau,  or  V = V + X without a leak   (Eq. 1 and 2)
    fire     S = 1 where V has reached the threshold, and 0 elsewhere
    reset    V = V - S * threshold,  or  V = V * (1 - S)

A spiking kind does all three and gives S. An MP kind only charges, and gives V. `relu` and `lstm`
take the place of spiking neurons in the twins of the paper's networks.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from evsnn_core.network.rows.wiring import WeightShapes
from evsnn_core.schema import Schema

AMP_HIDDEN_UNITS = 8
"""The width of the small network with which an AMP neuron computes its time constant."""

Reset = Literal["subtract", "zero"]
SpikingKind = Literal["if", "lif", "plif"]
PotentialKind = Literal["mp_if", "mp_lif", "mp_plif", "amp"]
NeuronKind = Literal[SpikingKind, PotentialKind, "relu", "lstm"]


class _Traits(NamedTuple):
    output: Literal["spikes", "potential", "activation"]
    tau: Literal["fixed", "learnt", "adaptive"] | None
    """A learnt tau is one for each channel. An adaptive one is computed in each step (Eq. 3)."""
    has_potential: bool = True
    currents_per_channel: int = 1
    needs_torch: bool = False


_TRAITS: dict[NeuronKind, _Traits] = {
    "if": _Traits("spikes", tau=None),
    "lif": _Traits("spikes", tau="fixed"),
    "plif": _Traits("spikes", tau="learnt"),
    "mp_if": _Traits("potential", tau=None),
    "mp_lif": _Traits("potential", tau="fixed"),
    "mp_plif": _Traits("potential", tau="learnt"),
    "amp": _Traits("potential", tau="adaptive"),
    "relu": _Traits("activation", tau=None, has_potential=False),
    # An LSTM keeps its cell as its potential. Its currents drive three gates and a candidate.
    "lstm": _Traits("activation", tau=None, currents_per_channel=4, needs_torch=True),
}


class Neuron(Schema, frozen=True):
    """The neuron at each pixel and channel of a layer. Not every kind uses every field."""

    kind: NeuronKind
    tau: float = 2.0
    """The time constant in steps, or the value from which a learnt one starts."""
    threshold: float = 1.0
    reset: Reset = "subtract"

    @property
    def fires(self) -> bool:
        return _TRAITS[self.kind].output == "spikes"

    @property
    def gives_potential(self) -> bool:
        return _TRAITS[self.kind].output == "potential"

    @property
    def leaks(self) -> bool:
        return _TRAITS[self.kind].tau is not None

    @property
    def learns_tau(self) -> bool:
        return _TRAITS[self.kind].tau == "learnt"

    @property
    def adapts_tau(self) -> bool:
        return _TRAITS[self.kind].tau == "adaptive"

    @property
    def has_potential(self) -> bool:
        return _TRAITS[self.kind].has_potential

    @property
    def currents_per_channel(self) -> int:
        return _TRAITS[self.kind].currents_per_channel

    @property
    def needs_torch(self) -> bool:
        return _TRAITS[self.kind].needs_torch

    def weight_shapes(self, channels: int, fan_in: int) -> WeightShapes:
        """The neuron's own weights, in a layer that reads `fan_in` channels."""
        if self.learns_tau:
            return {"leak_logit": (channels,)}
        if self.adapts_tau:
            return {
                "tau_hidden.weight": (AMP_HIDDEN_UNITS, channels + fan_in),
                "tau_hidden.bias": (AMP_HIDDEN_UNITS,),
                "tau_output.weight": (1, AMP_HIDDEN_UNITS),
                "tau_output.bias": (1,),
            }
        return {}
