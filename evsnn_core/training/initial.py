"""Builds the network that a training run starts from, fresh or with a model's weights."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from evsnn_core.camera.voxel import InputSpec
from evsnn_core.errors import SettingsError
from evsnn_core.network.architectures import ARCHITECTURES
from evsnn_core.network.graph import Graph
from evsnn_core.network.model import load_model
from evsnn_core.nn.network import Network
from evsnn_core.training.recipe import Recipe


def initial_network(recipe: Recipe) -> tuple[Network, InputSpec, dict[str, Any]]:
    """Give the network, its input, and the record of any training that it has had."""
    if recipe.start_from:
        model = load_model(recipe.start_from)
        network = Network.from_model(model)
        _favour_detail(network, is_new=False)
        return network, model.input, model.training
    if recipe.network not in ARCHITECTURES:
        raise SettingsError(
            f"no network {recipe.network!r}; choose from {', '.join(ARCHITECTURES)}"
        )
    try:
        architecture = ARCHITECTURES[recipe.network](**recipe.network_options)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"network_options do not fit {recipe.network}: {error}") from error
    torch.manual_seed(recipe.seed)
    network = Network(architecture.graph)
    _initialize_rows(network)
    earlier = _borrow(network, recipe.borrow_from) if recipe.borrow_from else {}
    _favour_detail(network, is_new=not recipe.borrow_from)
    return network, architecture.input, earlier


def _borrow(network: Network, source: str) -> dict[str, Any]:
    """Copy each row that the source model has too, and give that model's record of training."""
    model = load_model(source)
    weights = network.weights()
    misfit_rows = {
        _row_of(name)
        for name, array in weights.items()
        if name not in model.weights or model.weights[name].shape != array.shape
    }
    borrowed = {name: model.weights[name] for name in weights if _row_of(name) not in misfit_rows}
    if not borrowed:
        raise SettingsError(f"borrow_from: {source} has no row that fits this network")
    network.load_weights(weights | borrowed)
    return model.training


def _row_of(weight_name: str) -> str:
    return weight_name.partition(".")[0]


class _DetailBasis(nn.Module):
    """Scales the taps that read the image: up for their differences, down for their mean.

    The image's level is large and says little, and its detail is small and says much. Optimizers
    learn faster in this basis. A saved model holds the plain weights.
    """

    _DETAIL_GAIN = 4.0
    _LEVEL_GAIN = 0.5

    def __init__(self, taps: int) -> None:
        super().__init__()
        self._taps = taps

    def forward(self, weight: Tensor) -> Tensor:
        return self._scaled(weight, self._DETAIL_GAIN, self._LEVEL_GAIN)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return self._scaled(weight, 1 / self._DETAIL_GAIN, 1 / self._LEVEL_GAIN)

    def _scaled(self, weight: Tensor, detail_gain: float, level_gain: float) -> Tensor:
        others = weight[:, : -self._taps]
        image = weight[:, -self._taps :]
        level = image.mean(1, keepdim=True)
        return torch.cat([others, detail_gain * (image - level) + level_gain * level], 1)


@torch.no_grad()
def _favour_detail(network: Network, *, is_new: bool) -> None:
    """Give a `_DetailBasis` to each row whose last input is the picture."""
    pictures = {row.name for row in network.graph.rows if row.keeps_picture}
    for row in network.graph.rows:
        if row.inputs[-1].name in pictures:
            module = network.rows[row.name]
            basis = _DetailBasis(row.kernel**2)
            if is_new:
                module.weight.copy_(basis(module.weight))
            parametrize.register_parametrization(module, "weight", basis)


def hidden_layers(graph: Graph) -> list[str]:
    """Name the layers that fire or take a spiking one's place, and those added to one of them."""
    active = [layer for layer in graph.layers if layer.neuron and not layer.neuron.gives_potential]
    added = {layer.residual.name for layer in active if layer.residual}
    return [layer.name for layer in graph.layers if layer in active or layer.name in added]


@torch.no_grad()
def _initialize_rows(network: Network) -> None:
    hidden = hidden_layers(network.graph)
    for name, row in network.rows.items():
        row.initialize(network.rows, is_hidden=name in hidden)
