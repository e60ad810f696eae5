"""Presents the part of a recording between two times as a recording of its own."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import MAX_TIME_NS
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import SettingsError
from evsnn_core.io.recording import ImuSample, Picture, Recording

Timed = TypeVar("Timed", Picture, ImuSample)
_FAR_PAST_END_NS = 10**9


def span_of(whole: Recording, start_s: float | None, end_s: float | None) -> tuple[int, int] | None:
    """Turn seconds after the first event into times of the events' clock. None means all."""
    for name, seconds in (("start", start_s), ("end", end_s)):
        if seconds is not None and not math.isfinite(seconds):
            raise SettingsError(f"the {name} must be a number of seconds, not {seconds}")
    start_s = start_s or 0
    if not start_s and end_s is None:
        return None
    if end_s is not None and end_s <= start_s:
        raise SettingsError(f"the end, {end_s:g} s, must come after the start, {start_s:g} s")
    first_ns = whole.first_event_ns()
    start_ns = first_ns + round(start_s * 1e9)
    end_ns = MAX_TIME_NS if end_s is None else first_ns + round(end_s * 1e9)
    return start_ns, end_ns


def excerpt(whole: Recording, start_s: float | None, end_s: float | None) -> Recording:
    span_ns = span_of(whole, start_s, end_s)
    return _Excerpt(whole, *span_ns) if span_ns else whole


class _Excerpt(Recording):
    def __init__(self, whole: Recording, start_ns: int, end_ns: int) -> None:
        self._whole = whole
        self._start_ns = start_ns
        self._end_ns = end_ns
        self.width = whole.width
        self.height = whole.height
        self.size_source = whole.size_source
        self.topic = whole.topic
        self.packet_count = None

    @functools.cached_property
    def frame_count(self) -> int:  # type: ignore[override]
        return sum(1 for _ in self.frames())

    def packets(self, near_ns: int | None = None) -> Iterator[Packet]:
        return self._whole.packets_between(self._start_ns, self._end_ns)

    def frames(self) -> Iterator[Picture]:
        return self._within(self._whole.frames())

    def imu(self) -> Iterator[ImuSample]:
        return self._within(self._whole.imu())

    def calibration(self) -> Calibration | None:
        return self._whole.calibration()

    def files(self) -> Iterator[Path]:
        return self._whole.files()

    def lead_over_events_ns(self, stamp_ns: int) -> int:
        return self._whole.lead_over_events_ns(stamp_ns)

    def _within(self, items: Iterator[Timed]) -> Iterator[Timed]:
        first = next(items, None)
        if first is None:
            return
        lead_ns = self.lead_over_events_ns(first.t_ns)
        for item in itertools.chain([first], items):
            t_ns = item.t_ns - lead_ns
            if t_ns >= self._end_ns + _FAR_PAST_END_NS:
                return
            if self._start_ns <= t_ns < self._end_ns:
                yield item
