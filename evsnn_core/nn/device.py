"""Chooses and checks the device on which torch computes."""

from __future__ import annotations

import re

import torch

from evsnn_core.cgroups import read_cpu_quota
from evsnn_core.errors import SettingsError


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name):
        raise SettingsError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    device = torch.device(name)
    gpus = torch.cuda.device_count()
    if device.type == "cuda" and (device.index or 0) >= gpus:
        raise SettingsError(f"device is {name!r}, but torch finds {gpus or 'no'} GPU")
    return device


def set_thread_count(thread_count: int = 0) -> None:
    """Set torch's CPU threads. 0 keeps its default, within the cgroup quota that torch ignores."""
    if thread_count:
        torch.set_num_threads(thread_count)
    elif (quota := read_cpu_quota()) < torch.get_num_threads():
        torch.set_num_threads(max(int(quota), 1))
