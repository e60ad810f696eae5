"""A packet is what one message of a camera's driver holds: events, triggers and a header."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from evsnn_core.arrays import Integers
from evsnn_core.camera.events import Events

_EVENTS_TO_DATE_A_PACKET = 5
_WALL_TIME_FROM_NS = 10**18
"""September 2001. No sensor has been switched on for that long."""


class Trigger(NamedTuple):
    """An edge on the camera's trigger input, in the events' clock."""

    t_ns: int
    is_rising: bool


class Packet(NamedTuple):
    """The events of one message."""

    events: Events
    width: int
    height: int
    header_ns: int = 0
    """The stamp in the message's header, or 0 if it has none."""
    frame_id: str = ""
    sequence: int | None = None
    """The driver's message count, where the message type has one."""
    triggers: Sequence[Trigger] = ()


def typical_first_ns(times_ns: Integers) -> int:
    """Give the median of the first few times, so that one stray does not count. It is 0 if none."""
    first_ns = sorted(times_ns[:_EVENTS_TO_DATE_A_PACKET].tolist())
    return int(first_ns[(len(first_ns) - 1) // 2]) if first_ns else 0


def is_wall_time(t_ns: int) -> bool:
    """Tell whether a time counts from 1970, and not from when the sensor was switched on."""
    return t_ns >= _WALL_TIME_FROM_NS


def header_offset_ns(t_ns: int, header_ns: int) -> int:
    """Give what must be added to an event's time to bring it into its header's clock."""
    if is_wall_time(t_ns) or not header_ns:
        return 0
    return header_ns - t_ns
