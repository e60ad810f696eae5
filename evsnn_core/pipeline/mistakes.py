"""Catches mistakes in a caller's events that would give a gray picture and no other sign."""

from __future__ import annotations

import logging

import numpy as np

from evsnn_core.arrays import Integers
from evsnn_core.camera.events import Events
from evsnn_core.camera.time_units import BUSIEST_PIXEL_HZ, event_rate_hz, likely_unit
from evsnn_core.errors import RecordingError
from evsnn_core.pipeline.sensor_size import SensorSizeValidator

_ENOUGH_EVENTS = 1000
_MOST_TIMES = 1 << 17
_ENOUGH_DISTINCT_TIMES = 100
_log = logging.getLogger(__name__)


class Mistakes:
    """Watches one stream for times in the wrong unit, and for a wrong sensor size."""

    def __init__(self, width: int, height: int) -> None:
        self._size = width, height
        self._events = 0
        remedy = "pass the sensor's width and then its height, and x before y"
        self._size_validator = SensorSizeValidator(width, height, remedy)
        self._first_times: list[Integers] = []

    def check_times(self, t_ns: Integers) -> None:
        """Call this before each batch of events is used. Only the first are judged."""
        is_judged = self._events >= _ENOUGH_EVENTS
        self._events += len(t_ns)
        if is_judged or not len(t_ns):
            return
        self._first_times.append(t_ns[:_MOST_TIMES].copy())
        if self._events >= _ENOUGH_EVENTS:
            self._check_unit(np.concatenate(self._first_times))
            self._first_times.clear()

    def check_coordinates(self, events: Events, *, is_end: bool = False) -> None:
        """Call this before each batch is used, and with `is_end` when the stream ends."""
        self._size_validator.add_events(events)
        if is_end or self._size_validator.event_count >= _ENOUGH_EVENTS:
            self._size_validator.check_size()
            self._size_validator.warn_of_larger_extent()

    def _check_unit(self, times: Integers) -> None:
        width, height = self._size
        pixels = width * height
        if len(np.unique(times)) < _ENOUGH_DISTINCT_TIMES or likely_unit(times, pixels) != "us":
            return
        rate_hz = event_rate_hz(times, "ns")
        complaint = (
            f"t_ns looks like microseconds: as nanoseconds, it gives {rate_hz:.2g} events a "
            "second. Use Events.of(t, x, y, polarity, time_unit='us')"
        )
        # A simulator's nanoseconds can be this dense, but not twice as dense as any camera's.
        if rate_hz > 2 * BUSIEST_PIXEL_HZ * pixels:
            raise RecordingError(complaint)
        _log.warning("%s", complaint)
