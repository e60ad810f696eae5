"""The step schedule cuts events into windows: one on each beat, and sooner if a window is full.

The beat is 1/30 s, as in training. A frame between two steps is a look-ahead: the network runs on
the events so far, and then forgets that it did. Frames that come no quicker than about the beat
pull the nearest step onto their own time instead, which saves that run.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from evsnn_core.camera.events import NS_PER_S, Events
from evsnn_core.pipeline.event_order import NEVER_NS
from evsnn_core.pipeline.event_queue import Cut, EventQueue
from evsnn_core.pipeline.frame_times import FrameTimes, Grid, Position

TRAINED_RATE_HZ = 30
MAX_STRETCH = 16
"""Under overload, a step may span this many beats."""

_BEATS = Grid(TRAINED_RATE_HZ)
_HALF_A_BEAT_NS = NS_PER_S // TRAINED_RATE_HZ // 2
_SHORTEST_GAP_TO_PULL_NS = NS_PER_S // 45


class Purpose(Enum):
    """Why the network runs on a window."""

    STEP = auto()
    EARLY_STEP = auto()
    """A step on the first part of a window that is too full for one step."""
    LOOK_AHEAD = auto()


class Window(NamedTuple):
    """The events since the last step, up to but not including `end_ns`."""

    events: Events
    start_ns: int
    end_ns: int
    purpose: Purpose
    gives_frame: bool
    shown: int
    """How many of the events an earlier look-ahead has shown."""


def cut_gap(start_ns: int, end_ns: int) -> list[int]:
    """Give the ends of equal windows of about 1/30 s that fill the gap between two frames."""
    gap_ns = end_ns - start_ns
    count = max(1, round(gap_ns * TRAINED_RATE_HZ / NS_PER_S))
    return [start_ns + gap_ns * index // count for index in range(1, count + 1)]


class Schedule:
    """Cuts windows from ordered events, from `first_ns` until time next jumps.

    `capacity` is the most events for one step. With `steps_at_frames` there is no beat, and each
    frame ends a step.
    """

    def __init__(
        self,
        times: FrameTimes,
        first_ns: int,
        origin_ns: int,
        capacity: int,
        *,
        steps_at_frames: bool = False,
    ) -> None:
        self.times = times
        self.capacity = capacity
        self.position = Position(
            queue=EventQueue(),
            origin_ns=origin_ns,
            reached_ns=first_ns,
            passed_ns=first_ns,
            last_frame=Cut(NEVER_NS, 0),
        )
        self._steps_at_frames = steps_at_frames
        self._stepped_ns = first_ns
        self._beat_origin_ns = origin_ns
        self._beat = _BEATS.index_at(first_ns - origin_ns)
        self._first_beat_ns = self._beat_ns(0)
        self._is_looking_ahead = False

    def push(self, events: Events, reached_ns: int) -> Iterator[Window]:
        """Take the remaining events up to `reached_ns`, and give the windows that are complete."""
        position = self.position
        position.queue.append(events)
        position.reached_ns = max(position.reached_ns, reached_ns)
        while frame := self.times.due(position):
            yield from self._up_to_frame(frame)
        yield from self._steps_before(position.reached_ns - self.times.wait_ns)

    def flush(self) -> Iterator[Window]:
        """Give the windows of the frames that are still due at the end of the stream."""
        while frame := self.times.due_at_end(self.position):
            yield from self._up_to_frame(frame)

    def guess(self, after_ns: int, until_ns: int) -> Iterator[Window]:
        """Give the windows of frames between these times, as if no more events came.

        These frames do not count as given, so events that come after all still get theirs.
        """
        position = self.position
        imagined = replace(position, reached_ns=until_ns)
        if after_ns > position.passed_ns:
            imagined.passed_ns = after_ns
            imagined.last_frame = position.queue.cut_at(after_ns)
        while frame := self.times.due(imagined):
            yield from self._steps_before(min(frame.t_ns - 1, position.reached_ns))
            yield self._look_ahead(frame, imagined.last_frame)
            imagined.passed_ns = frame.t_ns
            imagined.last_frame = frame

    def skip_to(self, t_ns: int) -> None:
        """Give no more frames up to this time."""
        self.position.passed_ns = max(self.position.passed_ns, t_ns)

    @property
    def unshown(self) -> int:
        """The count of events since the last frame."""
        return self.position.queue.end - self.position.last_frame.events_before

    @property
    def _stretch(self) -> int:
        """The count of beats in a step. Overload drops all look-aheads before it raises this."""
        return 1 if self._is_looking_ahead else min(self.position.merge, MAX_STRETCH)

    def _beat_ns(self, beats_ahead: int) -> int:
        return self._beat_origin_ns + _BEATS.time_ns(self._beat + beats_ahead)

    def _up_to_frame(self, frame: Cut) -> Iterator[Window]:
        """Give the windows of the steps before a frame, and then the frame's own."""
        position = self.position
        gap_ns = frame.t_ns - max(position.last_frame.t_ns, self._first_beat_ns)
        pulls_step = self._steps_at_frames or gap_ns >= _SHORTEST_GAP_TO_PULL_NS
        self._is_looking_ahead = not pulls_step
        yield from self._early_steps(frame)
        yield from self._beats_before(frame, slack_ns=_HALF_A_BEAT_NS if pulls_step else 0)
        if frame.t_ns == self._beat_ns(self._stretch):
            self._beat += self._stretch
            window = self._step(frame, Purpose.STEP, gives_frame=True)
        elif pulls_step:
            self._beat_origin_ns = frame.t_ns
            self._beat = 0
            window = self._step(frame, Purpose.STEP, gives_frame=True)
        else:
            window = self._look_ahead(frame, position.last_frame)
        position.last_frame = frame
        self.skip_to(frame.t_ns)
        yield window

    def _steps_before(self, t_ns: int) -> Iterator[Window]:
        """Give the windows of the steps that no frame after `t_ns` could change."""
        queue = self.position.queue
        is_full = queue.end - queue.start > self.capacity * self._stretch
        # Until half a beat has passed, a frame may still pull the step onto its own time.
        if is_full or t_ns >= self._beat_ns(self._stretch) + _HALF_A_BEAT_NS:
            earliest_frame = queue.cut_at(t_ns + 1)
            yield from self._early_steps(earliest_frame)
            yield from self._beats_before(earliest_frame, slack_ns=_HALF_A_BEAT_NS)

    def _early_steps(self, limit: Cut) -> Iterator[Window]:
        """Step until the events before `limit` fit one window."""
        queue = self.position.queue
        while limit.events_before > (full := queue.start + self.capacity * self._stretch):
            overflow = Cut(queue.time_of(full), full)
            if not self._steps_at_frames and overflow.t_ns >= self._beat_ns(self._stretch):
                yield from self._take_beat(overflow)
            else:
                yield self._step(overflow, Purpose.EARLY_STEP, gives_frame=False)

    def _beats_before(self, limit: Cut, slack_ns: int) -> Iterator[Window]:
        """Take each beat that comes more than `slack_ns` before `limit`."""
        while not self._steps_at_frames and self._beat_ns(self._stretch) + slack_ns < limit.t_ns:
            before_slack = Cut(limit.t_ns - slack_ns - 1, limit.events_before)
            yield from self._take_beat(before_slack)

    def _take_beat(self, limit: Cut) -> Iterator[Window]:
        """Step on the next beat. If it has no events, skip all such beats up to `limit`."""
        queue = self.position.queue
        beat_ns = self._beat_ns(self._stretch)
        count = min(queue.cut_at(beat_ns).events_before, limit.events_before)
        if count > queue.start:
            self._beat += self._stretch
            yield self._step(Cut(beat_ns, count), Purpose.STEP, gives_frame=False)
            return
        next_event_ns = queue.time_of(queue.start) if queue.end > queue.start else limit.t_ns
        quiet_until_ns = max(min(next_event_ns, limit.t_ns), beat_ns)
        self._beat = _BEATS.index_at(quiet_until_ns - self._beat_origin_ns)
        self._stepped_ns = self._beat_ns(0)

    def _step(self, end: Cut, purpose: Purpose, *, gives_frame: bool) -> Window:
        queue = self.position.queue
        shown = max(self.position.last_frame.events_before - queue.start, 0)
        start_ns = min(self._stepped_ns, end.t_ns)
        self._stepped_ns = max(self._stepped_ns, end.t_ns)
        self.skip_to(end.t_ns)
        return Window(queue.take(end), start_ns, end.t_ns, purpose, gives_frame, shown)

    def _look_ahead(self, frame: Cut, last_frame: Cut) -> Window:
        queue = self.position.queue
        shown = max(last_frame.events_before - queue.start, 0)
        start_ns = min(self._stepped_ns, frame.t_ns)
        events = queue.before(frame)
        return Window(
            events, start_ns, frame.t_ns, Purpose.LOOK_AHEAD, gives_frame=True, shown=shown
        )
