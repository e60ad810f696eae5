"""Each decoder against a few bytes that were worked out from its format, with no encoder between.

Underscores part the fields of a word, from its highest bit down. An event is (t_ns, x, y, sign).
"""

import struct

import pytest

from evsnn_core import open_recording
from evsnn_core.io.messages.wire import MessageDecoder
from evsnn_core.io.readers.ecf import decode_chunk
from support import all_events, event_rows

ON = 1
OFF = -1
US = 1000


def words(layout, *values):
    """Words of one `struct` layout, such as `<H`."""
    return b"".join(struct.pack(layout, value) for value in values)


@pytest.fixture
def read(tmp_path):
    """Gives the size and the events of a file with these contents."""

    def read(name, contents, **options):
        path = tmp_path / name
        path.write_bytes(contents)
        recording = open_recording(path, **options)
        return (recording.width, recording.height), event_rows(all_events(path, **options))

    return read


# Type, six low bits of the time, x, y.
EVT2 = words(
    "<I",
    0x8_0000002,  # The time's high bits: 2 * 64 us.
    0b0001_000101_00000000011_00000000111,
    0b0000_111111_01001111111_00111011111,
    0x8_0000003,
    0b1010_000001_00000000000_00000000001,  # A rising trigger.
)
EVT2_EVENTS = [(133 * US, 3, 7, ON), (191 * US, 639, 479, OFF)]

# A type of four bits, and twelve that depend on it.
EVT3 = words(
    "<H",
    0x8_001,  # The time's high bits: 4096 us.
    0x6_002,  # Its low bits.
    0x0_005,  # The row.
    0x2_803,  # One event, ON by bit 11.
    0x3_010,  # Vectors start at x 16, and are OFF.
    0x4_801,  # Twelve pixels: the first and the last.
    0x5_081,  # Eight more: the first and the last.
    0x6_003,
    0xA_000,  # A falling trigger.
)
EVT3_EVENTS = [(4098 * US, 3, 5, ON), *((4098 * US, x, 5, OFF) for x in (16, 27, 28, 35))]

LIBCAER_CMP = words(
    "<H",
    0x0_001,  # The time's high bits: 4096 us.
    0x1_002,  # Its low bits.
    0x2_005,  # The column.
    0x3_003,  # One event, OFF by bit 11.
    0x4_810,  # Vectors start at y 16, and are ON.
    0x5_080,  # Eight pixels: the last.
    0x5_001,  # Eight more: the first.
)

# x, y, polarity and whether it is valid; then the microseconds.
LIBCAER = words(
    "<I",
    *(0b000000000000011_000000000000111_1_1, 2**31 - 1),
    *(0b000000000000100_000000000000100_1_0, 2**31 - 1),
    *(0b000000101011001_000000100000011_0_1, 4),  # The count has wrapped.
)

# Polarity in the highest bit and y, then x, then nanoseconds.
MONO = words("<Q", 0x8007_0003_000001F4, 0x01DF_027F_FFFFFFFF)
TRIGGERS = words("<Q", 0x80000000_00000005, 0x00000000_00000009)

BASE_NS = 2**32
PAYLOADS = {
    "evt2": (EVT2, EVT2_EVENTS, [(193 * US, True)]),
    "evt3": (EVT3, EVT3_EVENTS, [(4099 * US, False)]),
    "libcaer_cmp": (
        LIBCAER_CMP,
        [(BASE_NS + 4098 * US, 5, y, sign) for y, sign in ((3, OFF), (23, ON), (24, ON))],
        [],
    ),
    "libcaer": (
        LIBCAER,
        [(BASE_NS + (2**31 - 1) * US, 3, 7, ON), (BASE_NS + (2**31 + 4) * US, 345, 259, OFF)],
        [],
    ),
    "mono": (MONO, [(BASE_NS + 500, 3, 7, ON), (BASE_NS + 2**32 - 1, 639, 479, OFF)], []),
    "trigger": (TRIGGERS, [], [(BASE_NS + 5, True), (BASE_NS + 9, False)]),
}

CDR_HEAD = bytes.fromhex(
    "00010000"  # Little-endian CDR.
    "07000000 09000000"  # The stamp: 7 s and 9 ns.
    "02000000 6300 0000"  # The frame "c", its NUL, and padding.
    "e0010000 80020000"  # 480 high and 640 wide.
)
ROS1_HEAD = bytes.fromhex(
    "2a000000"  # The message's number.
    "07000000 09000000"
    "01000000 63"  # ROS 1 has no NUL and no padding.
    "e0010000 80020000"
)
HEAD_FIELDS = 7_000_000_009, "c", 640, 480


def head_fields(packet):
    return packet.header_ns, packet.frame_id, packet.width, packet.height


