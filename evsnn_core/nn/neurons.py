"""A torch layer for each kind of neuron. `network/rows/neuron.py` has their equations.

SpikingJelly gives the neurons that fire, with the arctangent as their surrogate gradient (Eq. 4).
Its non-spiking ones forget their potential between calls, so the MP neurons are written here.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from spikingjelly.activation_based import functional, surrogate
from torch import Tensor, nn

from evsnn_core.network.graph import AMP_HIDDEN_UNITS, Layer
from evsnn_core.nn.layer import LayerModule
from evsnn_core.nn.row import RowModule, State

_SURROGATE = surrogate.ATan(alpha=2.0)


class ReluLayer(LayerModule):
    def respond(self, current: Tensor, merged: Tensor, state: State) -> Tensor:
        return current.relu()


class StatefulLayer(LayerModule):
    """A layer whose neurons carry a potential from step to step."""

    def __init__(self, layer: Layer, fan_in: int) -> None:
        super().__init__(layer, fan_in)
        assert layer.neuron and layer.potential_name
        self.neuron = layer.neuron
        self._potential_name = layer.potential_name
        if self.neuron.learns_tau:
            logit = -math.log(self.neuron.tau - 1)  # Its sigmoid is 1 / tau.
            self.leak_logit = nn.Parameter(torch.full((layer.channels,), logit))

    def respond(self, current: Tensor, merged: Tensor, state: State) -> Tensor:
        name = self._potential_name
        output, state[name] = self.step(current, merged, state[name])
        return output

    @abstractmethod
    def step(self, current: Tensor, merged: Tensor, potential: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output and the new potential."""


class SpikingLayer(StatefulLayer):
    """IF, LIF and PLIF neurons."""

    def step(self, current: Tensor, merged: Tensor, potential: Tensor) -> tuple[Tensor, Tensor]:
        # SpikingJelly returns contiguous arrays; this keeps them in the convolutions' layout.
        current = current.permute(0, 2, 3, 1)
        potential = potential.permute(0, 2, 3, 1)
        spikes, potential = self._fire(current, potential)
        return spikes.to(current.dtype).permute(0, 3, 1, 2), potential.permute(0, 3, 1, 2)

    def _fire(self, current: Tensor, potential: Tensor) -> Any:
        neuron = self.neuron
        reset_to = 0.0 if neuron.reset == "zero" else None  # None subtracts the threshold.
        decay_input = True
        detach_reset = True
        firing = (neuron.threshold, reset_to, _SURROGATE, detach_reset)
        if neuron.learns_tau:
            return functional.plif_step(current, potential, self.leak_logit, decay_input, *firing)
        if neuron.leaks:
            return functional.lif_step(current, potential, neuron.tau, decay_input, *firing)
        return functional.if_step(current, potential, *firing)


class PotentialLayer(StatefulLayer):
    """MP neurons, which give their potential as their output."""

    def step(self, current: Tensor, merged: Tensor, potential: Tensor) -> tuple[Tensor, Tensor]:
        if self.neuron.leaks:
            inverse_tau = self.inverse_tau(current, merged)
            potential = potential + (current - potential) * inverse_tau
        else:
            potential = potential + current
        return potential, potential

    def inverse_tau(self, current: Tensor, merged: Tensor) -> Tensor | float:
        if self.neuron.learns_tau:
            return self.leak_logit.sigmoid()[:, None, None]
        return 1 / self.neuron.tau


class AdaptiveLayer(PotentialLayer):
    """AMP neurons, which share one time constant that each step computes (Eq. 3, as released)."""

    def __init__(self, layer: Layer, fan_in: int) -> None:
        super().__init__(layer, fan_in)
        self.tau_hidden = nn.Linear(layer.channels + fan_in, AMP_HIDDEN_UNITS)
        self.tau_output = nn.Linear(AMP_HIDDEN_UNITS, 1)

    def inverse_tau(self, current: Tensor, merged: Tensor) -> Tensor:
        # Not `amax`: compiled, its gradient looks for the maximum after rounding, and gives NaN.
        peak_currents = current.flatten(2).max(2).values
        mean_inputs = merged.mean((2, 3))
        hidden = self.tau_hidden(torch.cat([peak_currents, mean_inputs], 1)).relu()
        return torch.sigmoid(self.tau_output(hidden))[..., None, None]


class LstmLayer(StatefulLayer):
    """A ConvLSTM, whose cell is kept as its potential."""

    def step(self, current: Tensor, merged: Tensor, potential: Tensor) -> tuple[Tensor, Tensor]:
        write, keep, read, candidate = current.chunk(4, 1)
        cell = keep.sigmoid() * potential + write.sigmoid() * candidate.tanh()
        return read.sigmoid() * cell.tanh(), cell

    def initialize(self, rows: Mapping[str, RowModule], *, is_hidden: bool) -> None:
        """Keep torch's first weights, since gates need no push to fire."""
