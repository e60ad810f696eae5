"""Reads ROS 1 bags and MCAP files that a crash left without their index, from the start."""

from __future__ import annotations

import bz2
import io
import logging
import os
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
from mcap import records, stream_reader

from evsnn_core.errors import RecordingError

_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE = b"\x02"
_CHUNK = b"\x05"
_CONNECTION = b"\x07"
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"bz2": bz2.decompress,
    b"lz4": lz4.frame.decompress,
}
_TAIL_BLOCK_BYTES = 1 << 16
_log = logging.getLogger(__name__)


class Connection(NamedTuple):
    topic: str
    msgtype: str
    msgcount: int = 0


Message = tuple[Connection, int, bytes]


class _Fields(dict[bytes, bytes]):
    def __missing__(self, name: bytes) -> bytes:
        raise RecordingError(f"a record has no field {name.decode()!r}")


def _sized(file: BinaryIO, end: int) -> bytes:
    """Read a length, and then that many bytes. If they pass `end`, the file is left at `end`."""
    prefix = file.read(4)
    length = int.from_bytes(prefix, "little")
    remaining = end - file.tell()
    if len(prefix) < 4 or length > remaining:
        file.seek(end)
        raise RecordingError(f"a field has length {length}, but {remaining} bytes remain")
    return file.read(length)


def _fields(data: bytes) -> _Fields:
    file = io.BytesIO(data)
    fields = _Fields()
    while file.tell() < len(data):
        name, _, value = _sized(file, len(data)).partition(b"=")
        fields[name] = value
    return fields


def _decompress_chunk(compression: bytes, data: bytes) -> bytes:
    if compression not in _DECOMPRESSORS:
        raise RecordingError(f"a chunk's compression must be none, bz2 or lz4, not {compression!r}")
    try:
        return _DECOMPRESSORS[compression](data)
    except (OSError, ValueError, RuntimeError) as error:  # The errors of bz2 and lz4.
        raise RecordingError(f"a chunk cannot be decompressed: {error}") from error


def _ros1_records(file: BinaryIO, end: int) -> Iterator[tuple[_Fields, bytes]]:
    """The header and the data of each record, including those inside chunks."""
    while file.tell() < end:
        header = _fields(_sized(file, end))
        if header[b"op"] != _CHUNK:
            yield header, _sized(file, end)
        elif header[b"compression"] == b"none":
            file.read(4)  # The length, which is 0 in an open chunk. Plain records follow.
        elif compressed := _sized(file, end):
            data = _decompress_chunk(header[b"compression"], compressed)
            yield from _ros1_records(io.BytesIO(data), len(data))
        else:
            return  # An open chunk has length 0, and its compressed stream is incomplete.


def _ros1_messages(file: BinaryIO) -> Iterator[Message]:
    file.seek(len(_ROS1_MAGIC))
    connections: dict[int, Connection] = {}
    for header, data in _ros1_records(file, os.fstat(file.fileno()).st_size):
        if header[b"op"] == _CONNECTION:
            topic = header[b"topic"].decode(errors="replace")
            kind = _fields(data)[b"type"].decode(errors="replace").replace("/", "/msg/")
            connections[int.from_bytes(header[b"conn"], "little")] = Connection(topic, kind)
        elif header[b"op"] == _MESSAGE:
            if len(header[b"time"]) != 8:
                raise RecordingError(f"a time must have 8 bytes, not {len(header[b'time'])}")
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            connection = _get_connection(connections, int.from_bytes(header[b"conn"], "little"))
            yield connection, seconds * 10**9 + nanoseconds, data


def _get_connection(connections: dict[int, Connection], connection_id: int) -> Connection:
    if connection_id not in connections:
        raise RecordingError(f"a message refers to the undeclared connection {connection_id}")
    return connections[connection_id]


def _read_mcap_records(file: BinaryIO) -> Iterator[records.McapRecord]:
    try:
        yield from stream_reader.StreamReader(file, validate_crcs=True).records
    except Exception as error:  # Only mcap's code runs here, and it has no single error type.
        raise RecordingError(f"mcap raised {type(error).__name__}") from error


def _mcap_messages(file: BinaryIO) -> Iterator[Message]:
    types = {}
    connections = {}
    for record in _read_mcap_records(file):
        if isinstance(record, records.Schema):
            types[record.id] = record.name
        elif isinstance(record, records.Channel):
            connections[record.id] = Connection(record.topic, types.get(record.schema_id, ""))
        elif isinstance(record, records.Message):
            yield _get_connection(connections, record.channel_id), record.log_time, record.data


def _has_data_left(file: BinaryIO) -> bool:
    """Whether a non-zero byte follows. After a power loss, a file's last blocks may be zeros."""
    while block := file.read(_TAIL_BLOCK_BYTES):
        if block.strip(b"\0"):
            return True
    return False


class SalvagedBag:
    """Has the part of a rosbags reader's interface that we use."""

    def __init__(self, path: Path, *, is_ros1: bool) -> None:
        self._path = path
        self._read = _ros1_messages if is_ros1 else _mcap_messages
        counts: Counter[Connection] = Counter()
        try:
            for connection, _, _ in self._whole_messages():
                counts[connection] += 1
        except RecordingError:
            # The messages before the damage stay readable. `messages` raises on reaching it.
            if not counts:
                raise
        else:
            if counts:
                _log.warning(
                    "%s is cut short or has a damaged index; reading its %d complete messages",
                    path,
                    counts.total(),
                )
        self.connections = [one._replace(msgcount=count) for one, count in counts.items()]

    def messages(
        self, connections: Sequence[Connection], start: int | None = None
    ) -> Iterator[Message]:
        topics = {one.topic for one in connections}
        for connection, t_ns, data in self._whole_messages():
            if connection.topic in topics and t_ns >= (start or 0):
                yield connection, t_ns, data

    def _whole_messages(self) -> Iterator[Message]:
        """Stop at an incomplete last record, and raise at an invalid one that data follows."""
        with self._path.open("rb") as file:
            try:
                yield from self._read(file)
            except RecordingError as error:
                offset = file.tell()
                if _has_data_left(file):
                    raise RecordingError(f"it is damaged before byte {offset}: {error}") from error
