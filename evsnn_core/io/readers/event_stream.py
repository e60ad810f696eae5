"""Reads Event Stream (`.es`) files of version 2, from a DVS or an ATIS.

An event is a byte of flags and the time since the one before, then x, and y from the bottom.
The largest step marks a byte that stands alone, and whose flags count such steps.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from evsnn_core.arrays import Bytes
from evsnn_core.camera.events import Events
from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.files import CHUNK_EVENTS, Chunk, FileRecording
from evsnn_core.io.readers.records import warn_of_cut
from evsnn_core.io.recording import Choices
from evsnn_core.jit import kernel

_HEADER = struct.Struct("<12xB2xBHH")
"""The version, the type of stream, the width and the height."""
_FLAG_BITS = {1: 1, 2: 2}
"""By the type of stream. An ATIS has one more flag, for its measurements of brightness."""
_EVENT_BYTES = 5


@kernel
def _decode(data: Bytes, flag_bits: int, top: int, t_us: int, out: Any) -> tuple[int, int, int]:
    """Gives the count of events, the bytes that were used, and the time after them."""
    times, columns, rows, signs = out
    largest_step = 0xFF >> flag_bits
    at = 0
    count = 0
    while at < len(data):
        step = data[np.uint64(at)] >> flag_bits
        flags = data[np.uint64(at)] & (1 << flag_bits) - 1
        if step == largest_step:
            t_us += largest_step * flags
            at += 1
            continue
        if at + _EVENT_BYTES > len(data):
            break
        t_us += step
        slot = np.uint64(count)
        times[slot] = 1000 * t_us
        columns[slot] = data[np.uint64(at + 1)] + 256 * data[np.uint64(at + 2)]
        rows[slot] = top - data[np.uint64(at + 3)] - 256 * data[np.uint64(at + 4)]
        is_on = flags >> (flag_bits - 1)
        signs[slot] = 2 * is_on - 1
        is_change = flag_bits == 1 or flags & 1 == 0
        count += is_change
        at += _EVENT_BYTES
    return count, at, t_us


class EventStreamRecording(FileRecording):
    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise RecordingError(f"its header must have {_HEADER.size} bytes, not {len(header)}")
        version, kind, width, height = _HEADER.unpack(header)
        if version != 2 or kind not in _FLAG_BITS:
            raise RecordingError(
                f"it has version {version} and type {kind}; known is version 2, of a DVS or an ATIS"
            )
        self._flag_bits = _FLAG_BITS[kind]
        self._top = height - 1
        self._settle_size((width, height))

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        rest = b""
        t_us = 0
        with self._path.open("rb") as file:
            file.seek(_HEADER.size)
            while fresh := file.read(_EVENT_BYTES * CHUNK_EVENTS):
                data = np.frombuffer(rest + fresh, np.uint8)
                events = Events.allocate(len(data) // _EVENT_BYTES)
                count, used, t_us = _decode(data, self._flag_bits, self._top, t_us, events.arrays)
                rest = data[used:].tobytes()
                yield Chunk(events[:count])
        if rest:
            warn_of_cut(self._path, "its last event")
