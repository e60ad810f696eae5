"""Estimates how far the clock of a camera's message headers is ahead of event time.

A header is the host's time when the message's first event arrived, so header less event time is the
true offset plus a delay. The least of the last few seconds is the best estimate. Headers that
depart from it prove nothing by themselves: after a stall they are all late, but less and less so.
Only when they stay at a new level has one of the clocks been set.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from evsnn_core.camera.events import NS_PER_MS, NS_PER_S

JITTER_NS = 20 * NS_PER_MS
"""A header within this of the estimate agrees with it."""

_MEMORY_NS = 4 * NS_PER_S
_DOUBTFUL_LATENESS_NS = 5 * JITTER_NS
_LEVEL_FOR_NS = NS_PER_S // 2
"""Late headers must stay at one level for this long before they are believed."""
_EARLY_HEADERS_TO_BELIEVE = 3


class Sighting(NamedTuple):
    """What one message shows: the time of its first event, and its header minus that time."""

    t_ns: int
    offset_ns: int

    @property
    def header_ns(self) -> int:
        return self.t_ns + self.offset_ns


class ClockOffset:
    """The estimate for one camera, which each message's sighting may change."""

    def __init__(self, first: Sighting) -> None:
        self._lows = deque([first])
        """Each of these sightings has a lower offset than all that came after it."""
        self._early: list[Sighting] = []
        self._late: deque[Sighting] = deque()
        self.is_in_doubt = False
        """After a gap in the events, headers have been late. The sensor may have lost time."""

    @property
    def offset_ns(self) -> int:
        return self._lows[0].offset_ns

    def observe(self, sighting: Sighting, *, follows_gap: bool) -> None:
        """Learn from a message. `follows_gap` says that no events came for a while before it."""
        lateness_ns = sighting.offset_ns - self.offset_ns
        if lateness_ns > JITTER_NS:
            self._early.clear()
            self._late.append(sighting)
            self.is_in_doubt |= follows_gap and lateness_ns > _DOUBTFUL_LATENESS_NS
            if self._late_ones_are_level():
                self._lows.clear()
                self._accept(*self._late)
        elif lateness_ns < -JITTER_NS:
            self._late.clear()
            self._early.append(sighting)
            # No delay explains an early header. After a gap, the sensor's time must have leapt.
            if follows_gap or len(self._early) == _EARLY_HEADERS_TO_BELIEVE:
                self._accept(sighting)
        else:
            self._accept(sighting)

    def _accept(self, *sightings: Sighting) -> None:
        lows = self._lows
        for sighting in sightings:
            while lows and lows[-1].offset_ns >= sighting.offset_ns:
                lows.pop()
            lows.append(sighting)
        while lows[0].t_ns < lows[-1].t_ns - _MEMORY_NS:
            lows.popleft()
        self._early.clear()
        self._late.clear()
        self.is_in_doubt = False

    def _late_ones_are_level(self) -> bool:
        """Tell whether both clocks have run on for a while, and the delay is not shrinking."""
        late = self._late

        def has_run_since(sighting: Sighting) -> bool:
            events_ns = late[-1].t_ns - sighting.t_ns
            headers_ns = late[-1].header_ns - sighting.header_ns
            return max(events_ns, headers_ns) >= _LEVEL_FOR_NS

        while len(late) > 2 and has_run_since(late[1]):
            late.popleft()
        if not has_run_since(late[0]) or late[-1].t_ns - late[0].t_ns < _LEVEL_FOR_NS // 2:
            return False
        offsets_ns = [one.offset_ns for one in late]
        half = len(offsets_ns) // 2
        earlier_low_ns = min(offsets_ns[:half])
        later_low_ns = min(offsets_ns[half:])
        return abs(earlier_low_ns - later_low_ns) <= JITTER_NS // 2
