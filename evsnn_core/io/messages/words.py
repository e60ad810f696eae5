"""Compiled loops that unpack events from the words of each encoding.

Each loop writes into `out`, which is the four arrays of an `Events`, and gives the number of
events that it wrote. `codecs` chooses the loop and makes room for its events.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from evsnn_core.arrays import Bytes, Integers
from evsnn_core.camera.columns import OFF_SENSOR
from evsnn_core.jit import helper, kernel

# What a decoder carries from one message to the next, by its place in the array `state`.
STATE_SIZE = 6
_TIME_HIGH = 0
_TIME_LOW = 1
_LINE = 2
"""The row that evt3 is reading, or the column that libcaer_cmp is."""
_VECTOR_START = 3
"""Where along the line the next vector starts. A vector has a bit for each of several pixels."""
_VECTOR_IS_ON = 4
SYNC = 5
"""How much of the time is known. Events that come before all of it is known are left out."""
_HAS_HIGH = 1
_HAS_TIME = 2

# The kinds of word, which are in a word's top four bits.
_EVT3_Y = 0x0
_EVT3_X = 0x2
_EVT3_VECTOR_START = 0x3
_EVT3_VECTOR_12 = 0x4
_EVT3_VECTOR_8 = 0x5
_EVT3_TIME_LOW = 0x6
_EVT2_ON = 0x1
"""An OFF event's kind is 0."""
_EVT_TIME_HIGH = 0x8
_EVT_TRIGGER = 0xA
_CMP_TIME_HIGH = 0
_CMP_TIME_LOW = 1
_CMP_X = 2
_CMP_Y = 3
_CMP_VECTOR_START = 4
_CMP_VECTOR_8 = 5

_EVT3_RARE_KINDS = sum(
    1 << kind
    for kind in (_EVT3_VECTOR_START, _EVT3_VECTOR_12, _EVT3_VECTOR_8, _EVT_TIME_HIGH, _EVT_TRIGGER)
)
_MAX_HIGH_JITTER = 10
"""evt3's upper time bits step back a little at times; a larger fall is a wrap."""


def _events_by_word(single_kind: int, vector_lengths: dict[int, int]) -> Bytes:
    """For each of the 65,536 words of 16 bits, the number of events that it holds."""
    table = np.zeros((16, 1 << 12), np.uint8)
    table[single_kind] = 1
    payloads = np.arange(1 << 12)
    for kind, length in vector_lengths.items():
        table[kind] = sum(payloads >> bit & 1 for bit in range(length))
    return table.ravel()


EVT3_EVENTS_BY_WORD = _events_by_word(_EVT3_X, {_EVT3_VECTOR_12: 12, _EVT3_VECTOR_8: 8})
CMP_EVENTS_BY_WORD = _events_by_word(_CMP_Y, {_CMP_VECTOR_8: 8})


@kernel
def count_events(words: Any, events_by_word: Bytes) -> int:
    count = 0
    for index in range(len(words)):
        count += events_by_word[words[index]]
    return count


@helper
def _put(out: Any, index: int, t_ns: int, x: int, y: int, is_on: int) -> None:
    times, columns, rows, signs = out
    slot = np.uint64(index)  # Numba checks a signed index for being negative, which takes time.
    times[slot] = t_ns
    columns[slot] = min(x, OFF_SENSOR)
    rows[slot] = min(y, OFF_SENSOR)
    signs[slot] = 2 * is_on - 1


@kernel
def evt3(words: Any, state: Integers, out: Any, triggers: Integers) -> tuple[int, int]:
    """Gives the counts of events and of `triggers`, which are rows of a time and an edge."""
    room = len(out[0])
    high = state[_TIME_HIGH]
    low = state[_TIME_LOW]
    y = state[_LINE]
    vector_x = state[_VECTOR_START]
    vector_is_on = state[_VECTOR_IS_ON]
    sync = state[SYNC]
    count = 0
    trigger_count = 0
    for index in range(len(words)):
        kind = words[index] >> 12
        payload = words[index] & 0xFFF
        low = payload if kind == _EVT3_TIME_LOW else low
        t_ns = 1000 * (high << 12 | low)
        if sync == _HAS_TIME and not _EVT3_RARE_KINDS >> kind & 1:
            # The common kinds come in no order that a processor can predict. So that there is no
            # branch on them, each word is written as an event, and only a true one is kept.
            y = payload & 0x7FF if kind == _EVT3_Y else y
            if count < room:
                _put(out, count, t_ns, payload & 0x7FF, y, payload >> 11)
            count += kind == _EVT3_X
        elif kind == _EVT_TIME_HIGH:
            has_wrapped = (high & 0xFFF) - payload > _MAX_HIGH_JITTER
            wraps = (high >> 12) + has_wrapped
            high = wraps << 12 | payload
            sync = max(sync, _HAS_HIGH)
        elif sync != _HAS_TIME:
            if sync == _HAS_HIGH and kind == _EVT3_TIME_LOW:
                sync = _HAS_TIME
        elif kind == _EVT3_VECTOR_START:
            vector_x = payload & 0x7FF
            vector_is_on = payload >> 11
        elif kind == _EVT_TRIGGER:
            triggers[trigger_count, 0] = t_ns
            triggers[trigger_count, 1] = payload & 1
            trigger_count += 1
        else:
            length = 12 if kind == _EVT3_VECTOR_12 else 8
            mask = payload & (1 << length) - 1
            while mask:
                _put(out, count, t_ns, vector_x + trailing_zeros(mask), y, vector_is_on)
                count += 1
                mask &= mask - 1  # This clears the lowest bit that is set.
            vector_x += length
    state[_TIME_HIGH] = high
    state[_TIME_LOW] = low
    state[_LINE] = y
    state[_VECTOR_START] = vector_x
    state[_VECTOR_IS_ON] = vector_is_on
    state[SYNC] = sync
    return count, trigger_count