@pytest.mark.parametrize("encoding", PAYLOADS)
def test_event_packets(encoding):
    payload, events, triggers = PAYLOADS[encoding]
    message = CDR_HEAD + words("<Q", 42, BASE_NS)
    message += words("<I", len(encoding) + 1) + encoding.encode() + b"\0"
    message += b"\0"  # It is not big-endian.
    message += bytes(-len(message) % 4)
    message += words("<I", len(payload)) + payload
    packet = MessageDecoder("event_camera_msgs/msg/EventPacket").decode(message)
    assert head_fields(packet) == HEAD_FIELDS
    assert packet.sequence == 42
    assert event_rows(packet.events) == events
    assert list(packet.triggers) == triggers


@pytest.mark.parametrize("is_cdr", [False, True])
def test_event_arrays(is_cdr):
    # A count, and then x, y, seconds, nanoseconds and polarity. CDR aligns each, here with ee.
    ros1 = "02000000  0300 0700 01000000 f4010000 01     7f02 df01      02000000 00000000 00"
    cdr = " 02000000  0300 0700 01000000 f4010000 01 ee  7f02 df01 eeee 02000000 00000000 00"
    message = CDR_HEAD + bytes.fromhex(cdr) if is_cdr else ROS1_HEAD + bytes.fromhex(ros1)
    packet = MessageDecoder("dvs_msgs/msg/EventArray", is_cdr=is_cdr).decode(message)
    assert head_fields(packet) == HEAD_FIELDS
    assert event_rows(packet.events) == [(1_000_000_500, 3, 7, ON), (2_000_000_000, 639, 479, OFF)]


@pytest.mark.parametrize(
    ("version", "body", "events"), [("2.0", EVT2, EVT2_EVENTS), ("3.0", EVT3, EVT3_EVENTS)]
)
def test_raw_files(read, version, body, events):
    header = f"% evt {version}\n% geometry 640x480\n% end\n".encode()
    assert read("a.raw", header + body) == ((640, 480), events)


def test_raw_files_of_evt21(read):
    header = b"% format EVT21;height=320;width=320\n% end\n"
    # The low half of each word is a mask of 32 pixels, and the high half is as in EVT 2.0.
    body = words("<I", 0, 0x8_0000002, 0x8000_0002, 0b0001_000101_00001000000_00000000111)
    events = [(133 * US, 65, 7, ON), (133 * US, 95, 7, ON)]
    assert read("a.raw", header + body) == ((320, 320), events)


# Polarity, y, x.
DAT_ADDRESSES = {
    1: (0b1_00000111_000000011, 0b0_11101111_100101111),
    2: (0b0001_00000000000111_00000000000011, 0b0000_00000011101111_00000100101111),
}


@pytest.mark.parametrize("version", DAT_ADDRESSES)
def test_dat_files(read, version):
    header = f"% Version {version}\n% Height 240\n% Width 304\n".encode()
    type_and_size = bytes([12, 8])
    first, second = DAT_ADDRESSES[version]
    body = words("<I", 1000, first, 1001, second)
    events = [(1000 * US, 3, 7, ON), (1001 * US, 303, 239, OFF)]
    assert read("a.dat", header + type_and_size + body) == ((304, 240), events)


def test_aedat2_of_a_davis(read):
    header = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.DAVIS240C\r\n"
    # Whether it is part of a frame, y from the bottom, x from the right, polarity, and the rest.
    body = words(
        ">I",
        *(0b0_000000111_0000000011_1_00000000000, 1000),
        *(0b1_000000111_0000000011_0_00011111111, 1001),
        *(0b0_010110011_0011101111_0_00000000000, 1002),
    )
    events = [(1000 * US, 236, 172, ON), (1002 * US, 0, 0, OFF)]
    assert read("a.aedat", header + body) == ((240, 180), events)


def test_aedat2_of_a_dvs128(read):
    header = b"#!AER-DAT2.0\r\n# AEChip: ch.unizh.ini.jaer.chip.retina.DVS128\r\n"
    # y from the bottom, x from the right, and a bit that is set for OFF.
    body = words(">I", 0b0000111_0000011_0, 1000, 0b1111111_1111111_1, 1001)
    events = [(1000 * US, 124, 120, ON), (1001 * US, 0, 0, OFF)]
    assert read("a.aedat", header + body) == ((128, 128), events)


