"""Repeats a real recording's events to fill a sensor of any size, for the benchmarks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from evsnn_core import Events, open_recording
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.simulate.tiling import tiled

_WINDOW_NS = 33_333_334


def tiled_windows(path: Path, skip_s: float, width: int, height: int) -> Iterator[Events]:
    """Give windows of 1/30 s, with the sensor repeated to fill a larger one as densely."""
    recording = open_recording(path)
    events = Events.join(list(recording.events()))
    first_ns = int(events.t_ns[0]) + round(skip_s * NS_PER_S)
    for start_ns in itertools.count(first_ns, _WINDOW_NS):
        start, end = np.searchsorted(events.t_ns, [start_ns, start_ns + _WINDOW_NS])
        window = events[start:end]
        if not len(window):
            raise click.UsageError(f"{path} is too short")
        yield tiled(window, (recording.width, recording.height), (width, height))