@kernel
def evt2(words: Any, state: Integers, out: Any, triggers: Integers) -> tuple[int, int]:
    """Gives the counts of events and of `triggers`, which are rows of a time and an edge."""
    high = state[_TIME_HIGH]
    sync = state[SYNC]
    count = 0
    trigger_count = 0
    for word in words:
        kind = word >> 28
        payload = word & 0xFFFFFFF
        t_ns = 1000 * (high << 6 | payload >> 22)
        if kind == _EVT_TIME_HIGH:
            has_wrapped = (high & 0xFFFFFFF) - payload > 1 << 27
            wraps = (high >> 28) + has_wrapped
            high = wraps << 28 | payload
            sync = _HAS_TIME
        elif sync and kind <= _EVT2_ON:
            _put(out, count, t_ns, payload >> 11 & 0x7FF, payload & 0x7FF, kind)
            count += 1
        elif sync and kind == _EVT_TRIGGER:
            triggers[trigger_count, 0] = t_ns
            triggers[trigger_count, 1] = payload & 1
            trigger_count += 1
    state[_TIME_HIGH] = high
    state[SYNC] = sync
    return count, trigger_count


@kernel
def evt21_as_evt2(words: Any, masks: Any) -> Any:
    """One EVT 2.0 word for each event of EVT 2.1.

    EVT 2.1 pairs each EVT 2.0 word with a mask of the 32 pixels from its x on.
    """
    singles = np.empty(32 * len(words), np.uint32)
    count = 0
    for index, word in enumerate(words):
        is_event = word >> 28 <= _EVT2_ON
        mask = np.int64(masks[index] if is_event else 1)
        while mask:
            singles[count] = word + (trailing_zeros(mask) << 11)
            count += 1
            mask &= mask - 1
    return singles[:count]


@kernel
def libcaer_cmp(words: Any, base_ns: int, state: Integers, out: Any) -> int:
    """The compressed encoding of libcaer_driver. It is like evt3, but runs down the columns."""
    x = state[_LINE]
    vector_y = state[_VECTOR_START]
    vector_is_on = state[_VECTOR_IS_ON]
    high = 0
    low = 0
    count = 0
    for word in words:
        kind = word >> 12
        payload = word & 0xFFF
        t_ns = base_ns + 1000 * (high << 12 | low)
        if kind == _CMP_TIME_HIGH:
            # libcaer_driver sends only the low four bits, which wrap in a message of 66 ms.
            advance = (payload - high + 1) % 16 - 1
            high = payload if payload > 15 else max(high + advance, payload)
        elif kind == _CMP_TIME_LOW:
            low = payload
        elif kind == _CMP_X:
            x = payload & 0x7FF
        elif kind == _CMP_Y:
            _put(out, count, t_ns, x, payload & 0x7FF, payload >> 11)
            count += 1
        elif kind == _CMP_VECTOR_START:
            vector_y = payload & 0x7FF
            vector_is_on = payload >> 11
        elif kind == _CMP_VECTOR_8:
            mask = payload & 0xFF
            while mask:
                _put(out, count, t_ns, x, vector_y + trailing_zeros(mask), vector_is_on)
                count += 1
                mask &= mask - 1
            vector_y += 8
    state[_LINE] = x
    state[_VECTOR_START] = vector_y
    state[_VECTOR_IS_ON] = vector_is_on
    return count


@kernel
def libcaer(words: Any, base_ns: int, out: Any) -> int:
    """A word for each event, with a time of 31 bits that may wrap within a message."""
    count = 0
    previous_us = 0
    for word in words:
        t_us = word >> 32
        if previous_us - t_us > 2**30:
            base_ns += 1000 * 2**31
        previous_us = t_us
        is_valid = word & 1
        if is_valid:
            x = word >> 17 & 0x7FFF
            y = word >> 2 & 0x7FFF
            _put(out, count, base_ns + 1000 * t_us, x, y, word >> 1 & 1)
            count += 1
    return count


@kernel
def mono(words: Any, base_ns: int, out: Any) -> int:
    """A word for each event, with the nanoseconds since `base_ns` in its low half."""
    for index, word in enumerate(words):
        x = word >> 32 & 0xFFFF
        y = word >> 48 & 0x7FFF
        _put(out, index, base_ns + (word & 0xFFFFFFFF), x, y, word >> 63 & 1)
    return len(words)
