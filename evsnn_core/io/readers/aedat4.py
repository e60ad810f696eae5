"""Reads iniVation's AEDAT4 files: a header that lists the streams, then their packets in turn.

The libraries for it refuse a file that was never closed or has an unknown stream, or crash on a
damaged one.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

import lz4.frame
import numpy as np
import zstandard

from evsnn_core.camera.columns import to_signs
from evsnn_core.camera.events import Events
from evsnn_core.camera.packets import Trigger
from evsnn_core.camera.time_units import to_ns
from evsnn_core.errors import RecordingError
from evsnn_core.io.images import gray_array
from evsnn_core.io.messages.topics import choose_topic
from evsnn_core.io.readers.files import Chunk, FileRecording
from evsnn_core.io.readers.flatbuffer import FlatTable
from evsnn_core.io.readers.records import warn_of_cut
from evsnn_core.io.recording import Choices, ImuSample, Picture, readable_frames

_MAGIC = b"#!AER-DAT4.0\r\n"
_PACKET_HEAD = struct.Struct("<ii")
_EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("on", "u1")], align=True)
_CHUNK_BYTES = _EVENT.itemsize << 15
_MAX_PACKET_BYTES = 1 << 28
_STANDARD_GRAVITY = 9.80665
_IS_RISING = {1: True, 2: False, 3: True}
"""By a trigger's source: the edges and pulses of the external input."""
_SAMPLE_TYPES = {0: "u1", 2: "<u2", 5: "<f4"}
"""By the low bits of a frame's format, which is OpenCV's. The others count its channels."""


def _decompressor(compression: int) -> Callable[[bytes], bytes]:
    if compression in (1, 2):
        return lz4.frame.decompress  # type: ignore[no-any-return]
    if compression in (3, 4):
        context = zstandard.ZstdDecompressor()
        return lambda data: context.decompress(data, _MAX_PACKET_BYTES)
    if compression:
        raise RecordingError(f"its compression {compression} is unknown")
    return bytes


def _attribute(stream: ElementTree.Element, key: str) -> str:
    return (stream.findtext(f".//attr[@key='{key}']") or "").strip()


