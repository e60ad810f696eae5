"""Drivers with troubles on a fake clock, and the loop that plays them through live streams."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evsnn_core import Events
from evsnn_core.camera.packets import Packet
from evsnn_core.pipeline.silence import HostTime
from support import EPOCH_NS, MS

SIDE = 16
TICK_NS = 10 * MS


class Image(NamedTuple):
    at_ns: int
    """When it was published, in true time from the start."""
    stamp_ns: int
    truth_ns: int
    """The host's time when the camera saw what it shows."""
    frame: object


@dataclass
class Driver:
    """Sends packets of noise. Set its fields between calls of `Robot.run`."""

    has_wall_time: bool = False
    sensor_ns: int = 5000 * MS
    drift: float = 0.0
    jitter_ns: int = MS
    stamps_late: bool = True
    """Whether a packet's header is from when it is sent, and not from when it was ready."""
    is_running: bool = True
    is_stalled: bool = False
    is_losing: bool = False
    ticks_a_packet: int = 1
    events_a_packet: int = 20
    glitches_ns: list = field(default_factory=list)
    """Added to the event times of the next packets."""
    drain: int = 10**6
    """Packets that it can send in one tick."""
    backlog: list = field(default_factory=list)
    ticks: int = 0

    def __post_init__(self):
        if self.has_wall_time:
            self.sensor_ns = EPOCH_NS

    def tick(self, rng, host_ns):
        """The packets that it sends at the end of a tick, which is `host_ns`."""
        self.sensor_ns += round(TICK_NS * (1 + self.drift))
        self.ticks += 1
        span_ns = TICK_NS * self.ticks_a_packet
        if self.is_running and not self.is_losing and self.ticks % self.ticks_a_packet == 0:
            count = self.events_a_packet
            t_ns = self.sensor_ns - span_ns + np.arange(count) * span_ns // max(count, 1)
            t_ns += self.glitches_ns.pop() if self.glitches_ns else 0
            x, y = rng.integers(SIDE, size=(2, count), dtype=np.uint16)
            events = Events(t_ns, x, y, np.where(rng.random(count) < 0.5, np.int8(1), np.int8(-1)))
            self.backlog.append(Packet(events, SIDE, SIDE, host_ns - span_ns))
        if self.is_stalled:
            return []
        sent = self.backlog[: self.drain]
        self.backlog = self.backlog[self.drain :]
        delays_ns = rng.exponential(self.jitter_ns, len(sent)).astype(int).tolist()
        return [
            packet._replace(
                header_ns=(host_ns - span_ns if self.stamps_late else packet.header_ns) + delay_ns
            )
            for packet, delay_ns in zip(sent, delays_ns, strict=True)
        ]


class Robot:
    def __init__(self, streams, drivers, seed=0):
        self.streams = streams
        self.drivers = drivers
        self.rng = np.random.default_rng(seed)
        self.true_ns = 0
        self.host_ns = EPOCH_NS
        self.images = [[] for _ in streams]

    @property
    def now(self):
        return HostTime(self.host_ns, self.true_ns)

    def run(self, seconds):
        """Gives each camera's images of this time."""
        counts = list(map(len, self.images))
        for _ in range(round(seconds * 10**9 / TICK_NS)):
            self.true_ns += TICK_NS
            self.host_ns += TICK_NS
            for side in self.rng.permutation(len(self.streams)):
                self._serve(self.streams[side], self.drivers[side], self.images[side])
        return [images[count:] for images, count in zip(self.images, counts, strict=True)]

    def _serve(self, stream, driver, images):
        stamped = []
        for packet in driver.tick(self.rng, self.host_ns):
            stamped += stream.push(packet, self.now)
        stamped += stream.tick(self.now, has_driver=driver.is_running)
        for stamp_ns, frame in stamped:
            age_ns = round((driver.sensor_ns - frame.t_ns) / (1 + driver.drift))
            truth_ns = frame.t_ns if driver.has_wall_time else self.host_ns - age_ns
            images.append(Image(self.true_ns, stamp_ns, truth_ns, frame))
