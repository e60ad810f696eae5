"""Event order drops stray events, so that the rest lie inside the sensor and never go back.

Events whose times jump away from the stream's are suspects, and wait. If the stream goes on where
it was, they were a glitch and are dropped. If it stays with them, time really jumped: forward over
a silence, or into a new epoch, as when a bag loops or a driver restarts. Each decision rests on the
order of events alone, so it does not matter how they are cut into packets.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evsnn_core.camera.events import MAX_TIME_NS, NS_PER_MS, NS_PER_S, Events
from evsnn_core.jit import helper, kernel

MAX_SILENCE_NS = 60 * NS_PER_S
MAX_STEP_BACK_NS = 100 * NS_PER_MS
"""An event that is late by less than this is kept, and takes the time of the one before it."""
PROBATION_NS = 250 * NS_PER_MS
"""The stream must stay with a large jump for this long, which is longer than any packet."""
NEVER_NS = -MAX_TIME_NS - 2 * MAX_SILENCE_NS

_MAX_STEP_FORWARD_NS = 20 * NS_PER_MS
_AGREEING_EVENTS = 16
"""No jump is believed on the evidence of fewer events."""
_PROBATION_SHARE_OF_JUMP = 0.8
"""A short recording that loops must be believed before it gets back to its old end."""
_MAX_WAITING_EVENTS = 10_000_000
_MAX_STRETCHES = 32
_BLOCK = 512
"""So many events are checked at once. Only a block with a fault is then taken one by one."""
_log = logging.getLogger(__name__)


@dataclass
class Losses:
    """Counts what a stream has lost, so that the user can be told."""

    outside_sensor: int = 0
    out_of_time: int = 0
    restarts: int = 0
    unusable_frames: int = 0
    before_jumps: int = 0
    """Events that were waiting for their frame when the time or the size jumped."""

    def note_resize(self, width: int, height: int) -> None:
        _log.warning("the sensor size changed to %dx%d; starting afresh", width, height)
        self.restarts += 1


class Run(NamedTuple):
    """Events that are believed. If they start an epoch, time has jumped and all starts afresh."""

    events: Events
    starts_epoch: bool


@dataclass
class _Stretch:
    """A series of suspect events with no jump among them."""

    first_ns: int
    last_ns: int
    follows_another: bool
    """It comes a silence after the stretch before it, or after the believed events."""
    parts: list[Events] = field(default_factory=list)
    count: int = 0


@helper
def _is_plain(given: Any, start: int, end: int, clock_ns: int, above_ns: int, size: Any) -> bool:
    """Tell whether all these events lie inside the sensor and follow the clock with no jump."""
    t_ns, x, y, _ = given
    width, height = size
    last_ns = t_ns[end - 1]
    if t_ns[start] < clock_ns or last_ns > clock_ns + _MAX_STEP_FORWARD_NS or last_ns >= above_ns:
        return False
    faults = x[start] >= width or y[start] >= height
    for index in range(np.uint64(start + 1), np.uint64(end)):
        falls = t_ns[index] < t_ns[index - np.uint64(1)]
        faults |= falls | (x[index] >= np.uint16(width)) | (y[index] >= np.uint16(height))
    return not faults


@helper
def _copy(source: Any, start: int, end: int, target: Any, count: int) -> None:
    for offset in range(np.uint64(end - start)):
        target[np.uint64(count) + offset] = source[np.uint64(start) + offset]


@kernel
def _copy_in_step(
    given: Any, start: int, kept: Any, count: int, clocks_ns: Any, size: Any
) -> tuple[Any, int, int]:
    """Copy events up to the first that jumps. Give its index, the new count and the new clock.

    `given` and `kept` are the arrays of t, x, y and polarity. The middle one of `clocks_ns` is the
    time that the events go on from. The other two are the nearest ends of other stretches, below
    and above it. An event that belongs to one of those counts as a jump.
    """
    t_ns, x, y, polarity = given
    kept_t_ns, kept_x, kept_y, kept_polarity = kept
    below_ns, clock_ns, above_ns = clocks_ns
    width, height = size
    for first in range(start, len(t_ns), _BLOCK):
        end = min(first + _BLOCK, len(t_ns))
        if _is_plain(given, first, end, clock_ns, above_ns, size):
            _copy(t_ns, first, end, kept_t_ns, count)
            _copy(x, first, end, kept_x, count)
            _copy(y, first, end, kept_y, count)
            _copy(polarity, first, end, kept_polarity, count)
            count += end - first
            clock_ns = t_ns[end - 1]
            continue
        for index in range(first, end):
            if x[index] >= width or y[index] >= height:
                continue
            now_ns = t_ns[index]
            if now_ns >= clock_ns:
                if now_ns > clock_ns + _MAX_STEP_FORWARD_NS or now_ns >= above_ns:
                    return index, count, clock_ns
                clock_ns = now_ns
            elif now_ns < clock_ns - MAX_STEP_BACK_NS or now_ns - below_ns < clock_ns - now_ns:
                return index, count, clock_ns
            kept_t_ns[count] = clock_ns
            kept_x[count] = x[index]
            kept_y[count] = y[index]
            kept_polarity[count] = polarity[index]
            count += 1
    return len(t_ns), count, clock_ns


class EventOrder:
    """Sorts one camera's events into those that are believed, suspect or dropped."""

    def __init__(self, width: int, height: int, losses: Losses) -> None:
        self._size = width, height
        self._losses = losses
        self._suspects: list[_Stretch] = []
        self.reached_ns = NEVER_NS
        """The time of the last believed event."""
        self.expected_ns = range(0)
        """A silence that ends within these times is believed at once."""
        self.doubts_start = False
        """Whether the first events must last as long as those after a jump."""

    def push(self, events: Events) -> Iterator[Run]:
        """Give the runs that can now be believed. They are copies, so `events` may be reused."""
        given = tuple(np.require(array, requirements=["C", "W"]) for array in events.arrays)
        kept = Events.allocate(len(events))
        start = 0
        count = 0
        while start < len(events):
            before = count
            stop, count, clock_ns = _copy_in_step(
                given, start, kept.arrays, count, self._clocks_ns(), self._size
            )
            copied = count - before
            self._losses.outside_sensor += stop - start - copied
            if copied:
                yield from self._extend(kept[before:count], clock_ns)
            start = stop
            if stop == len(events):
                return
            jump_to_ns = int(events.t_ns[stop])
            if abs(jump_to_ns) > MAX_TIME_NS:
                self._losses.out_of_time += 1
                start += 1
            else:
                self._jump(jump_to_ns)

    def advance_to(self, t_ns: int) -> Iterator[Run]:
        """Believe the silences that end before `t_ns`."""
        while self._suspects and self._suspects[0].first_ns < t_ns and not self._starts_epoch(0):
            yield self._believe(0)

    def flush(self) -> Iterator[Run]:
        """Nothing more can speak against a jump, so believe all but a few stray events."""
        first = self._start_of_chain()
        if sum(one.count for one in self._suspects[first:]) >= _AGREEING_EVENTS:
            yield self._believe(first)
        yield from self.advance_to(MAX_TIME_NS)
        self.drop_suspects()

    def drop_suspects(self, which: slice = slice(None)) -> None:
        self._losses.out_of_time += sum(one.count for one in self._suspects[which])
        del self._suspects[which]

    def _ends_ns(self) -> list[int]:
        """Give the last time of the believed events, and then that of each stretch."""
        return [self.reached_ns, *(one.last_ns for one in self._suspects)]

    def _clocks_ns(self) -> tuple[int, int, int]:
        """Give the end of the latest stretch, between the nearest other ends below and above."""
        *rivals_ns, own_ns = self._ends_ns()
        out_of_reach_ns = own_ns - 2 * MAX_STEP_BACK_NS
        below_ns = max([out_of_reach_ns, *(one for one in rivals_ns if one < own_ns)])
        above_ns = min([MAX_TIME_NS + 1, *(one for one in rivals_ns if one > own_ns)])
        return below_ns, own_ns, above_ns

    def _jump(self, t_ns: int) -> None:
        """Go on from whichever stretch ends nearest, and drop those that came after it."""
        ends_ns = self._ends_ns()
        within_reach = [
            index
            for index, end_ns in enumerate(ends_ns)
            if -MAX_STEP_BACK_NS <= t_ns - end_ns <= MAX_SILENCE_NS
        ]
        if within_reach:
            nearest = min(reversed(within_reach), key=lambda index: abs(t_ns - ends_ns[index]))
            self.drop_suspects(slice(nearest, None))
            if t_ns - ends_ns[nearest] <= _MAX_STEP_FORWARD_NS:
                return
        if len(self._suspects) == _MAX_STRETCHES:
            # Make room by dropping those before the latest chain, or else the chain itself.
            self.drop_suspects(slice(self._start_of_chain() or None))
        is_expected = t_ns in self.expected_ns and t_ns > self.reached_ns
        follows_another = bool(within_reach) or (is_expected and not self._suspects)
        self._suspects.append(_Stretch(t_ns, t_ns, follows_another))

    def _extend(self, events: Events, last_ns: int) -> Iterator[Run]:
        """Add events to the latest stretch, or believe them if nothing is in doubt."""
        if not self._suspects:
            self.reached_ns = last_ns
            yield Run(events, starts_epoch=False)
            return
        latest = self._suspects[-1]
        latest.parts.append(events)
        latest.count += len(events)
        latest.last_ns = last_ns
        while self._suspects and self._is_proven(first := self._start_of_chain()):
            yield self._believe(first)

    def _start_of_chain(self) -> int:
        """Find the first of the stretches that lead to the latest with only silences between."""
        loose = (index for index, one in enumerate(self._suspects) if not one.follows_another)
        return max(loose, default=0)

    def _is_proven(self, first: int) -> bool:
        """Tell whether the stream has stayed long enough with the stretches from `first` on."""
        chain = self._suspects[first:]
        if chain[0].follows_another and chain[0].first_ns in self.expected_ns:
            return True
        count = sum(one.count for one in chain)
        if count < _AGREEING_EVENTS:
            return False
        jump_ns = abs(chain[0].first_ns - self.reached_ns)
        is_plain_start = self.reached_ns == NEVER_NS and not self.doubts_start
        if is_plain_start or jump_ns <= MAX_STEP_BACK_NS:
            return True
        stayed_ns = sum(one.last_ns - one.first_ns + _MAX_STEP_FORWARD_NS for one in chain)
        probation_ns = min(PROBATION_NS, _PROBATION_SHARE_OF_JUMP * jump_ns)
        return stayed_ns >= probation_ns or count > _MAX_WAITING_EVENTS

    def _starts_epoch(self, index: int) -> bool:
        return self.reached_ns != NEVER_NS and not self._suspects[index].follows_another

    def _believe(self, index: int) -> Run:
        """Give this stretch as a run, and drop the suspects that came before it."""
        starts_epoch = self._starts_epoch(index)
        self.drop_suspects(slice(index))
        stretch = self._suspects.pop(0)
        self.reached_ns = stretch.last_ns
        self._losses.restarts += starts_epoch
        return Run(Events.join(stretch.parts), starts_epoch)
