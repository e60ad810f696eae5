"""A `Layer` in torch, up to its neuron. `neurons.py` has a subclass for each kind of neuron."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from evsnn_core.network.graph import Layer, Merge, Upsampling
from evsnn_core.nn.row import Outputs, RowModule, State

_POTENTIAL_GAIN = 0.3
"""The first gain of a norm that leads to the picture, which varies less than a norm's output."""


class LayerModule(RowModule):
    """A layer without a neuron, whose output is its current."""

    def __init__(self, layer: Layer, fan_in: int) -> None:
        super().__init__(layer, fan_in, stride=layer.stride, bias=layer.bias, norm=layer.norm)
        self.layer = layer

    def forward(self, inputs: list[Tensor], outputs: Outputs, state: State) -> Tensor:
        layer = self.layer
        merged = _merge(inputs, layer.merge)
        current = self.convolve(_double(merged, layer.upsample) if layer.upsample else merged)
        if layer.residual:
            added = outputs[layer.residual.name]
            if layer.residual.upsample:
                added = _double(added, layer.residual.upsample)
            missing_channels = current.shape[1] - added.shape[1]
            current = current + F.pad(added, (0, 0, 0, 0, 0, missing_channels))
        return self.respond(current, merged, state)

    def respond(self, current: Tensor, merged: Tensor, state: State) -> Tensor:
        """Return the neuron's output for the `current` that the `merged` inputs have caused."""
        return current

    def initialize(self, rows: Mapping[str, RowModule], *, is_hidden: bool) -> None:
        """Make a hidden layer fire from the first step, and start the others small."""
        if self.norm is not None:
            self.norm.weight.fill_(1 if is_hidden else _POTENTIAL_GAIN)
        elif is_hidden:
            synapses = self.weight.shape[1]
            self.weight.normal_(0, 3 / synapses**0.5)
            if self.bias is not None:
                self.bias.fill_(0.6)
        elif all(row.norm is None for row in rows.values()):
            self.weight.mul_(0.05)


def _merge(inputs: list[Tensor], merge: Merge) -> Tensor:
    if merge == "concat":
        return torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0]
    if merge == "add":
        return sum(inputs[1:], inputs[0])
    first, second = inputs
    only_first = first * (1 - second)
    return only_first if merge == "iand" else only_first + second


def _double(planes: Tensor, mode: Upsampling) -> Tensor:
    """Upsample [B, C, H, W] to twice its height and width."""
    if not torch.compiler.is_compiling():
        with torch.autocast(planes.device.type, enabled=False):  # It would widen to float32.
            return F.interpolate(planes, scale_factor=2, mode=mode)
    # Slices and broadcasts, because the compiled gradient of `F.interpolate` scatters slowly.
    batch, channels, height, width = planes.shape
    pixels = planes.permute(0, 2, 3, 1)
    if mode == "nearest":
        pixels = pixels[:, :, None, :, None].expand(batch, height, 2, width, 2, channels)
        return pixels.reshape(batch, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)
    for axis, size in ((1, height), (2, width)):
        before = torch.cat([pixels.narrow(axis, 0, 1), pixels.narrow(axis, 0, size - 1)], axis)
        after = torch.cat([pixels.narrow(axis, 1, size - 1), pixels.narrow(axis, -1, 1)], axis)
        halves = [pixels.lerp(before, 0.25), pixels.lerp(after, 0.25)]
        pixels = torch.stack(halves, axis + 1).flatten(axis, axis + 1)
    return pixels.permute(0, 3, 1, 2)
