"""Decodes and encodes the payload of an `EventPacket`. Prophesee's files hold the same words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Bytes
from evsnn_core.camera.events import Events
from evsnn_core.camera.packets import Trigger
from evsnn_core.errors import RecordingError
from evsnn_core.io.messages import words as loops

_WORD_TYPES: dict[str, np.dtype[Any]] = {
    "evt3": np.dtype("<u2"),
    "libcaer_cmp": np.dtype("<u2"),
    "libcaer": np.dtype("<i8"),
    "mono": np.dtype("<i8"),
    "trigger": np.dtype("<i8"),
    "evt2": np.dtype("<u4"),
}
ENCODINGS = tuple(_WORD_TYPES)


def encode_mono(events: Events, base_ns: int) -> bytes:
    """A payload in the `mono` encoding. Times must lie within 2^32 ns after `base_ns`."""
    words = np.empty(len(events), [("ns", "<u4"), ("x", "<u2"), ("y_and_polarity", "<u2")])
    words["ns"] = events.t_ns - base_ns
    words["x"] = events.x
    polarity_bits = (events.polarity > 0).astype(np.uint16) << 15
    words["y_and_polarity"] = events.y.clip(max=0x7FFF) | polarity_bits
    return words.tobytes()


def encode_triggers(triggers: Sequence[Trigger], base_ns: int) -> bytes:
    """A payload in the `trigger` encoding. Times must lie within 2^32 ns after `base_ns`."""
    words = [trigger.is_rising << 63 | (trigger.t_ns - base_ns) for trigger in triggers]
    return np.array(words, "<u8").tobytes()


class PayloadDecoder:
    """Decodes the payloads of one stream in order, since each may go on where the last ended."""

    def __init__(self) -> None:
        self._state = np.zeros(loops.STATE_SIZE, np.int64)
        self.triggers: list[Trigger] = []
        """The triggers in the payload that was decoded last."""

    @property
    def has_time(self) -> bool:
        """Whether it holds a part of the time that later payloads need, as in evt2 and evt3."""
        return bool(self._state[loops.SYNC])

    def decode(self, encoding: str, payload: Bytes, base_ns: int) -> Events:
        self.triggers = []
        words = _as_words(encoding, payload)
        if encoding == "trigger":
            for word in words.tolist():
                self.triggers.append(Trigger(base_ns + (word & 0xFFFFFFFF), is_rising=word < 0))
            return Events.allocate()
        events = Events.allocate(_room_for(encoding, words))
        if encoding in ("evt2", "evt3"):
            loop = loops.evt3 if encoding == "evt3" else loops.evt2
            found = np.empty((len(words), 2), np.int64)
            count, trigger_count = loop(words, self._state, events.arrays, found)
            for t_ns, edge in found[:trigger_count].tolist():
                self.triggers.append(Trigger(t_ns, edge > 0))
        elif encoding == "libcaer_cmp":
            count = loops.libcaer_cmp(words, base_ns, self._state, events.arrays)
        elif encoding == "libcaer":
            count = loops.libcaer(words, base_ns, events.arrays)
        else:
            count = loops.mono(words, base_ns, events.arrays)
        return events if count == len(events) else events[:count]


def _as_words(encoding: str, payload: Bytes) -> NDArray[Any]:
    word_type = _WORD_TYPES.get(encoding)
    if word_type is None:
        raise RecordingError(f"unknown encoding {encoding!r}; known are {', '.join(ENCODINGS)}")
    if len(payload) % word_type.itemsize:
        raise RecordingError(f"{len(payload)} bytes are not a whole number of {encoding} words")
    return payload.copy().view(word_type)  # Unlike a part of a message, the copy is aligned.


def _room_for(encoding: str, words: NDArray[Any]) -> int:
    """The most events that the loop of this encoding can write."""
    if encoding == "evt3":
        return loops.count_events(words, loops.EVT3_EVENTS_BY_WORD)
    if encoding == "libcaer_cmp":
        return loops.count_events(words, loops.CMP_EVENTS_BY_WORD)
    return len(words)


def warm_up_decoders() -> None:
    """Compile or load every decoder now, so that a live stream never waits for one."""
    for encoding in ENCODINGS:
        PayloadDecoder().decode(encoding, np.zeros(8, np.uint8), 0)
