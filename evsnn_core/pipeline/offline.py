"""Runs a recording's packets through a `Reconstructor`."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterable, Iterator
from operator import attrgetter

from evsnn_core.camera.packets import Packet
from evsnn_core.pipeline.event_order import Losses
from evsnn_core.pipeline.reconstructor import Frame, Reconstructor
from evsnn_core.pipeline.sensor_size import validate_packets

_log = logging.getLogger(__name__)


def reconstruct(reconstructor: Reconstructor, packets: Iterable[Packet]) -> Iterator[Frame]:
    """Give every frame of a recording, and then warn of what was lost."""
    yield from _feed_packets(reconstructor, packets)
    yield from reconstructor.flush()
    report_losses(reconstructor.losses)


def _feed_packets(reconstructor: Reconstructor, packets: Iterable[Packet]) -> Iterator[Frame]:
    for (width, height), same_size in itertools.groupby(packets, attrgetter("width", "height")):
        for packet in validate_packets(same_size, width, height):
            yield from reconstructor.feed(packet)


def report_losses(losses: Losses) -> None:
    """Log a warning for each kind of loss that occurred."""
    counts = {
        "events outside the sensor were dropped": losses.outside_sensor,
        "events with stray times were dropped": losses.out_of_time,
        "events just before a jump in time or size were dropped": losses.before_jumps,
        "frames were not of the event sensor's size, and were not fused": losses.unusable_frames,
        "jumps in time or size each reset the network": losses.restarts,
    }
    for what, count in counts.items():
        if count:
            _log.warning("%d %s", count, what)
