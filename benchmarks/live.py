"""The real node over DDS: its latency, stereo, overload and memory. Needs ROS; see `make demo`."""

from __future__ import annotations

import bisect
import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
from listener import Listener, listening, wait_until
from sensor_msgs.msg import Image
from tiling import tiled_windows

from evsnn_core import Events, Reconstructor, Settings
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.camera.packets import Packet
from evsnn_core.io.messages.topics import PACKET_TYPE
from evsnn_core.io.messages.wire import decode_stamp, encode_cdr_packet
from evsnn_core.settings import DEFAULT_MODEL
from evsnn_core.simulate.rig import START_NS
from evsnn_ros.messages import message_class
from evsnn_ros.process import started

_EVENTS_PER_S = 2_000_000
MESSAGES_PER_S = 100
_recording = click.argument("recording", type=click.Path(exists=True, path_type=Path))


def endless_packets(
    path: Path, width: int, height: int, events_per_s: int = _EVENTS_PER_S
) -> Iterator[Packet]:
    """The recording's motion, forth and back, retimed to a steady event rate."""
    forth = Events.join(list(itertools.islice(tiled_windows(path, 5.5, width, height), 120)))
    back = Events(forth.t_ns, forth.x, forth.y, -forth.polarity)[::-1]
    events = Events.join([forth, back])
    count = events_per_s // MESSAGES_PER_S
    offsets_ns = np.arange(count) * NS_PER_S // events_per_s
    for number, first in enumerate(itertools.cycle(range(0, len(events) - count, count))):
        start_ns = START_NS + number * NS_PER_S // MESSAGES_PER_S
        part = Events(start_ns + offsets_ns, *events[first : first + count].arrays[1:])
        yield Packet(part, width, height, start_ns, sequence=number)


class Session:
    """Plays the camera, and notes when each message left and each image came."""

    def __init__(
        self, listener: Listener, prefixes: Sequence[str], packets: Iterator[Packet]
    ) -> None:
        self._packets = packets
        kind = message_class(PACKET_TYPE)
        self.sources = [listener.create_publisher(kind, f"{one}/events", 1000) for one in prefixes]
        self._last_events_ns: list[int] = []
        self._sent_s: list[float] = []
        self._images: list[tuple[int, float]] = []
        for prefix in prefixes:
            listener.create_subscription(Image, f"{prefix}/image_raw", self._note, 1000, raw=True)

    def play(self, label: str, seconds: float, speed: float = 1) -> None:
        packets = itertools.chain([next(self._packets)], self._packets)
        self._images.clear()
        start_s = time.monotonic()
        sent = 0
        while time.monotonic() < start_s + seconds:
            packet = next(packets)
            data = encode_cdr_packet(packet)
            time.sleep(max(start_s + sent / MESSAGES_PER_S / speed - time.monotonic(), 0))
            self._last_events_ns.append(int(packet.events.t_ns[-1]))
            self._sent_s.append(time.monotonic())
            for source in self.sources:
                source.publish(data)
            sent += 1
        lags_ms = [
            1000 * (came_s - self._sent_s[bisect.bisect_left(self._last_events_ns, stamp_ns)])
            for stamp_ns, came_s in list(self._images)
        ]
        figures = "median {:.1f} ms, 99% {:.1f}, worst {:.1f}".format(
            *np.percentile(lags_ms, [50, 99, 100])
        )
        images_hz = len(lags_ms) / seconds / len(self.sources)
        played = sent / MESSAGES_PER_S / seconds
        click.echo(f"{label}: played at {played:.2f}x; {images_hz:.1f} images a second; {figures}")

    def _note(self, data: bytes) -> None:
        self._images.append((decode_stamp(data), time.monotonic()))


@contextmanager
def session(
    packets: Iterator[Packet], *, stereo: bool = False, **parameters: object
) -> Iterator[Session]:
    prefixes = ["/evsnn/left", "/evsnn/right"] if stereo else ["/evsnn"]
    with (
        listening() as listener,
        started("evsnn_ros.node.stereo" if stereo else "evsnn_ros.node", **parameters),
    ):
        made = Session(listener, prefixes, packets)
        wait_until(lambda: all(source.get_subscription_count() for source in made.sources))
        listener.next_report()
        yield made
        for report in listener.next_report():
            click.echo(
                ", ".join(
                    f"{key} {report[key]}"
                    for key in ("binning", "merged_windows", "dropped_messages", "lost_messages")
                )
            )


@click.group()
def main() -> None:
    """Lag runs from the message that closes a window to the arrival of its image."""


@main.command()
@_recording
@click.option("--size", type=(int, int), default=(346, 260))
@click.option("--stereo", is_flag=True)
@click.option("--seconds", default=60.0)
@click.option("--rate", default=30.0, help="Frames a second to ask for.")
@click.option("--events", default=_EVENTS_PER_S, help="Events a second for each camera.")
@click.option("--binning", default=0, help="With 0, the node chooses.")
def latency(
    recording: Path,
    size: tuple[int, int],
    stereo: bool,
    seconds: float,
    rate: float,
    events: int,
    binning: int,
) -> None:
    """A steady stream of events, with the node's other parameters at their defaults."""
    packets = endless_packets(recording, *size, events)
    with session(packets, stereo=stereo, rate_hz=rate, binning=binning) as running:
        running.play("latency", seconds)


@main.command()
@_recording
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--size", type=(int, int), default=(640, 480))
def overload(recording: Path, model: str, size: tuple[int, int]) -> None:
    """Ten times the speed at which a `Reconstructor` runs alone, then half of that speed."""
    alone = Reconstructor(*size, model, Settings())
    packets = endless_packets(recording, *size)
    second = list(itertools.islice(packets, 2 * MESSAGES_PER_S))
    start_s = time.monotonic()
    for packet in second:
        alone.push(packet.events)
    limit = 2 / (time.monotonic() - start_s)
    click.echo(f"alone it runs at {limit:.2f}x")
    with session(packets, model=model, binning=1) as running:
        running.play("overloaded", 20, 10 * limit)
        running.play("recovering", 8, limit / 2)
        running.play("recovered", 10, limit / 2)


@main.command()
@_recording
@click.option("--minutes", default=20)
def memory(recording: Path, minutes: int) -> None:
    """Resident megabytes of the node and the player during a looped replay."""
    with (
        listening() as listener,
        started("evsnn_ros.node", max_lag_s=0) as node,
        started("evsnn_ros.player", bag=str(recording), loop=True) as player,
    ):
        for minute in range(1, minutes + 1):
            time.sleep(60)
            pages = (
                Path(f"/proc/{one.pid}/statm").read_text().split()[1] for one in (node, player)
            )
            sizes = ", ".join(f"{int(count) * 4096 / 1e6:.1f}" for count in pages)
            click.echo(f"minute {minute}: {sizes}; {listener.next_report()[0]['frames']} frames")


if __name__ == "__main__":
    main()
