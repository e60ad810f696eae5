"""Lets the simulator compute with torch, on the device that trains."""

from __future__ import annotations

import array_api_compat.torch
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from evsnn_core.nn.cuda_graph import replayed
from evsnn_core.simulate.backend import Backend, Function


class TorchBackend(Backend):
    xp = array_api_compat.torch

    def __init__(self, device: torch.device, *, compiled: bool) -> None:
        self.device = device
        self._compiled = compiled
        self._generator = torch.Generator(device)

    def floats(self, values: ArrayLike) -> Tensor:
        held = torch.from_numpy(super().floats(values))
        if self.device.type == "cpu":
            return held
        # An ordinary copy would wait for all the work that the GPU has queued.
        return held.pin_memory().to(self.device, non_blocking=True)

    def uniform(self, shape: tuple[int, ...], seed: int) -> Tensor:
        return torch.rand(shape, generator=self._generator.manual_seed(seed), device=self.device)

    def fused(self, function: Function) -> Function:
        return torch.compile(function, dynamic=False, disable=not self._compiled)

    def replayed(self, function: Function) -> Function:
        return replayed(function, self.device)
