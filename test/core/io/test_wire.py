import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core import Events
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import RecordingError
from evsnn_core.io.messages.codecs import ENCODINGS, PayloadDecoder
from evsnn_core.io.messages.topics import PACKET_TYPE
from evsnn_core.io.messages.wire import MessageDecoder, encode_cdr_packet, encode_ros1_array
from evsnn_core.io.messages.words import evt21_as_evt2
from support import (
    HEIGHT,
    WIDTH,
    assert_same_events,
    cdr_event_array,
    event_rows,
    random_events,
    typestore,
)

ARRAY_TYPE = "dvs_msgs/msg/EventArray"
EPOCH_NS = 1_700_000_000 * 10**9
frame_ids = st.text("ab_é", max_size=9)


def words(*values):
    return np.array(values, "<u2").view(np.uint8)


@given(st.integers(0, 40), frame_ids, st.binary(max_size=3))
def test_cdr_arrays_decode_as_rosbags_wrote_them(count, frame_id, padding):
    events = random_events(count, count, start_ns=EPOCH_NS)
    packet = MessageDecoder(ARRAY_TYPE).decode(cdr_event_array(events, frame_id) + padding)
    assert packet[1:] == (WIDTH, HEIGHT, 7 * 10**9 + 9, frame_id, None, ())
    assert_same_events(packet.events, events)


@given(st.integers(0, 40), frame_ids)
def test_ros1_arrays_are_what_rosbags_converts_cdr_to(count, frame_id):
    events = random_events(count, count, start_ns=EPOCH_NS)
    theirs = bytes(typestore().cdr_to_ros1(cdr_event_array(events, frame_id), ARRAY_TYPE))
    packet = MessageDecoder(ARRAY_TYPE, is_cdr=False).decode(theirs)
    assert_same_events(packet.events, events)
    assert encode_ros1_array(packet) == theirs


@given(st.integers(0, 40), frame_ids)
def test_our_packets_are_valid_cdr_and_decode_to_themselves(count, frame_id):
    packet = Packet(random_events(count, count, start_ns=EPOCH_NS), 640, 480, EPOCH_NS, frame_id, 5)
    data = encode_cdr_packet(packet)
    message = typestore().deserialize_cdr(data, PACKET_TYPE)
    assert (message.width, message.seq, message.encoding, len(message.events)) == (
        640,
        5,
        "mono",
        8 * count,
    )
    decoded = MessageDecoder(PACKET_TYPE).decode(data)
    assert decoded[1:] == packet[1:]
    assert_same_events(decoded.events, packet.events)


def test_evt3_waits_for_a_time_reads_vectors_and_counts_a_wrap():
    stream = words(0x2001, 0x8FFF, 0x6002, 0x0005, 0x3810, 0x4801, 0x5002, 0x9999, 0x8001, 0x2003)
    early = 1000 * (0xFFF << 12 | 2)
    late = 1000 * (2**24 + (1 << 12) + 2)
    expected = [(early, 16, 5, 1), (early, 27, 5, 1), (early, 29, 5, 1), (late, 3, 5, -1)]
    assert event_rows(PayloadDecoder().decode("evt3", stream, 0)) == expected


def test_libcaer_cmp_runs_down_columns():
    events = PayloadDecoder().decode(
        "libcaer_cmp", words(0x0001, 0x1002, 0x2007, 0x3803, 0x4010, 0x5081), 50
    )
    t_ns = 50 + 1000 * 4098
    assert event_rows(events) == [(t_ns, 7, 3, 1), (t_ns, 7, 16, -1), (t_ns, 7, 23, -1)]


def test_libcaer_cmp_keeps_time_past_the_drivers_four_high_bits():
    highs = [0, 1, 0, 7, 15, 16, 15, 17, 30, 33]
    stream = words(*(word for high in highs for word in (high % 16, 0x3000)))
    assert (PayloadDecoder().decode("libcaer_cmp", stream, 0).t_ns // 4096_000).tolist() == highs


def test_evt21_gives_an_event_for_each_bit_of_a_mask_and_keeps_triggers():
    on_at_64_5 = 1 << 28 | 3 << 22 | 64 << 11 | 5
    edge = 0xA << 28 | 4 << 22 | 1
    single = evt21_as_evt2(*np.uint32([[8 << 28, on_at_64_5, edge], [7, 0x8000_0003, 0]]))
    decoder = PayloadDecoder()
    assert event_rows(decoder.decode("evt2", single.view("u1"), 0)) == [
        (3000, x, 5, 1) for x in (64, 65, 95)
    ]
    assert decoder.triggers == [(4000, True)]


@given(st.integers(0, 999), st.integers(0, 300))
def test_evt3_may_be_cut_at_any_word(seed, cut):
    stream = words(*np.random.default_rng(seed).integers(2**16, size=300))
    decoder = PayloadDecoder()
    parts = [decoder.decode("evt3", part, 0) for part in (stream[: 2 * cut], stream[2 * cut :])]
    assert_same_events(Events.join(parts), PayloadDecoder().decode("evt3", stream, 0))


def evt3_word_by_word(stream):
    """The format as its description gives it, for a stream that starts with its time."""
    events = []
    high = 0
    low = 0
    y = 0
    vector_x = 0
    vector_sign = -1
    for word in stream:
        kind, payload = divmod(word, 4096)
        sign = 2 * (payload >> 11) - 1
        place = payload & 0x7FF
        t_ns = 1000 * (4096 * high + low)
        if kind == 0:
            y = place
        elif kind == 2:
            events.append((t_ns, place, y, sign))
        elif kind == 3:
            vector_x = place
            vector_sign = sign
        elif kind in (4, 5):
            length = 12 if kind == 4 else 8
            bits = [bit for bit in range(length) if payload >> bit & 1]
            events += [(t_ns, vector_x + bit, y, vector_sign) for bit in bits]
            vector_x += length
        elif kind == 6:
            low = payload
        elif kind == 8:
            high = payload
    return events


@given(st.integers(0, 999))
def test_evt3_gives_what_reading_word_by_word_does(seed):
    stream = np.random.default_rng(seed).integers(2**16, size=400)
    is_time_high = stream >> 12 == 8
    stream[is_time_high] = np.sort(stream[is_time_high])
    stream = [0x8000, 0x6000, *stream.tolist()]
    events = PayloadDecoder().decode("evt3", words(*stream), 0)
    assert event_rows(events) == evt3_word_by_word(stream)


@given(st.sampled_from([one for one in ENCODINGS if one != "trigger"]), st.integers(0, 999))
def test_random_payloads_give_valid_events(encoding, seed):
    payload = np.random.default_rng(seed).integers(256, size=4000, dtype=np.uint8)
    assert set(PayloadDecoder().decode(encoding, payload, 0).polarity) == {-1, 1}


@settings(max_examples=200)
@given(st.booleans(), st.integers(0, 120), st.integers(0, 255))
def test_damaged_messages_give_our_error_or_no_more_events_than_fit(is_packet, position, byte):
    events = random_events(0, 12)
    whole = encode_cdr_packet(Packet(events, 9, 9)) if is_packet else cdr_event_array(events)
    decoder = MessageDecoder(PACKET_TYPE if is_packet else ARRAY_TYPE)
    with pytest.raises(RecordingError):
        decoder.decode(whole[:position])
    with contextlib.suppress(RecordingError):
        assert (
            len(decoder.decode(whole[:position] + bytes([byte]) + whole[position + 1 :]).events)
            <= 13
        )
