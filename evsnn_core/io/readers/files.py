"""The base of readers whose files hold one long list of events, and often no sensor size."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import Events, check_sensor_size
from evsnn_core.camera.packets import Packet, Trigger
from evsnn_core.io.readers.size import Size, find_size
from evsnn_core.io.recording import Choices, ImuSample, Picture, Recording, reading

CHUNK_EVENTS = 1 << 16


class Chunk(NamedTuple):
    events: Events
    triggers: Sequence[Trigger] = ()


class FileRecording(Recording):
    """A subclass gives `_chunks`, and calls `_settle_size` once it can be read."""

    def __init__(self, path: Path, choices: Choices) -> None:
        self._path = path
        self._choices = choices
        self.topic = path.name
        self.packet_count: int | None = None

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        """The events in the file's order. A reader may leave out those before `start_ns`."""
        raise NotImplementedError

    def _frames(self) -> Iterator[Picture]:
        return iter(())

    def _imu(self) -> Iterator[ImuSample]:
        return iter(())

    def packets(self, near_ns: int | None = None) -> Iterator[Packet]:
        with reading(self._path):
            for events, triggers in self._chunks(near_ns):
                yield Packet(events, self.width, self.height, triggers=triggers)

    def frames(self) -> Iterator[Picture]:
        with reading(self._path):
            yield from self._frames()

    def imu(self) -> Iterator[ImuSample]:
        with reading(self._path):
            yield from self._imu()

    def calibration(self) -> Calibration | None:
        return None

    def files(self) -> Iterator[Path]:
        yield self._path

    @functools.cached_property
    def frame_count(self) -> int:  # type: ignore[override]
        return sum(1 for _ in self.frames())

    def _settle_size(self, declared: Size | None = None, source: str = "file") -> None:
        """Take the size that the user gave, or the one `declared` by `source`, or work it out."""
        if self._choices.size:
            size = self._choices.size
            self.size_source = "option"
        elif declared and source == "file":
            size = declared
            self.size_source = source
        else:
            events = (chunk.events for chunk in self._chunks(None))
            hint = (declared, source) if declared else None
            size, self.size_source = find_size(hint, self._frames(), events)
        self.width, self.height = map(int, size)
        check_sensor_size(self.width, self.height)
