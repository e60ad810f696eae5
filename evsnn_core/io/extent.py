"""Finds when a recording starts and ends, whatever stale or stray events it has.

Some cameras begin by sending a stale buffer: events that were left over from an earlier run.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from evsnn_core.camera.events import NS_PER_S, Events
from evsnn_core.pipeline.event_order import PROBATION_NS, EventOrder, Losses, Run

_ANY_SIDE = 1 << 16
_BREAK_NS = NS_PER_S


@dataclass
class _Stretch:
    """Believed events with no jump and no long silence among them."""

    first_ns: int
    last_ns: int
    count: int = 0


class Extent:
    """A stale buffer is a brief stretch at the start, which a larger stretch follows."""

    def __init__(self) -> None:
        self._losses = Losses()
        self._order = EventOrder(_ANY_SIDE, _ANY_SIDE, self._losses)
        self._first: _Stretch | None = None
        self._latest: _Stretch | None = None
        self._believed = 0
        self._stale = 0
        self.has_settled_start = False
        self.duration_ns = 0
        """It counts silences, but not jumps of the clock."""
        self.jumps = 0

    @property
    def first_ns(self) -> int | None:
        return self._first.first_ns if self._first else None

    @property
    def last_ns(self) -> int | None:
        return self._latest.last_ns if self._latest else None

    @property
    def strays(self) -> int:
        return self._stale + self._losses.out_of_time

    def add(self, events: Events) -> None:
        self._follow(self._order.push(events))

    def finish(self) -> None:
        self._follow(self._order.flush())

    def _follow(self, runs: Iterable[Run]) -> None:
        for events, starts_epoch in runs:
            first_ns = int(events.t_ns[0])
            last_ns = int(events.t_ns[-1])
            latest = self._latest
            self.jumps += starts_epoch
            since_ns = first_ns if starts_epoch or not latest else latest.last_ns
            self.duration_ns += last_ns - since_ns
            if not latest or starts_epoch or first_ns - latest.last_ns > _BREAK_NS:
                latest = _Stretch(first_ns, last_ns)
                self._latest = latest
            latest.last_ns = last_ns
            latest.count += len(events)
            self._believed += len(events)
            if not self.has_settled_start:
                self._judge_start(latest)

    def _judge_start(self, latest: _Stretch) -> None:
        span_ns = latest.last_ns - latest.first_ns
        if not self._first or latest.count > self._first.count:
            self._first = latest
            self._stale = self._believed - latest.count
            self.duration_ns = span_ns
            self.jumps = 0
        self.has_settled_start = self._first is latest and span_ns >= PROBATION_NS
