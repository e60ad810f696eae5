"""Estimates how far event time has got during a silence, when no events come to say so."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from evsnn_core.camera.events import NS_PER_MS, NS_PER_S

_PACKETS_TO_WAIT = 3
_MIN_WAIT_NS = 150 * NS_PER_MS
_MAX_WAIT_NS = NS_PER_S // 2
_MAX_DELAY_NS = 250 * NS_PER_MS


class HostTime(NamedTuple):
    """One instant by the two clocks of the computer that runs the node."""

    clock_ns: int
    """The clock that a live camera's headers are in. It can be set, forward or back."""
    steady_ns: int
    """A clock that is never set. Its start has no meaning."""
    is_simulated: bool = False
    """Whether `clock_ns` is that of a replay or a simulator, which can also pause."""

    def passed_since(self, earlier: HostTime) -> int:
        """Give the time that has passed for the camera, which pauses with a simulated clock."""
        if self.is_simulated:
            return self.clock_ns - earlier.clock_ns
        return self.steady_ns - earlier.steady_ns


@dataclass
class Silence:
    """The silence since the last believed event. The next believed event replaces it."""

    last_event_ns: int
    began: HostTime
    header_ns: int
    """The header of the last event's message."""
    keeps_hosts_time: bool
    """Whether the host's clock measures the silence. A quiet replay may only be paused."""
    wait_ns: int
    """Events are not late before this has passed."""
    guessed_ns: int
    """The event time up to which frames have been guessed, or given up."""
    told_ns: int = 0
    """How long it has lasted by the headers of empty packets."""

    def length_ns(self, now: HostTime) -> int:
        return now.passed_since(self.began) if self.keeps_hosts_time else self.told_ns

    def due_ns(self, now: HostTime) -> int:
        """Give the event time up to which any events should have come by now."""
        return self.last_event_ns + self.length_ns(now) - self.wait_ns

    def plausible_ends_ns(self, now: HostTime) -> range:
        """Give the times at which events could resume with no jump, allowing for delays."""
        length_ns = max(self.length_ns(now), 0)
        latest_ns = self.last_event_ns + length_ns + min(length_ns, _MAX_DELAY_NS)
        return range(self.last_event_ns, latest_ns)


def wait_after(packet_ns: int) -> int:
    """Give how long to wait for events after a packet of this length."""
    wait_ns = _PACKETS_TO_WAIT * packet_ns
    if wait_ns >= _MAX_WAIT_NS:
        return _MIN_WAIT_NS  # So long a packet was itself a silence.
    return max(wait_ns, _MIN_WAIT_NS)
