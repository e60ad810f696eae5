"""Runs a network over all the windows of a chunk, as one module that gradients pass through."""

from __future__ import annotations

from typing import NamedTuple

import array_api_compat.torch
import torch
from torch import Tensor, nn

from evsnn_core.camera.voxel import InputSpec, standardize
from evsnn_core.nn.network import Network
from evsnn_core.nn.row import State
from evsnn_core.training.chunk import Chunk


class Rollout(NamedTuple):
    images: Tensor
    """[T, B, 1, H, W]"""
    spike_rates: Tensor
    """[spiking layers]"""
    state: State
    """The state from which the next chunk starts, cut off from the gradients."""


def _channels_last(planes: Tensor) -> Tensor:
    """Give [B, C, H, W] exactly the strides of channels-last memory.

    With one channel, `contiguous` accepts several strides, and each would be compiled anew.
    """
    pixels = planes.permute(0, 2, 3, 1)
    return pixels.contiguous().view(-1).view(pixels.shape).permute(0, 3, 1, 2)


class Unrolled(nn.Module):
    def __init__(self, network: Network, spec: InputSpec, *, half: bool, compiled: bool) -> None:
        super().__init__()
        self.network = network
        self._spec = spec
        self._half = half
        self._training_step = torch.compile(network.forward, dynamic=False, disable=not compiled)

    def forward(self, chunk: Chunk, state: State) -> Rollout:
        graph = self.network.graph
        height, width = chunk.voxels.shape[-2:]
        goes_on = ~chunk.is_fresh.reshape(-1, 1, 1, 1)
        # Later steps get a state with gradients, and a first step without would compile anew.
        state = {
            name: (part * goes_on).requires_grad_(self.training) for name, part in state.items()
        }
        voxels = chunk.voxels
        if self._spec.standardize:
            voxels = standardize(array_api_compat.torch, voxels)
        step = self._training_step if self.training else self.network.forward
        images = []
        counts = []
        with torch.autocast(voxels.device.type, torch.bfloat16, enabled=self._half):
            for window in voxels:
                for bins in window.split(graph.input_channels, 1):
                    state = {name: _channels_last(part) for name, part in state.items()}
                    image, state, spike_counts = step(_channels_last(bins), state)
                    counts.append(spike_counts)
                images.append(image)
        rates = torch.stack(counts).mean((0, 1))
        # One by one, because a CUDA graph cannot upload a list.
        for layer, neurons in enumerate(graph.neuron_counts(height, width)):
            rates[layer] /= neurons
        state = {name: part.detach() for name, part in state.items()}
        return Rollout(torch.stack(images), rates, state)
