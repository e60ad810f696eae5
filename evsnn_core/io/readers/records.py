"""Helps to read files that are a header and then records of one size."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from evsnn_core.arrays import Integers
from evsnn_core.io.readers.files import CHUNK_EVENTS

_WRAP_US = 1 << 32
_NEAR_WRAP_US = 60 * 10**6
_log = logging.getLogger(__name__)


def warn_of_cut(path: Path, where: str) -> None:
    _log.warning("%s is cut short in %s; reading what is whole", path, where)


class Records:
    """The records from the byte `start` on. Iterating reads them a chunk at a time."""

    def __init__(self, path: Path, start: int, record: DTypeLike) -> None:
        self._path = path
        self._start = start
        self._record = np.dtype(record)
        byte_count = max(path.stat().st_size - start, 0)
        self._count, rest = divmod(byte_count, self._record.itemsize)
        self.chunk_count = math.ceil(self._count / CHUNK_EVENTS)
        if rest:
            warn_of_cut(path, "its last event")

    def __iter__(self) -> Iterator[NDArray[Any]]:
        with self._path.open("rb") as file:
            file.seek(self._start)
            for done in range(0, self._count, CHUNK_EVENTS):
                yield np.fromfile(file, self._record, min(CHUNK_EVENTS, self._count - done))


class WrappingClock:
    """A 32-bit count of microseconds, which starts again every 72 minutes."""

    def __init__(self, origin_us: int = 0) -> None:
        self._origin_us = origin_us
        self._last_us: int | None = None

    def times_ns(self, counts: NDArray[Any]) -> Integers:
        times_us = counts.astype(np.int64)
        if not len(times_us):
            return times_us
        before_us = int(times_us[0]) if self._last_us is None else self._last_us
        self._last_us = int(times_us[-1])
        origins_us: Any = self._origin_us
        # Any lesser jump is the camera's own, as after a stale buffer.
        wrap_us = _WRAP_US - _NEAR_WRAP_US
        if max(before_us, int(times_us.max())) > wrap_us:
            steps_us = np.diff(times_us, prepend=before_us)
            wraps_forward = np.cumsum(steps_us < -wrap_us)
            wraps_back = np.cumsum(steps_us > wrap_us)  # A late event from before the wrap.
            origins_us = self._origin_us + _WRAP_US * (wraps_forward - wraps_back)
            self._origin_us = int(origins_us[-1])
        times_us += origins_us
        times_us *= 1000
        return times_us
