"""Engines step a model: the sparse one in numba on a CPU, the dense one in torch."""

from __future__ import annotations

import os

from evsnn_core.cgroups import read_cpu_quota
from evsnn_core.engines.protocol import Engine, Output, Region
from evsnn_core.errors import SettingsError
from evsnn_core.network.model import Model
from evsnn_core.settings import EngineName

__all__ = ["Engine", "Output", "Region", "automatic_threads", "create_engine"]
_MAX_AUTOMATIC_THREADS = 4


def automatic_threads() -> int:
    """Count the usable cores. A quota is rounded down, since idle workers spin and consume it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(int(min(cores or 1, read_cpu_quota(), _MAX_AUTOMATIC_THREADS)), 1)


def create_engine(
    model: Model,
    height: int,
    width: int,
    name: EngineName = "sparse",
    threads: int = 0,
    device: str = "cpu",
    *,
    exact: bool = True,
) -> Engine:
    """0 `threads` lets the engine choose. A GPU takes the dense one.

    Unless `exact`, spikes cross int16 synapses in the sparse engine, and a GPU works in float16.
    """
    multiple = model.graph.size_multiple
    if height <= 0 or width <= 0 or height % multiple or width % multiple:
        raise SettingsError(f"this network needs sides that are multiples of {multiple}")
    if name == "sparse" and device == "cpu" and not model.graph.needs_torch:
        from evsnn_core.engines.sparse.engine import SparseEngine

        return SparseEngine(model, height, width, threads or automatic_threads(), exact=exact)
    try:
        from evsnn_core.engines.dense import DenseEngine
        from evsnn_core.nn.device import set_thread_count
    except ModuleNotFoundError as error:
        raise SettingsError(f"the dense engine needs the `train` extra ({error})") from error
    set_thread_count(threads)
    return DenseEngine(model, height, width, device, exact=exact)
