"""Reads the `.bin` files of N-MNIST and N-Caltech101: five bytes an event, and no header."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evsnn_core.camera.columns import to_signs
from evsnn_core.camera.events import Events
from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.files import Chunk, FileRecording
from evsnn_core.io.readers.records import Records
from evsnn_core.io.recording import Choices

_RECORD = np.dtype(
    {"names": ["x", "y", "word"], "formats": ["u1", "u1", ">u4"], "offsets": [0, 1, 1]}
)
"""The word's low 24 bits are the polarity and the time."""
_OVERFLOW_ROW = 240
"""A record in this row is no event. It moves all later times on by `_OVERFLOW_US`."""
_OVERFLOW_US = 1 << 13


class NmnistRecording(FileRecording):
    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        self._records = Records(path, 0, "V5")
        self.packet_count = self._records.chunk_count
        # Many files are named .bin, and any bytes decode to something.
        first = next(self._chunks(None), Chunk(Events.allocate()))
        steps_ns = np.diff(first.events.t_ns)
        falls = np.count_nonzero(steps_ns < 0)
        rises = np.count_nonzero(steps_ns > 0)
        if falls >= 0.05 * rises:
            raise RecordingError(
                "read as N-MNIST's, which is the known .bin, its times do not rise"
            )
        self._settle_size()

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        overflows = 0
        for records in self._records:
            rows = records.view(_RECORD)
            words = rows["word"].astype(np.uint32)
            t_us = (words & 0x7FFFFF).astype(np.int64) + _OVERFLOW_US * overflows
            x = rows["x"].astype(np.uint16)
            y = rows["y"].astype(np.uint16)
            events = Events(1000 * t_us, x, y, to_signs(words & 0x800000 != 0))
            is_overflow = y == _OVERFLOW_ROW
            if is_overflow.any():
                events.t_ns[:] += 1000 * _OVERFLOW_US * np.cumsum(is_overflow)
                overflows += int(is_overflow.sum())
                events = events[~is_overflow]
            yield Chunk(events)
