"""Reads Prophesee's .dat files.

After the `%` header lines come a type and a size, and then a time and an address for each event.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.addresses import Address
from evsnn_core.io.readers.files import Chunk, FileRecording
from evsnn_core.io.readers.prophesee_header import Header
from evsnn_core.io.readers.records import Records, WrappingClock
from evsnn_core.io.recording import Choices

_RECORD = np.dtype([("t_us", "<u4"), ("address", "<u4")])
_EVENT_TYPES = (b"\x00\x08", b"\x0c\x08")
"""Event2d and EventCD, of eight bytes each."""
_OLD = Address(x=range(9), y=range(9, 17), polarity=17)
_NEW = Address(x=range(14), y=range(14, 28), polarity=28)


class DatRecording(FileRecording):
    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        header = Header(path)
        kind = header.following[:2]
        if kind not in _EVENT_TYPES:
            raise RecordingError(
                f"its records have the type and size {list(kind)}, so they are not a camera's "
                "events; those are in the file named _td.dat or _cd.dat"
            )
        self._origin_us = header.origin_us
        self._records = Records(path, header.length + len(kind), _RECORD)
        self.packet_count = self._records.chunk_count
        version = header.number("version")
        if version is None:
            first = next(iter(self._records), np.zeros(0, _RECORD))
            bits_beyond_old = first["address"] >> (_OLD.polarity + 1)
            version = 2 if bits_beyond_old.any() else 1
        self._address = _NEW if version >= 2 else _OLD
        self._settle_size(*header.size())

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        clock = WrappingClock(self._origin_us)
        for rows in self._records:
            t_ns = clock.times_ns(rows["t_us"])
            yield Chunk(self._address.events(t_ns, rows["address"]))