def test_aedat4(read):
    streams = (
        b'<dv><node name="outInfo"><node name="0"><attr key="typeIdentifier">EVTS</attr>'
        b'<node name="info"><attr key="sizeX">346</attr><attr key="sizeY">260</attr></node>'
        b"</node></node></dv>"
    )
    header = bytes.fromhex(
        "14000000 494f4845"  # A FlatBuffer whose table is at byte 20, and its name, IOHE.
        "0a00 1400 0c00 0400 1000 0000"  # Two lengths, where the three fields lie, and padding.
        "0c000000"  # The table. That list is 12 bytes back.
        "ffffffffffffffff 00000000"  # No index, and no compression.
        "04000000"  # The list of streams is four bytes on.
    )
    header += words("<I", len(streams)) + streams + b"\0"
    packet = bytes.fromhex(
        "00000000 40000000"  # Stream 0, and 64 bytes.
        "3c000000 10000000 45565453"  # A FlatBuffer of 60, its table at 16, and its name, EVTS.
        "0600 0800 0400 0000"  # Two lengths, where the one field lies, and padding.
        "08000000 04000000 02000000"  # The table, which points at two events.
        "e803000000000000 0300 0700 01 000000"  # Microseconds, x, y, polarity and padding.
        "e903000000000000 5901 0301 00 000000"
    )
    contents = b"#!AER-DAT4.0\r\n" + words("<I", len(header)) + header + packet
    events = [(1000 * US, 3, 7, ON), (1001 * US, 345, 259, OFF)]
    assert read("a.aedat4", contents) == ((346, 260), events)


def test_event_stream_of_a_dvs(read):
    header = b"Event Stream" + bytes([2, 0, 0, 1]) + words("<H", 304, 240)
    # Microseconds since the last event and polarity; then x, and y from the bottom.
    body = bytes([0b0000101_1]) + words("<H", 3, 7)
    body += bytes([0b1111111_1])  # 127 us pass.
    body += bytes([0b1111111_0])  # A reset, which takes no time.
    body += bytes([0b0000010_0]) + words("<H", 303, 239)
    events = [(5 * US, 3, 232, ON), (134 * US, 303, 0, OFF)]
    assert read("a.es", header + body) == ((304, 240), events)


def test_event_stream_of_an_atis(read):
    header = b"Event Stream" + bytes([2, 0, 0, 2]) + words("<H", 304, 240)
    # As for a DVS, with a last bit that marks a measurement of brightness.
    body = bytes([0b000101_1_0]) + words("<H", 3, 7)
    body += bytes([0b000100_0_1]) + words("<H", 3, 7)
    body += bytes([0b111111_11])  # Three times 63 us pass.
    body += bytes([0b000010_0_0]) + words("<H", 303, 239)
    events = [(5 * US, 3, 232, ON), (200 * US, 303, 0, OFF)]
    assert read("a.es", header + body) == ((304, 240), events)


def test_nmnist(read):
    # x, y, and then polarity in the highest bit of a big-endian time of 23 bits.
    contents = bytes.fromhex("03 07 8003e8   21 20 010000")
    events = [(1000 * US, 3, 7, ON), (65536 * US, 33, 32, OFF)]
    assert read("a.bin", contents, size=(34, 34))[1] == events


def test_text(read):
    contents = b"240 180\n1504645177.000003 3 7 1\n1504645177.000014 239 179 0\n"
    events = [(1504645177_000003000, 3, 7, ON), (1504645177_000014000, 239, 179, OFF)]
    assert read("a.txt", contents) == ((240, 180), events)


# Runs of a step and a count. A step of 15 marks a digit of a long step, here 0x12.
ECF_TIMES = bytes([0x0_2, 0x3_1, 0xF_2, 0xF_1, 0x0_1])
ECF_ROWS = words("<H", 0b01010111100_00011, 0b00000001001_00001)  # Three of 700, and one of 9.
ECF_BY_MODE = {
    # Each x with a mask of the five pixels after it, and then runs of polarity.
    0: ECF_ROWS
    + words("<H", 0b01111101000_01001, 0b00001100100_00000)
    + bytes([0b1_0000010, 0b0_0000010]),
    # 2x + p is 7d1, 7d5, 7da and 0c8. The middle two are split among three words.
    1: ECF_ROWS + words("<H", 0x7D1_5, 0x7D_DA, 0x7_0C8),
    # The same with y before each: 2bc7d1, 2bc7d5, 2bc7da and 0090c8.
    2: words("<I", 0x2BC7D1_D5, 0x2BC7_C7DA, 0x2B_0090C8),
}


@pytest.mark.parametrize("mode", ECF_BY_MODE)
def test_ecf_chunks(mode):
    head = words("<I", 4 << 2 | mode) + words("<q", 1000)
    columns = decode_chunk(head + ECF_TIMES + ECF_BY_MODE[mode])
    assert {name: values.tolist() for name, values in columns.items()} == {
        "t": [1000, 1000, 1003, 1021],
        "x": [1000, 1002, 1005, 100],
        "y": [700, 700, 700, 9],
        "p": [1, 1, 0, 0],
    }
