"""The team is the processes that train together: one alone, or several under `torchrun`."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import torch

# Imported before any process group exists, or its default arguments would keep that group alive.
import torch.distributed.nn
from torch import distributed, nn

from evsnn_core.nn.device import find_device, set_thread_count


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1
    _wrappers: list[nn.Module] = field(default_factory=list, init=False)

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    @property
    def has_fast_bfloat16(self) -> bool:
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        features = torch.cpu.get_capabilities()
        return any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))

    def share_gradients(self, module: nn.Module) -> nn.Module:
        """Wrap the module so that its gradients are averaged over the team, until `leave`."""
        if self.size == 1:
            return module
        self._wrappers.append(nn.parallel.DistributedDataParallel(module))
        return cast(nn.Module, weakref.proxy(self._wrappers[-1]))

    def gather(self, value: Any) -> list[Any]:
        """Collect every process's value, in the order of their ranks."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def largest(self, value: float) -> float:
        """Give the largest of all processes' values."""
        if self.size == 1:
            return value
        values = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(values, distributed.ReduceOp.MAX)
        return float(values)

    def anyone(self, flag: bool) -> bool:
        """Say whether the flag is set in any process."""
        return bool(self.largest(flag))

    def leave(self) -> None:
        """End the group's threads: one that frees a tensor as Python exits aborts the process.

        The threads end only when nothing refers to the group, so the wrappers must go first.
        """
        self._wrappers.clear()
        distributed.destroy_process_group()


@contextmanager
def join_team(device_name: str) -> Iterator[Team]:
    device = find_device(device_name)
    set_thread_count()
    torch.backends.cudnn.benchmark = True  # Every step has the same shapes.
    if not distributed.is_torchelastic_launched():
        yield Team(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    team = Team(device, distributed.get_rank(), distributed.get_world_size())
    try:
        yield team
    finally:
        team.leave()
