"""`Recording`, the interface of every reader, and the checks on a camera's own frames."""

from __future__ import annotations

import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from evsnn_core.arrays import Bytes, Doubles
from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import NS_PER_MS, NS_PER_S, Events
from evsnn_core.camera.packets import Packet, header_offset_ns
from evsnn_core.errors import EvsnnError, RecordingError
from evsnn_core.io.extent import Extent
from evsnn_core.pipeline.event_order import PROBATION_NS

Stored = TypeVar("Stored")
_MOST_BAD_FRAMES_AT_START = 10
_MESSAGES_TO_COMPARE_CLOCKS = 16
_log = logging.getLogger(__name__)


class _PlacedError(RecordingError):
    """It already names its file."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one line that names it."""
    try:
        yield
    except _PlacedError:
        raise
    except EvsnnError as error:
        raise _PlacedError(f"{path}: {error}") from error
    except MemoryError as error:
        raise _PlacedError(f"{path} is damaged, or too large for the memory") from error
    except Exception as error:  # A library can fail in any way.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise _PlacedError(
            f"cannot read {path}; is it whole, and of this kind? ({cause})"
        ) from error


class Choices(NamedTuple):
    """What a user can say about a recording."""

    topic: str | None
    """The event topic, HDF5 group or AEDAT4 stream."""
    size: tuple[int, int] | None
    """Width and height, in place of what the file says."""
    side: str
    """Without a topic: the left or right camera of a pair."""
    columns: str | None
    """The order of a table's columns, such as `x,y,p,t`."""
    time_unit: str | None
    """s, ms, us or ns, for a table."""


class ImuSample(NamedTuple):
    t_ns: int
    frame_id: str
    values: Doubles
    """The 37 of `sensor_msgs/Imu`: orientation, turn rate, acceleration, each with a covariance."""

    @classmethod
    def of(cls, t_ns: int, radians_per_s: ArrayLike, metres_per_s2: ArrayLike) -> ImuSample:
        values = np.zeros(37)
        values[3] = 1  # The quaternion's w.
        values[4] = -1  # The covariance says that there is no orientation.
        values[13:16] = radians_per_s
        values[25:28] = metres_per_s2
        return cls(t_ns, "imu", values)


class Picture(NamedTuple):
    """A frame from the camera's own intensity sensor."""

    t_ns: int
    image: Bytes


def readable_frames(
    path: Path, stored: Iterable[Stored], decode: Callable[[Stored], Picture]
) -> Iterator[Picture]:
    """Leave out, with a warning, each frame that cannot be decoded; unless none can."""
    failures: list[RecordingError] = []
    has_any = False
    for item in stored:
        try:
            with reading(path):
                frame = decode(item)
        except RecordingError as error:
            failures.append(error)
            if not has_any and len(failures) > _MOST_BAD_FRAMES_AT_START:
                raise
        else:
            has_any = True
            yield frame
        while has_any and failures:
            _log.warning("left out a frame: %s", failures.pop(0))
    if failures:
        raise failures[0]


def in_order(frames: Iterable[Picture]) -> Iterator[Picture]:
    """Leave out, with a warning, each frame whose stamp breaks the order of its neighbours."""
    pending: list[Picture] = []
    last_ns = None
    # A frame is judged once two more have come. The two Nones bring out the last frames.
    for frame in itertools.chain(frames, [None, None]):
        if frame:
            pending.append(frame)
        if pending and (len(pending) == 3 or frame is None):
            head = pending.pop(0)
            is_late = last_ns is not None and head.t_ns <= last_ns
            successors_fit = all((last_ns or 0) < one.t_ns < head.t_ns for one in pending)
            is_early = len(pending) == 2 and successors_fit
            if is_late or is_early:
                _log.warning("left out the frame at %.6f s, which is out of order", head.t_ns / 1e9)
            else:
                last_ns = head.t_ns
                yield head


