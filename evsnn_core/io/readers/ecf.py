"""Decodes ECF, the codec of Prophesee's HDF5 files, for which pip has no HDF5 plug-in.

A chunk is a count and a mode, the first time, runs of equal times, and then by its mode:

    2   y, x and polarity, packed together
    1   runs of y; x and polarity, packed together
    0   runs of y; x with a mask of the five pixels after it; runs of polarity
"""

from __future__ import annotations

import math
import struct
from typing import Any

import h5py
import numpy as np

from evsnn_core.arrays import Bytes
from evsnn_core.errors import RecordingError
from evsnn_core.jit import helper, kernel

_FILTER = 0x8ECF
_HEAD = struct.Struct("<Iq")
_MAX_EVENTS = 0xFFFF
_SLACK = 16
"""Room after the bytes and the columns, so that the kernels check bounds only once a group."""
_COLUMNS = {"t": np.int64, "x": np.uint16, "y": np.uint16, "p": np.uint8}


@helper
def _byte(data: Bytes, at: int) -> Any:
    return np.int64(data[np.uint64(at)])


@helper
def _word(data: Bytes, at: int) -> Any:
    return _byte(data, at) | _byte(data, at + 1) << 8


@helper
def _fill(column: Any, start: int, length: int, value: int, count: int) -> int:
    stop = min(start + length, count)
    for index in range(np.uint64(start), np.uint64(stop)):
        column[index] = value
    return stop


@kernel
def _times(data: Bytes, at: int, end: int, t: Any, count: int, now: int) -> int:
    """Each kernel gives the position after its bytes, which is past `end` if they ran out."""
    done = 0
    digits = 0
    while done < count:
        if at >= end:
            return end + 1
        step = _byte(data, at) >> 4
        length = _byte(data, at) & 15
        at += 1
        if step == 15:  # One hexadecimal digit of a long step, the lowest first.
            now += length << 4 * min(digits, 15)
            digits += 1
            continue
        if length == 15:
            length = _word(data, at)
            at += 2
        now += step
        digits = 0
        done = _fill(t, done, length, now, count)
    return at


@kernel
def _runs(data: Bytes, at: int, end: int, column: Any, count: int, size: int, bits: int) -> int:
    """Words of `size` bytes, with the length in the low `bits`. If those are full, it follows."""
    full = (1 << bits) - 1
    done = 0
    while done < count:
        if at >= end:
            return end + 1
        word = _word(data, at) & (1 << 8 * size) - 1
        length = word & full
        at += size
        if length == full:
            length = _word(data, at)
            at += 2
        done = _fill(column, done, length, word >> bits, count)
    return at


@kernel
def _masked(data: Bytes, at: int, end: int, x: Any, count: int) -> int:
    done = 0
    while done < count:
        if at >= end:
            return end + 1
        word = _word(data, at)
        at += 2
        for step in range(6):
            x[np.uint64(done)] = (word >> 5) + step
            done += (word | 32) >> (5 - step) & 1  # The first pixel needs no bit.
    return at


def _packed(data: Bytes, at: int, count: int, bits: int) -> tuple[Any, int]:
    """Four values of 3 * `bits` each lie in three words of 4 * `bits`."""
    groups = math.ceil(count / 4)
    stop = at + 3 * groups * bits // 2
    if stop > len(data):
        return np.zeros(count, np.uint32), stop
    words = data[at:stop].view(f"<u{bits // 2}").reshape(-1, 3)
    first, second, third = words.T.astype(np.uint32)
    one_part = (1 << bits) - 1
    two_parts = (1 << 2 * bits) - 1
    three_parts = (1 << 3 * bits) - 1
    values = np.empty((groups, 4), np.uint32)
    values[:, 0] = first >> bits
    values[:, 1] = (first & one_part) | (second >> 2 * bits << bits)
    values[:, 2] = (second & two_parts) | (third >> 3 * bits << 2 * bits)
    values[:, 3] = third & three_parts
    return values.ravel()[:count], stop


def decode_chunk(chunk: bytes) -> dict[str, Any]:
    """The columns t, x, y and p."""
    if len(chunk) < _HEAD.size:
        raise RecordingError(f"an ECF chunk needs at least {_HEAD.size} bytes, not {len(chunk)}")
    data = np.frombuffer(chunk + bytes(_SLACK), np.uint8)
    head, first_time = _HEAD.unpack_from(chunk)
    count, mode = divmod(head, 4)
    is_y_packed = bool(mode & 2)
    if count > _MAX_EVENTS:
        raise RecordingError(f"an ECF chunk claims {count} events")
    t, x, y, p = (np.empty(count + _SLACK, kind) for kind in _COLUMNS.values())
    end = len(chunk)
    at = _times(data, _HEAD.size, end, t, count, first_time)
    if not is_y_packed:
        at = _runs(data, at, end, y, count, size=2, bits=5)
    if mode:
        values, at = _packed(data, at, count, bits=8 if is_y_packed else 4)
        x[:count] = values >> 1 & 0x7FF
        p[:count] = values & 1
        if is_y_packed:
            y[:count] = values >> 12 & 0x7FF
    else:
        at = _masked(data, at, end, x, count)
        at = _runs(data, at, end, p, count, size=1, bits=7)
    if at > end:
        raise RecordingError(f"an ECF chunk ends before its {count} events do")
    return {"t": t[:count], "x": x[:count], "y": y[:count], "p": p[:count]}


def is_ecf(dataset: h5py.Dataset) -> bool:
    properties = dataset.id.get_create_plist()
    filters = map(properties.get_filter, range(properties.get_nfilters()))
    return any(code == _FILTER for code, *_ in filters)


class EcfArray:
    """Stands in for a dataset that HDF5 cannot decode."""

    dtype = np.dtype(list(_COLUMNS.items()))

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset
        self.shape = dataset.shape

    def __getitem__(self, rows: slice) -> dict[str, Any]:
        (size,) = self._dataset.chunks
        skipped = rows.start % size
        first_rows = range(rows.start - skipped, rows.stop, size)
        chunks = [self._chunk(row, size) for row in first_rows]
        wanted = slice(skipped, skipped + rows.stop - rows.start)
        return {name: np.concatenate([one[name] for one in chunks])[wanted] for name in _COLUMNS}

    def _chunk(self, row: int, size: int) -> Any:
        is_plain, data = self._dataset.id.read_direct_chunk((row,))
        columns = np.frombuffer(data, self._dataset.dtype) if is_plain else decode_chunk(data)
        if not min(size, self.shape[0] - row) <= len(columns["t"]) <= size:
            raise RecordingError(f"the chunk at row {row} has {len(columns['t'])} events")
        return columns
