"""Reads AEDAT 2.0 of jAER and v2e: `#` header lines, then an address and a time for each event."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Integers
from evsnn_core.camera.events import Events
from evsnn_core.camera.packets import Trigger
from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.addresses import Address
from evsnn_core.io.readers.files import Chunk, FileRecording
from evsnn_core.io.readers.records import Records, WrappingClock
from evsnn_core.io.readers.size import Size
from evsnn_core.io.recording import Choices
from evsnn_core.option_names import option_names

_RECORD = np.dtype([("address", ">u4"), ("t_us", ">u4")])
_MAX_HEADER_BYTES = 1 << 22
# The first event may start with the byte of a #, and even go on with that of a line feed.
_HEADER = re.compile(rb"(?:(?!#\n[^#])#[\t\x20-\x7e\x80-\xff]*\r?\n)*")
_CHUNKS_TO_MEASURE = 64
_STRAY_SHARE = 0.001
_IS_RISING = {0x402: False, 0x403: True, 0x404: True}
"""The addresses of the edges and pulses on a DAVIS's external input."""


class _Chip(NamedTuple):
    size: Size
    address: Address
    other_bits: int
    """Set in the words that are not events: frames, the IMU and the external input."""


def _davis(width: int, height: int) -> _Chip:
    return _Chip((width, height), Address(range(12, 22), range(22, 31), 11), 1 << 31 | 1 << 10)


_DVS128 = _Chip((128, 128), Address(range(1, 8), range(8, 15), 0, on=0), 1 << 15)
_DVS640 = _Chip((640, 480), Address(range(1, 11), range(11, 21), 0), 1 << 31)
_CHIPS = {
    "dvs128": _DVS128,
    "tmpdiff128": _DVS128,
    "dvs640": _DVS640,
    "davis128": _davis(128, 128),
    "davis208": _davis(208, 192),
    "davis240": _davis(240, 180),
    "sbret10": _davis(240, 180),
    "davis346": _davis(346, 260),
    "davis640": _davis(640, 480),
}


class Aedat2Recording(FileRecording):
    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        with path.open("rb") as file:
            head = file.read(_MAX_HEADER_BYTES)
        found = _HEADER.match(head)
        header = found[0] if found else b""
        if re.fullmatch(rb"#[\t\r\x20-\x7e]*", head[len(header) :]):
            raise RecordingError("it is cut short in its header")
        if not header.startswith(b"#!AER-DAT2"):
            raise RecordingError(
                f"it starts with {head[:12].decode('latin-1')!r}; known are AEDAT 2 and 4, "
                "and iniVation's DV converts the others"
            )
        self._records = Records(path, len(header), _RECORD)
        self.packet_count = self._records.chunk_count
        named = re.search(rb"^# AEChip: *(?:\w+\.)*(\w+)", header, re.M)
        self._chip = _chip_named(named[1].decode()) if named else self._chip_of_addresses()
        self._settle_size(self._chip.size, "file" if named else "addresses")

    def _chip_of_addresses(self) -> _Chip:
        """The smallest chip that nearly all the addresses fit."""
        words = np.zeros(0, np.uint32)
        if chunks := list(itertools.islice(self._records, _CHUNKS_TO_MEASURE)):
            words = np.concatenate([rows["address"] for rows in chunks])
        for chip, bits in ((_DVS128, 16), (_DVS640, 21)):
            if np.count_nonzero(words >> bits) <= _STRAY_SHARE * len(words):
                return chip
        if self._choices.size:
            return _davis(*self._choices.size)
        for chip in (_CHIPS["davis240"], _CHIPS["davis346"], _CHIPS["davis640"]):
            kept = words[words & chip.other_bits == 0]
            events = chip.address.events(np.zeros(len(kept), np.int64), kept)
            width, height = chip.size
            is_outside = (events.x >= width) | (events.y >= height)
            if np.count_nonzero(is_outside) <= _STRAY_SHARE * len(kept):
                return chip
        raise RecordingError(
            f"it names no chip, and its addresses fit none; pass {option_names().size}"
        )

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        clock = WrappingClock()
        (width, height), address, other_bits = self._chip
        for rows in self._records:
            t_ns = clock.times_ns(rows["t_us"])
            words = rows["address"].astype(np.uint32)
            is_event = words & other_bits == 0
            edges = []
            if not is_event.all():
                candidates = np.flatnonzero(~is_event & (words <= max(_IS_RISING)))
                edges = _triggers(t_ns[candidates], words[candidates])
                t_ns = t_ns[is_event]
                words = words[is_event]
            _, x, y, polarity = address.events(t_ns, words).arrays
            # jAER counts from the bottom right. What lies beyond wraps to far off the sensor.
            yield Chunk(Events(t_ns, width - 1 - x, height - 1 - y, polarity), edges)


def _triggers(t_ns: Integers, addresses: NDArray[np.uint32]) -> list[Trigger]:
    """The edges of the external input, among words that are not events."""
    records = zip(t_ns.tolist(), addresses.tolist(), strict=True)
    return [Trigger(at_ns, _IS_RISING[word]) for at_ns, word in records if word in _IS_RISING]


def _chip_named(name: str) -> _Chip:
    for start, chip in _CHIPS.items():
        if name.lower().startswith(start) and "cochlea" not in name.lower():
            return chip
    raise RecordingError(f"its chip is {name}; known are {', '.join(_CHIPS)}")
