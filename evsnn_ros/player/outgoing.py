"""Puts all that a replay sends (events, own frames and IMU samples) in the order of its stamps."""

from __future__ import annotations

import heapq
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from evsnn_core.camera.events import MAX_SENSOR_SIDE, NS_PER_S, Events
from evsnn_core.camera.packets import Packet, header_offset_ns, typical_first_ns
from evsnn_core.errors import RecordingError, SettingsError
from evsnn_core.io import Picture, Recording
from evsnn_core.io.excerpt import span_of
from evsnn_core.io.recording import ImuSample, in_order
from evsnn_core.pipeline.event_order import EventOrder, Losses

SLICE_NS = 10_000_000
"""No packet that is sent spans more event time than this."""
_MAX_EVENTS = 16_384
"""128 kB a message, which fits the default shared-memory segment of Fast DDS."""
_MAX_UNJUDGED = 2000
"""The most pieces that are held back until `EventOrder` says whether it believes their times."""
_LAST_STAMP_NS = 2**31 * NS_PER_S - 1
_LEAD_NS = NS_PER_S // 2
"""IMU samples from just before the first event let an estimator use the first image."""
_MAX_IMU_APART_NS = 2 * NS_PER_S
_log = logging.getLogger(__name__)


class Item(NamedTuple):
    t_ns: int
    side: str
    content: Packet | Picture | ImuSample

    def delayed(self, by_ns: int) -> Item:
        content = self.content
        if isinstance(content, Packet):
            times, *rest = content.events.arrays
            content = content._replace(
                events=Events(times + by_ns, *rest),
                header_ns=content.header_ns and content.header_ns + by_ns,
                triggers=[one._replace(t_ns=one.t_ns + by_ns) for one in content.triggers],
            )
        else:
            content = content._replace(t_ns=content.t_ns + by_ns)
        return Item(self.t_ns + by_ns, self.side, content)


def slices(packet: Packet) -> Iterator[Packet]:
    """Cut a packet short, so that images leave evenly however long the recorded messages are."""
    events = packet.events
    first_ns = typical_first_ns(events.t_ns)
    for _, group in itertools.groupby(packet.triggers, lambda one: one.t_ns // NS_PER_S):
        yield packet._replace(events=events[:0], triggers=list(group))
    cuts = (np.flatnonzero(np.diff(events.t_ns // SLICE_NS)) + 1).tolist()
    for start, end in zip([0, *cuts], [*cuts, len(events)], strict=True):
        for first in range(start, end, _MAX_EVENTS):
            part = events[first : min(first + _MAX_EVENTS, end)]
            # Each piece tells the node the same offset between the clocks as the whole would.
            header_ns = packet.header_ns
            if header_offset_ns(first_ns, header_ns):
                header_ns += typical_first_ns(part.t_ns) - first_ns
                header_ns = min(max(header_ns, 1), _LAST_STAMP_NS)
            yield packet._replace(events=part, header_ns=header_ns, triggers=())


def _events(side: str, recording: Recording, span_ns: tuple[int, int] | None) -> Iterator[Item]:
    """Give one camera's packets, each with the time at which it is due.

    Only events that the node will believe move that time on, so a stray one stalls nothing.
    """
    order = EventOrder(MAX_SENSOR_SIDE, MAX_SENSOR_SIDE, Losses())
    packets = recording.packets_between(*span_ns) if span_ns else recording.packets()
    pieces = (piece for packet in packets for piece in slices(packet))
    unjudged: list[Packet] = []
    clock_ns = None
    for piece in itertools.chain(pieces, [None]):  # None stands for the end.
        if piece:
            unjudged.append(piece)
        runs = list(order.push(piece.events) if piece else order.flush())
        if piece and not runs and len(unjudged) < _MAX_UNJUDGED:
            continue
        believed_ns = [range(run.events.t_ns[0], run.events.t_ns[-1] + 1) for run in runs]
        for one in unjudged:
            times_ns = one.events.t_ns
            if len(times_ns) and any(int(times_ns[-1]) in span for span in believed_ns):
                offset_ns = header_offset_ns(typical_first_ns(one.events.t_ns), one.header_ns)
                clock_ns = int(times_ns[-1]) + offset_ns
            yield Item(one.header_ns if clock_ns is None else clock_ns, side, one)
        unjudged.clear()


def _imu_from(samples: Iterator[ImuSample], start_ns: int) -> Iterator[ImuSample]:
    """Skip the samples from well before the start, and warn if none is near it."""
    nearest = None
    for nearest in samples:
        if nearest.t_ns >= start_ns - _LEAD_NS:
            break
    if nearest is None:
        return
    if abs(nearest.t_ns - start_ns) > _MAX_IMU_APART_NS:
        _log.warning(
            "the IMU sample nearest to the start is %.1f s from it; is the IMU in another clock?",
            (nearest.t_ns - start_ns) / NS_PER_S,
        )
    yield nearest
    yield from samples


def _items_from(
    start_ns: int, side: str, contents: Iterator[Picture] | Iterator[ImuSample]
) -> Iterator[Item]:
    """Give the frames or IMU samples from just before the start, until one cannot be read."""
    try:
        for content in contents:
            if content.t_ns >= start_ns - _LEAD_NS:
                yield Item(content.t_ns, side, content)
    except RecordingError as error:
        _log.warning("playing on without some frames or IMU samples: %s", error)


def _by_time(streams: Iterable[Iterator[Item]]) -> Iterator[Item]:
    return iter(heapq.merge(*streams, key=lambda item: item.t_ns))


def outgoing(recordings: Mapping[str, Recording], start_s: float, end_s: float) -> Iterator[Item]:
    """Give all that one lap sends. An `end_s` of 0 is the end. The IMU is the first camera's."""
    main_side, main = next(iter(recordings.items()))
    span_ns = span_of(main, start_s, end_s or None)
    events = _by_time(_events(side, recording, span_ns) for side, recording in recordings.items())
    first = next(events, None)
    if first is None:
        raise SettingsError(f"the recording has no events from {start_s:g} s on")

    imu = _items_from(first.t_ns, main_side, _imu_from(main.imu(), first.t_ns))
    frames = [
        _items_from(first.t_ns, side, in_order(recording.frames()))
        for side, recording in recordings.items()
    ]
    others = _by_time([imu, *frames])
    waiting = next(others, None)
    item = first
    for item in itertools.chain([first], events):
        while waiting and waiting.t_ns <= item.t_ns:
            yield waiting
            waiting = next(others, None)
        yield item
    # The last image is stamped after the last event, and is of no use without the IMU up to then.
    while waiting and waiting.t_ns <= item.t_ns + _LEAD_NS:
        yield waiting
        waiting = next(others, None)
