"""Reads Prophesee's .raw files: `%` header lines, then EVT 2.0, 2.1 or 3.0 words."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evsnn_core.errors import RecordingError
from evsnn_core.io.messages.codecs import PayloadDecoder
from evsnn_core.io.messages.words import evt21_as_evt2
from evsnn_core.io.readers.files import Chunk, FileRecording
from evsnn_core.io.readers.prophesee_header import Header
from evsnn_core.io.readers.records import Records
from evsnn_core.io.recording import Choices

_WORDS = {"2.0": "<u4", "2.1": "<u8", "3.0": "<u2"}
_EVT3_TIME_ZERO = b"\x00\x80\x00\x60"
"""A time-high and a time-low word."""


class RawRecording(FileRecording):
    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        self._header = Header(path)
        self._version = self._header.encoding or ""
        if self._version not in _WORDS:
            said = f"EVT {self._version}" if self._version else "no encoding or known camera"
            raise RecordingError(f"its header names {said}; known are EVT {', '.join(_WORDS)}")
        self._origin_ns = 1000 * self._header.origin_us
        self._words = Records(path, self._header.length, _WORDS[self._version])
        self.packet_count = self._words.chunk_count
        self._settle_size(*self._header.size())

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        decoder = PayloadDecoder()
        encoding = f"evt{self._version[0]}"
        # A file that starts at zero may leave out its first time-low word.
        if encoding == "evt3" and self._header.following.startswith(_EVT3_TIME_ZERO[:2]):
            decoder.decode(encoding, np.frombuffer(_EVT3_TIME_ZERO, np.uint8), 0)
        for words in self._words:
            if self._version == "2.1":
                low_halves, high_halves = words.view("<u4").reshape(-1, 2).T
                if self._header.is_legacy:
                    words = evt21_as_evt2(low_halves, masks=high_halves)
                else:
                    words = evt21_as_evt2(high_halves, masks=low_halves)
            events = decoder.decode(encoding, words.view(np.uint8), 0)
            events.t_ns[:] += self._origin_ns
            edges = [one._replace(t_ns=one.t_ns + self._origin_ns) for one in decoder.triggers]
            yield Chunk(events, edges)
