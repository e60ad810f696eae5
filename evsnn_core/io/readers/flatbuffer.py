"""Reads a FlatBuffers table by the numbers of its fields. Bad offsets raise; none can crash."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

from evsnn_core.errors import RecordingError

_OFFSET = struct.Struct("<I")
_TO_FIELDS = struct.Struct("<i")
_FIELD = struct.Struct("<H")


class FlatTable:
    def __init__(self, data: memoryview, pointer: int = 0) -> None:
        """`pointer` is where the table's offset is stored. The root's is at the start."""
        self._data = data
        self._start = pointer + self._read_scalar(_OFFSET.format, pointer)
        self._fields = self._start - self._read_scalar(_TO_FIELDS.format, self._start)

    def number(self, field: int, layout: str, default: int = 0) -> Any:
        at = self._position(field)
        return self._read_scalar(layout, at) if at else default

    def vector(self, field: int, item_bytes: int = 1) -> memoryview:
        start, stop = self._span(field, item_bytes)
        return self._data[start:stop]

    def tables(self, field: int) -> Iterator[FlatTable]:
        start, stop = self._span(field, _OFFSET.size)
        pointers = range(start, stop, _OFFSET.size)
        return (FlatTable(self._data, pointer) for pointer in pointers)

    def _read_scalar(self, layout: str, offset: int) -> Any:
        if not 0 <= offset <= len(self._data) - struct.calcsize(layout):
            raise RecordingError(
                f"a FlatBuffers offset is {offset}, but the packet has {len(self._data)} bytes"
            )
        return struct.unpack_from(layout, self._data, offset)[0]

    def _position(self, field: int) -> int:
        """Where the field is stored, or 0 if it is absent."""
        entry = 4 + 2 * field
        if entry >= self._read_scalar(_FIELD.format, self._fields):
            return 0
        offset = self._read_scalar(_FIELD.format, self._fields + entry)
        return int(self._start + offset) if offset else 0

    def _span(self, field: int, item_bytes: int) -> tuple[int, int]:
        """Where the items of a vector start and stop."""
        at = self._position(field)
        if not at:
            return 0, 0
        at += self._read_scalar(_OFFSET.format, at)
        start = at + _OFFSET.size
        stop = start + item_bytes * self._read_scalar(_OFFSET.format, at)
        if stop > len(self._data):
            raise RecordingError(
                f"FlatBuffers field {field} ends at byte {stop}, "
                f"but the packet has {len(self._data)} bytes"
            )
        return start, stop
