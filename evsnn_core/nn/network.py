"""Runs a network's rows in torch, with the state passed in and out as a value."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evsnn_core.arrays import Floats
from evsnn_core.network.graph import VOXELS, Graph, Source
from evsnn_core.network.model import Model
from evsnn_core.nn.image_layer import ImageModule
from evsnn_core.nn.layer import LayerModule
from evsnn_core.nn.neurons import AdaptiveLayer, LstmLayer, PotentialLayer, ReluLayer, SpikingLayer
from evsnn_core.nn.row import RowModule, State

_MODULES: dict[str | None, Callable[[Any, int], RowModule]] = {
    None: LayerModule,
    "if": SpikingLayer,
    "lif": SpikingLayer,
    "plif": SpikingLayer,
    "mp_if": PotentialLayer,
    "mp_lif": PotentialLayer,
    "mp_plif": PotentialLayer,
    "amp": AdaptiveLayer,
    "relu": ReluLayer,
    "lstm": LstmLayer,
    "image": ImageModule,
}
"""The torch module for each `kind` of row."""


class Step(NamedTuple):
    image: Tensor
    """[B, 1, H, W]"""
    state: State
    spike_counts: Tensor
    """[B, spiking layers]"""


class Network(nn.Module):
    """A graph with torch parameters. Each call is one step."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self._remembered = graph.remembered  # torch.compile cannot trace a cached property.
        self.rows = {row.name: _MODULES[row.kind](row, graph.fan_in(row)) for row in graph.rows}
        for name, module in self.rows.items():
            self.add_module(name, module)

    @classmethod
    def from_model(cls, model: Model) -> Network:
        network = cls(model.graph)
        network.load_weights(model.weights)
        return network

    def weights(self) -> dict[str, Floats]:
        """Copy the weights out, with the names and shapes that a model file has."""
        arrays = {}
        for name, shape in self.graph.weight_shapes().items():
            tensor = attrgetter(name)(self).detach().reshape(shape)
            arrays[name] = tensor.cpu().numpy().copy()
        return arrays

    def load_weights(self, weights: Mapping[str, Floats]) -> None:
        held = self.state_dict()
        for name in self.graph.weight_shapes():
            held[name].copy_(torch.tensor(weights[name]).reshape(held[name].shape))

    def rest(self, batch: int, height: int, width: int) -> State:
        """Make the state of a network that has seen no events."""
        device = next(self.parameters()).device
        return {
            name: torch.zeros(batch, *shape, device=device).permute(0, 3, 1, 2)
            for name, shape in self.graph.state_shapes(height, width).items()
        }

    def forward(self, voxels: Tensor, state: State) -> Step:
        """Step from `state` on `voxels` [B, input channels, H, W]."""
        outputs = {VOXELS: voxels}
        new_state = dict(state)
        counts = []

        def read(source: Source) -> Tensor:
            planes = state[f"{source.name}.output"] if source.previous else outputs[source.name]
            return planes if source.pool == 1 else F.avg_pool2d(planes, source.pool)

        for row in self.graph.rows:
            inputs = [read(source) for source in row.inputs]
            output = self.rows[row.name](inputs, outputs, new_state)
            if row.fires:
                counts.append(output.sum((1, 2, 3), dtype=torch.float32))
            outputs[row.name] = output
            if row.name in self._remembered:
                new_state[f"{row.name}.output"] = output.float()
        spike_counts = torch.stack(counts, 1) if counts else voxels.new_zeros(len(voxels), 0)
        return Step(output.float(), new_state, spike_counts)
