"""Times the pipeline on this machine, whole and stage by stage. No torch."""

from __future__ import annotations

import cProfile
import functools
import inspect
import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from evsnn_core.camera.events import Events
from evsnn_core.camera.voxel import VoxelGrid, standardize
from evsnn_core.network.energy import overall_rate
from evsnn_core.network.model import Model
from evsnn_core.pipeline.chain import StageChain
from evsnn_core.pipeline.event_order import EventOrder
from evsnn_core.pipeline.motion.estimator import MotionEstimator
from evsnn_core.pipeline.postprocessing.temporal_filter import TemporalFilter
from evsnn_core.pipeline.reconstructor import Reconstructor
from evsnn_core.pipeline.tone import Tone
from evsnn_core.settings import Settings
from evsnn_core.simulate.motion import Pace
from evsnn_core.simulate.rig import MESSAGES_PER_S, START_NS, Rig
from evsnn_core.simulate.textures import load_textures
from evsnn_core.simulate.tiling import tiled

_SOURCE = 240, 180
_WINDOWS = 44
_WARM_UP_WINDOWS = 2
_FEWEST_WINDOWS = 2


@functools.cache
def _simulated() -> list[Events]:
    rig = Rig(load_textures([], 4, seed=0), *_SOURCE, Pace.steady(120), seed=4, threshold=0.15)
    return [view.packet.events for (view,) in itertools.islice(rig.film(), _WINDOWS)]


def _timed(
    reconstructor: Reconstructor,
    windows: Iterator[Events],
    seconds: float,
    profile: cProfile.Profile | None,
) -> Iterator[tuple[float, int, dict[str, float]]]:
    """Milliseconds, events and spike rates, for half of the windows or until the time is spent."""
    spent_s = 0.0
    for count, events in enumerate(itertools.islice(windows, _WINDOWS // 2 - 1), 1):
        start_s = time.perf_counter()
        frames = (
            profile.runcall(reconstructor.push, events) if profile else reconstructor.push(events)
        )
        took_s = time.perf_counter() - start_s
        yield 1000 * took_s, len(events), frames[-1].spike_rates if frames else {}
        if (spent_s := spent_s + took_s) > seconds and count >= _FEWEST_WINDOWS:
            return


def time_pipeline(
    model: Model, size: tuple[int, int], settings: Settings, seconds: float
) -> dict[str, Any]:
    """For windows of 1/30 s of a moving camera. The stages are means of a second, profiled pass."""
    reconstructor = Reconstructor(*size, model, settings, origin_ns=START_NS)
    windows = (tiled(events, _SOURCE, size) for events in _simulated())
    for events in itertools.islice(windows, _WARM_UP_WINDOWS):
        reconstructor.push(events)
    times_ms, counts, rates = zip(*_timed(reconstructor, windows, seconds / 2, None), strict=True)
    profile = cProfile.Profile()
    profiled = len(list(_timed(reconstructor, windows, seconds / 2, profile)))
    spent_s = {entry.code: entry.totaltime for entry in profile.getstats()}

    def mean_ms(*functions: Any) -> float:
        return 1000 * sum(spent_s.get(one.__code__, 0.0) for one in functions) / profiled

    voxels_ms = mean_ms(VoxelGrid.fill, VoxelGrid.fill_by_table, standardize)
    network_ms = mean_ms(inspect.unwrap(type(reconstructor.stages.engine).step))
    temporal_ms = mean_ms(MotionEstimator.process, TemporalFilter.process)
    chain_ms = mean_ms(StageChain.process) - network_ms * model.keeps_log_brightness
    frame_ms = float(np.median(times_ms))
    return {
        "frame_ms": frame_ms,
        "worst_ms": max(times_ms),
        "most_hz": 1000 / frame_ms,
        "mev_per_s": float(np.mean(counts)) * MESSAGES_PER_S / 1e6,
        "spike_rate": overall_rate(model.graph, rates[-1]) if rates[-1] else None,
        "timeline_ms": mean_ms(EventOrder.push),
        "voxels_ms": voxels_ms,
        "filters_ms": chain_ms - voxels_ms - temporal_ms,
        "network_ms": network_ms,
        "steadying_ms": temporal_ms,
        "tone_ms": mean_ms(Tone.apply),
    }