class Recording(Protocol):
    """Streams from disk. Each iterator starts afresh, and several can take turns."""

    width: int
    height: int
    size_source: str
    """Where the sensor's size is from, such as "file", "option" or "events"."""
    topic: str
    packet_count: int | None
    """None if only reading the whole recording would tell."""
    frame_count: int
    is_table: bool = False
    """Whether its columns and time unit can be chosen."""

    def packets(self, near_ns: int | None = None) -> Iterator[Packet]:
        """Given `near_ns`, a file with an index may skip events before it."""

    def frames(self) -> Iterator[Picture]: ...

    def imu(self) -> Iterator[ImuSample]: ...

    def calibration(self) -> Calibration | None: ...

    def files(self) -> Iterator[Path]:
        """The files that it is stored in."""

    def packets_between(self, start_ns: int, end_ns: int) -> Iterator[Packet]:
        """The packets, with only the events from `start_ns` to before `end_ns`."""
        past_end_ns = 0
        reached_ns = max(start_ns, self.first_event_ns())
        for packet in _from_first_reaching(self.packets(start_ns), reached_ns):
            t_ns = packet.events.t_ns
            edges = [one for one in packet.triggers if start_ns <= one.t_ns < end_ns]
            packet = packet._replace(triggers=edges)
            if not len(t_ns):
                if edges:
                    yield packet
                continue
            first_ns = t_ns.min()
            last_ns = t_ns.max()
            if first_ns >= end_ns:
                # A packet from the future is not the end, so the events must stay past it.
                past_end_ns += min(int(last_ns - first_ns), PROBATION_NS // 2) + NS_PER_MS
                if past_end_ns > PROBATION_NS:
                    return
                continue
            past_end_ns = 0
            if first_ns >= start_ns and last_ns < end_ns:
                yield packet
            elif last_ns >= start_ns:
                is_inside = (t_ns >= start_ns) & (t_ns < end_ns)
                yield packet._replace(events=packet.events[is_inside])

    def reference_frames(self) -> Iterator[Picture]:
        """The frames that are fit for training or scoring, stamped in the events' clock."""
        kept = 0
        odd_sizes = []
        lead_ns = None
        for t_ns, image in in_order(self.frames()):
            if image.shape != (self.height, self.width):
                odd_sizes.append(f"{image.shape[1]}x{image.shape[0]}")
                if not kept and len(odd_sizes) > _MOST_BAD_FRAMES_AT_START:
                    break
            else:
                if lead_ns is None:
                    lead_ns = self.lead_over_events_ns(t_ns)
                kept += 1
                yield Picture(t_ns - lead_ns, image)
            while kept and odd_sizes:
                _log.warning("left out a frame of %s near %.6f s", odd_sizes.pop(), t_ns / 1e9)
        if odd_sizes:
            raise RecordingError(
                f"the frames are {odd_sizes[0]} but the event sensor is {self.width}x{self.height}"
            )
        if kept < 2:
            raise RecordingError(
                f"this needs camera frames beside {self.topic}, and there are {kept}"
            )

    def lead_over_events_ns(self, stamp_ns: int) -> int:
        """How far the clock of a frame or an IMU sample with this stamp is ahead of the events'.

        Some drivers count events in the sensor's own time, and stamp all else as the headers.
        """
        first_ns = self.first_event_ns()
        packets = _from_first_reaching(self.packets(), first_ns)
        fresh = (one for one in packets if (one.events.t_ns >= first_ns).any())
        leads_ns = []
        for packet in itertools.islice(fresh, _MESSAGES_TO_COMPARE_CLOCKS):
            start_ns = max(int(packet.events.t_ns[0]), first_ns)
            leads_ns.append(header_offset_ns(start_ns, packet.header_ns))
        leads_ns.sort()
        # Delays only ever add to a lead, but the least of all might be a glitch.
        lead_ns = leads_ns[len(leads_ns) // 4]
        is_nearer = abs(stamp_ns - lead_ns - first_ns) < abs(stamp_ns - first_ns)
        return lead_ns if is_nearer and abs(lead_ns) > NS_PER_S else 0

    def first_event_ns(self) -> int:
        """Where the recording really starts, after any stale buffer."""
        return self._first_event_ns

    @functools.cached_property
    def _first_event_ns(self) -> int:
        extent = Extent()
        for events in self.events():
            extent.add(events)
            if extent.has_settled_start:
                break
        else:
            extent.finish()
        if extent.first_ns is None:
            raise RecordingError(f"there are no events on {self.topic}")
        return extent.first_ns

    def events(self) -> Iterator[Events]:
        return (packet.events for packet in self.packets())


def _from_first_reaching(packets: Iterator[Packet], t_ns: int) -> Iterator[Packet]:
    """Skip to the first event that is no later than `t_ns`. Those before it are a stale buffer."""
    for packet in packets:
        found = np.flatnonzero(packet.events.t_ns <= t_ns)
        if len(found):
            yield packet._replace(events=packet.events[found[0] :])
            yield from packets
        elif packet.triggers:
            yield packet._replace(events=packet.events[:0])
