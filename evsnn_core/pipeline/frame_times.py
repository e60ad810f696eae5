"""Frame times say when a frame is due. They come from a rate, a count of events, a list, or cues.

A cue is a frame time that is told as the stream goes, by a hardware trigger or another camera.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.errors import SettingsError
from evsnn_core.pipeline.event_queue import Cut, EventQueue
from evsnn_core.settings import Settings

_MAX_CUES = 100_000


@dataclass
class Position:
    """How far a stream has got."""

    queue: EventQueue
    origin_ns: int
    """A rate's frames are counted from here."""
    reached_ns: int
    """Every event from before this time has come."""
    passed_ns: int
    """It is too late for a frame at or before this time."""
    last_frame: Cut
    merge: int = 1
    """Only one frame in so many is wanted."""


class FrameTimes(Protocol):
    """What the step schedule asks of each source of frame times."""

    wait_ns: int
    """How long after the events of a time a frame may still be asked for."""

    def due(self, position: Position) -> Cut | None:
        """Give the next frame's cut, if all of its events have come."""

    def due_at_end(self, position: Position) -> Cut | None:
        """Give the next frame's cut, knowing that no more events will come."""


class Grid:
    """Evenly spaced times. Each comes from its index, so rounding never builds up."""

    def __init__(self, rate_hz: float) -> None:
        self._count, seconds = float(rate_hz).as_integer_ratio()
        self._span_ns = seconds * NS_PER_S

    def time_ns(self, index: int) -> int:
        """Give the time with this index, rounded up to a whole nanosecond."""
        return -(-index * self._span_ns // self._count)

    def index_at(self, t_ns: int) -> int:
        """Give the index of the last time that is not after `t_ns`."""
        return t_ns * self._count // self._span_ns


def _if_reached(t_ns: int | None, position: Position, slack_ns: int = 0) -> Cut | None:
    if t_ns is None or t_ns > position.reached_ns + slack_ns:
        return None
    return position.queue.cut_at(t_ns)


class Rate:
    """Frames come at a steady rate."""

    wait_ns = 0

    def __init__(self, rate_hz: float) -> None:
        self._grid = Grid(rate_hz)

    def due(self, position: Position) -> Cut | None:
        return _if_reached(self._next_ns(position), position)

    def due_at_end(self, position: Position) -> Cut | None:
        if position.last_frame.events_before == position.queue.end:
            return None
        return position.queue.cut_at(self._next_ns(position))

    def _next_ns(self, position: Position) -> int:
        passed = self._grid.index_at(position.passed_ns - position.origin_ns)
        # Merging goes by index, so that two cameras which merge differently still share times.
        index = (passed // position.merge + 1) * position.merge
        return position.origin_ns + self._grid.time_ns(index)


class Counted:
    """A frame comes after every so many events."""

    wait_ns = 0

    def __init__(self, events_per_frame: int) -> None:
        self._events_per_frame = events_per_frame

    def due(self, position: Position) -> Cut | None:
        count = position.last_frame.events_before + self._events_per_frame * position.merge
        # The count may have been lowered since the network took these events.
        return self._after(max(count, position.queue.start + 1), position)

    def due_at_end(self, position: Position) -> Cut | None:
        if position.last_frame.events_before == position.queue.end:
            return None
        return self._after(position.queue.end, position)

    @staticmethod
    def _after(count: int, position: Position) -> Cut | None:
        """Give the cut just after the first `count` events of the stream, if they have come."""
        queue = position.queue
        if count > queue.end:
            return None
        last_event_ns = queue.time_of(count - 1) if count > queue.start else position.passed_ns
        return Cut(max(last_event_ns, position.passed_ns) + 1, count)


class Listed:
    """Frames come at listed times, even those before the first event and after the last."""

    wait_ns = 0

    def __init__(self, times_ns: Sequence[int]) -> None:
        self._times_ns = times_ns

    def due(self, position: Position) -> Cut | None:
        return _if_reached(self._next_ns(position), position)

    def due_at_end(self, position: Position) -> Cut | None:
        t_ns = self._next_ns(position)
        return None if t_ns is None else position.queue.cut_at(t_ns)

    def _next_ns(self, position: Position) -> int | None:
        index = bisect.bisect_right(self._times_ns, position.last_frame.t_ns)
        return self._times_ns[index] if index < len(self._times_ns) else None


class Cued:
    """Frames come at cues. A cue arrives after the events of its time, so those wait for it."""

    wait_ns = NS_PER_S // 2

    def __init__(self) -> None:
        self._cues_ns: list[int] = []

    def add(self, t_ns: int, passed_ns: int) -> None:
        """Note a cue, and forget those at or before `passed_ns`."""
        del self._cues_ns[: bisect.bisect_right(self._cues_ns, passed_ns)]
        if len(self._cues_ns) == _MAX_CUES:
            self._cues_ns.clear()  # They are in another clock, or some would have been reached.
        bisect.insort(self._cues_ns, t_ns)

    def due(self, position: Position) -> Cut | None:
        return _if_reached(self._next_ns(position), position)

    def due_at_end(self, position: Position) -> Cut | None:
        return _if_reached(self._next_ns(position), position, slack_ns=self.wait_ns)

    def _next_ns(self, position: Position) -> int | None:
        index = bisect.bisect_right(self._cues_ns, position.passed_ns) + position.merge - 1
        return self._cues_ns[index] if index < len(self._cues_ns) else None


def choose_frame_times(
    settings: Settings, at_ns: Sequence[int] | None, *, cued: bool
) -> FrameTimes:
    if at_ns is not None:
        return Listed(at_ns)
    if cued or settings.trigger != "none":
        return Cued()
    if settings.events_per_frame:
        return Counted(settings.events_per_frame)
    return Rate(settings.rate_hz)


def check_one_source(settings: Settings, others: Sequence[str], before: Settings | None) -> None:
    """Refuse a way to time frames that another would overrule.

    `others` names the ways in use that are not settings. A rate that was already set in `before`
    may be overruled, so that a running stream can change to a count and back.
    """
    defaults = Settings()
    standing_rates_hz = {defaults.rate_hz, (before or defaults).rate_hz}
    is_set = {
        "trigger": settings.trigger != "none",
        "events_per_frame": settings.events_per_frame > 0,
        "rate_hz": settings.rate_hz not in standing_rates_hz,
    }
    chosen = [*others, *(name for name in is_set if is_set[name])]
    if len(chosen) > 1:
        raise SettingsError(
            f"{chosen[0]} times the frames, so {chosen[1]} would have no effect; set only one"
        )


def check_rising(times_ns: Sequence[int]) -> None:
    for number, (earlier, later) in enumerate(itertools.pairwise(times_ns), 2):
        if later <= earlier:
            raise SettingsError(f"frame times must rise, but number {number} does not")
