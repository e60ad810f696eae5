"""The FireNet architecture (Scheerlinck et al. 2020) with random weights, for timing only."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable

import onnxruntime
import torch
from torch import Tensor, nn

_CHANNELS = 16
_BINS = 5


def _convolution(inputs: int, outputs: int = _CHANNELS) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class _Stage(nn.Module):
    """A convolutional GRU and a residual block."""

    def __init__(self) -> None:
        super().__init__()
        # Both gates in one convolution, which is quicker than the published two.
        self.gates = _convolution(2 * _CHANNELS, 2 * _CHANNELS)
        self.candidate = _convolution(2 * _CHANNELS)
        self.block = nn.Sequential(_convolution(_CHANNELS), nn.ReLU(), _convolution(_CHANNELS))

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        update, reset = self.gates(torch.cat([features, state], 1)).sigmoid().chunk(2, 1)
        candidate = self.candidate(torch.cat([features, state * reset], 1)).tanh()
        state = state + update * (candidate - state)
        return (state + self.block(state)).relu(), state


class FireNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head = _convolution(_BINS)
        self.first = _Stage()
        self.second = _Stage()
        self.predict = nn.Conv2d(_CHANNELS, 1, 1)

    def forward(self, voxels: Tensor, first: Tensor, second: Tensor) -> tuple[Tensor, ...]:
        features, first = self.first(self.head(voxels).relu(), first)
        features, second = self.second(features, second)
        return self.predict(features), first, second


def network_passes(width: int, height: int, threads: int) -> dict[str, Callable[[], object]]:
    """Give, for each runtime, a function that runs the network once."""
    network = FireNet().eval().requires_grad_(False)
    inputs = tuple(torch.randn(1, count, height, width) for count in (_BINS, _CHANNELS, _CHANNELS))
    names = ["voxels", "first", "second"]
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(network, inputs, exported, input_names=names, dynamo=False)  # type: ignore[arg-type]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its idle threads would otherwise spin through the next contender's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    feed = {name: tensor.numpy() for name, tensor in zip(names, inputs, strict=True)}
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    channels_last = [tensor.contiguous(memory_format=torch.channels_last) for tensor in inputs]
    return {
        "FireNet, ONNX Runtime": lambda: session.run(None, feed),
        "FireNet, torch": lambda: network(*channels_last),
    }
