"""Refuses a picture that cannot fit, since the system would kill the process without a word."""

from __future__ import annotations

import math

import psutil

from evsnn_core.cgroups import read_memory_limit
from evsnn_core.network.graph import Graph

_VALUE_BYTES = 3
"""Measured, over planes of bits, float16 and float32, and the stages around the network."""


def check_memory(graph: Graph, width: int, height: int) -> None:
    """Estimate the need from the network's state and the output of each row."""
    state = sum(map(math.prod, graph.state_shapes(height, width).values()))
    outputs = sum(one.channels * width * height // one.scale**2 for one in graph.shapes.values())
    if _VALUE_BYTES * (state + outputs) > _limit_bytes():
        raise MemoryError


def _limit_bytes() -> float:
    limits = [psutil.virtual_memory().total, read_memory_limit()]
    if hasattr(psutil, "RLIMIT_AS"):  # Linux and FreeBSD.
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)
