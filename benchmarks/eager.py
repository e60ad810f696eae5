"""Runs our networks in plain dense PyTorch, as a baseline for the engines' speed."""

from __future__ import annotations

from collections.abc import Callable

import torch

from evsnn_core.arrays import Floats
from evsnn_core.network.model import Model
from evsnn_core.nn.network import Network

Step = Callable[[Floats], object]


def eager_step(model: Model, height: int, width: int, device: str) -> Step:
    """Give a step as PyTorch runs it eagerly: in float32, channels last, and with its norms."""
    network = Network(model.graph).eval()
    network.load_weights(model.weights)
    state = network.to(device).rest(1, height, width)

    @torch.inference_mode()
    def step(voxels: Floats) -> object:
        nonlocal state
        batch = torch.tensor(voxels).to(device)[None]
        image, state, _ = network(batch.permute(0, 3, 1, 2), state)
        return image.cpu()

    return step
