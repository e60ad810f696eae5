"""The queue holds the events that the network has not yet stepped on."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from evsnn_core.camera.events import Events


class Cut(NamedTuple):
    """A place between two events. Several events can share a time, so it also has their count."""

    t_ns: int
    events_before: int


class EventQueue:
    """Events are numbered from the start of the stream. This holds `start` up to `end - 1`."""

    def __init__(self) -> None:
        self._parts: deque[Events] = deque()
        self.start = 0
        self.end = 0

    def append(self, events: Events) -> None:
        if len(events):
            self._parts.append(events)
            self.end += len(events)

    def cut_at(self, t_ns: int) -> Cut:
        """Find the cut at this time. Events at exactly `t_ns` come after it."""
        number = self.start
        for part in self._parts:
            if part.t_ns[-1] >= t_ns:
                return Cut(t_ns, number + int(np.searchsorted(part.t_ns, t_ns)))
            number += len(part)
        return Cut(t_ns, number)

    def time_of(self, number: int) -> int:
        index = number - self.start
        for part in self._parts:
            if index < len(part):
                return int(part.t_ns[index])
            index -= len(part)
        raise IndexError(number)

    def before(self, cut: Cut) -> Events:
        """Give the events before the cut. They stay queued as one part, to be cheap next time."""
        events = self.take(cut)
        if len(events):
            self._parts.appendleft(events)
            self.start -= len(events)
        return events

    def take(self, cut: Cut) -> Events:
        """Remove the events before the cut, and give them."""
        taken = []
        while (wanted := cut.events_before - self.start) > 0:
            part = self._parts.popleft()
            if len(part) > wanted:
                self._parts.appendleft(part[wanted:])
                part = part[:wanted]
            taken.append(part)
            self.start += len(part)
        return Events.join(taken)