def _parse_integer(name: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise RecordingError(f"{name} must be an integer, not {text!r}") from None


def _events(parts: list[memoryview]) -> Events:
    rows = np.frombuffer(b"".join(parts), _EVENT)
    signs = to_signs(rows["on"] != 0)
    return Events(to_ns(rows["t"], "us"), rows["x"].copy(), rows["y"].copy(), signs)


def _picture(frame: FlatTable) -> Picture:
    """The frame, stamped at the middle of its exposure."""
    begin_us = frame.number(3, "<q")
    end_us = frame.number(4, "<q")
    # Older files give both ends of the exposure, and newer ones its start and length.
    if not 0 < begin_us <= end_us:
        begin_us = frame.number(0, "<q")
        end_us = begin_us + frame.number(11, "<q")
    t_ns = 1000 * (begin_us + end_us) // 2
    further_channels, sample_type = divmod(frame.number(5, "B"), 8)
    width = frame.number(6, "<H")
    height = frame.number(7, "<H")
    samples = np.frombuffer(frame.vector(10), _SAMPLE_TYPES[sample_type])
    pixels = samples.reshape(height, width, 1 + further_channels)
    return Picture(t_ns, gray_array(pixels, is_bgr=True))


def _triggers(packet: FlatTable) -> Iterator[Trigger]:
    for trigger in packet.tables(0):
        source = trigger.number(1, "b")
        if source in _IS_RISING:
            yield Trigger(1000 * trigger.number(0, "<q"), _IS_RISING[source])


class Aedat4Recording(FileRecording):
    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise RecordingError("it does not start as an AEDAT4 file does")
            length = int.from_bytes(file.read(4), "little")
            header = FlatTable(memoryview(file.read(min(length, _MAX_PACKET_BYTES))))
            self._start = file.tell()
        self._compression = header.number(0, "<i")
        self._index_position = header.number(1, "<q", default=-1)
        self._has_warned = False
        try:
            description = ElementTree.fromstring(bytes(header.vector(2)))
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise RecordingError(f"its stream description is not valid XML: {error}") from error
        listed = description.findall("*[@name='outInfo']/node")
        streams = {_parse_integer("a stream id", one.get("name", "")): one for one in listed}
        kinds = {
            number: _attribute(streams[number], "typeIdentifier") for number in sorted(streams)
        }
        cameras = [str(number) for number, kind in kinds.items() if kind == "EVTS"]
        if not cameras:
            raise RecordingError("it has no stream of events")
        self.topic = choose_topic(cameras, choices.topic, choices.side)
        # The file does not say which streams belong together, but lists each kind in one order.
        self._own_streams = {}
        for wanted in ("EVTS", "FRME", "IMUS", "TRIG"):
            numbers = [number for number, kind in kinds.items() if kind == wanted]
            if len(numbers) == len(cameras):
                self._own_streams[numbers[cameras.index(self.topic)]] = wanted
        camera = streams[int(self.topic)]
        width = _attribute(camera, "sizeX")
        height = _attribute(camera, "sizeY")
        size = None
        if width and height:
            size = _parse_integer("sizeX", width), _parse_integer("sizeY", height)
        self._settle_size(size)

    def _packets(self, *kinds: str) -> Iterator[tuple[str, FlatTable]]:
        wanted = {number: kind for number, kind in self._own_streams.items() if kind in kinds}
        if not wanted:
            return
        decompress = _decompressor(self._compression)
        with self._path.open("rb") as file:
            file_end = os.fstat(file.fileno()).st_size
            end = self._index_position if self._index_position > 0 else file_end
            at = file.seek(self._start)
            while at < end:
                head = file.read(_PACKET_HEAD.size).ljust(_PACKET_HEAD.size, b"\0")
                stream, size = _PACKET_HEAD.unpack(head)
                at += _PACKET_HEAD.size + size
                if size <= 0 or at > min(end, file_end):
                    self._note_cut(is_closed=0 < self._index_position <= file_end)
                    return
                if kind := wanted.get(stream):
                    try:
                        data = memoryview(decompress(file.read(size)))
                    except (RuntimeError, MemoryError, zstandard.ZstdError) as error:
                        raise RecordingError(
                            f"the packet that ends at byte {at} cannot be decompressed: {error}"
                        ) from error
                    yield kind, FlatTable(data[4:])  # The first four bytes are its length.
                else:
                    file.seek(at)

    def _note_cut(self, *, is_closed: bool) -> None:
        if is_closed:
            raise RecordingError("the length of a packet is damaged")
        if not self._has_warned:
            warn_of_cut(self._path, "a packet")
        self._has_warned = True

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        # A packet is often only a millisecond, which is too little to convert on its own.
        parts: list[memoryview] = []
        edges: list[Trigger] = []
        size = 0
        for kind, packet in self._packets("EVTS", "TRIG"):
            if kind == "TRIG":
                edges += _triggers(packet)
                continue
            parts.append(packet.vector(0, _EVENT.itemsize))
            size += len(parts[-1])
            if size >= _CHUNK_BYTES:
                yield Chunk(_events(parts), edges)
                parts = []
                edges = []
                size = 0
        yield Chunk(_events(parts), edges)

    def _frames(self) -> Iterator[Picture]:
        return readable_frames(self._path, (one for _, one in self._packets("FRME")), _picture)

    def _imu(self) -> Iterator[ImuSample]:
        for _, packet in self._packets("IMUS"):
            for sample in packet.tables(0):
                values = np.array([sample.number(field, "<f") for field in range(2, 8)])
                force_g, degrees_per_s = values.reshape(2, 3)
                t_ns = 1000 * sample.number(0, "<q")
                yield ImuSample.of(t_ns, np.radians(degrees_per_s), force_g * _STANDARD_GRAVITY)
