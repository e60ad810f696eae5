"""Finds the sensor's size: as a header states it, or else from the frames or the events."""

from __future__ import annotations

import itertools
import logging
import re
import statistics
from collections.abc import Iterator

import numpy as np

from evsnn_core.camera.events import MAX_SENSOR_SIDE, Events
from evsnn_core.camera.sensor_sizes import MIN_EXTENT_FRACTION, known_size
from evsnn_core.camera.sensor_sizes import Size as Size
from evsnn_core.errors import RecordingError
from evsnn_core.io.recording import Picture
from evsnn_core.option_names import option_names

_EVENTS_TO_MEASURE = 20_000_000
_FRAMES = 5
_STRAY_SHARE = 1e-5
_log = logging.getLogger(__name__)


def stated_size(header: str) -> Size | None:
    """From `geometry 640x480`, `width=640;height=480`, `x@640,y@480` and the like."""
    gap = r"[\s:=,;\"'\[(b]*"  # With the b of a bytes literal, as HDF5 attributes may print.
    label = "geometry|resolution|sensor[ _]?size"
    if both := re.search(rf"(?:{label}){gap}(\d+) ?[x\xd7,; ] ?(\d+)", header, re.I):
        return int(both[1]), int(both[2])
    width = re.search(rf"(?<![a-z])(?<!pulse.)(?:width|x@){gap}(\d+)", header, re.I)
    height = re.search(rf"(?<![a-z])(?:height|y@){gap}(\d+)", header, re.I)
    return (int(width[1]), int(height[1])) if width and height else None


def find_size(
    hint: tuple[Size, str] | None, frames: Iterator[Picture], events: Iterator[Events]
) -> tuple[Size, str]:
    """The size and where it is from: the hint, else the frames, else the events. It is logged."""
    if hint:
        size, source = hint
    elif shapes := [frame.image.shape for frame in itertools.islice(frames, _FRAMES)]:
        height, width = statistics.mode(shapes)
        size = width, height
        source = "frames"
    else:
        size = _size_of_events(events)
        source = "events"
    _log.info(
        "took the size %dx%d from the %s; %s overrides it", *size, source, option_names().size
    )
    return size, source


def _size_of_events(chunks: Iterator[Events]) -> Size:
    """The known sensor that the events nearly fill, or else just their extent."""
    # A histogram of x and one of y. The last bin of each is for all that is beyond any sensor.
    counts = np.zeros((2, MAX_SENSOR_SIDE + 1), np.int64)
    total = 0
    for events in chunks:
        for axis, values in zip(counts, (events.x, events.y), strict=True):
            axis += np.bincount(np.minimum(values, MAX_SENSOR_SIDE), minlength=len(axis))
        total += len(events)
        if total >= _EVENTS_TO_MEASURE:
            break
    if not total:
        raise RecordingError("it has no events")
    if counts[:, -1].max() > total / 2:
        raise RecordingError(f"most of its x or y are not pixels from 0 to {MAX_SENSOR_SIDE - 1}")
    on_sensor = counts[:, :-1]
    events_beyond = on_sensor.sum(1, keepdims=True) - on_sensor.cumsum(1)
    allowed_strays = _STRAY_SHARE * total + (1 if total > 1000 else 0)
    # Each is a width and a height: the bulk holds all events but the strays, and the extent all.
    bulk = (events_beyond <= allowed_strays).argmax(1) + 1
    extent = (events_beyond == 0).argmax(1) + 1
    width, height = np.where(bulk >= MIN_EXTENT_FRACTION * extent, extent, bulk).tolist()
    return known_size((bulk[0], bulk[1])) or (width, height)
