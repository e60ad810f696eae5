"""Reads and writes the bytes of event, image and IMU messages, for bags and for the node.

ROS 2 serialises messages as CDR, which pads each number to a multiple of its size. ROS 1 does not.
A generic deserialiser makes a Python object for each event, which is hundreds of times slower.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Bytes
from evsnn_core.camera.columns import to_signs
from evsnn_core.camera.events import NS_PER_S, Events
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import RecordingError
from evsnn_core.io.images import gray_levels
from evsnn_core.io.messages.codecs import PayloadDecoder, encode_mono, encode_triggers
from evsnn_core.io.messages.topics import EVENT_TYPES, PACKET_TYPES
from evsnn_core.io.recording import ImuSample

_CDR_LITTLE_ENDIAN = b"\x00\x01\x00\x00"
_PREFIX_BYTES = 4
"""Before a header's stamp come CDR's four bytes, or ROS 1's sequence number."""
_IMU_VALUES = 37

_BYTE = struct.Struct("<B")
_COUNT = struct.Struct("<I")
_TWO_COUNTS = struct.Struct("<II")
_CDR_STAMP = struct.Struct("<iI")
_SEQUENCE_AND_TIME = struct.Struct("<Qq")

_ROS1_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("sec", "<u4"), ("nsec", "<u4"), ("on", "u1")])
# Each CDR event but the first starts in the padding after the one before: two bytes early.
_CDR_EVENT = np.dtype(
    [("x", "<u2"), ("y", "<u2"), ("padding", "V2"), ("sec", "<i4"), ("nsec", "<u4"), ("on", "u1")]
)
_CDR_EVENT_STRIDE = 16


class _Cursor:
    """Reads the fields of one message in order."""

    def __init__(self, data: bytes, *, is_cdr: bool) -> None:
        self.data = data
        self.is_cdr = is_cdr
        self._position = _PREFIX_BYTES
        if is_cdr and data[:2] != _CDR_LITTLE_ENDIAN[:2]:
            raise RecordingError("the message is not little-endian CDR")

    def skip(self, size: int, alignment: int = 1) -> int:
        """Pass over a field of `size` bytes, and give the position at which it starts."""
        start = self._position
        if self.is_cdr:
            start += (_PREFIX_BYTES - start) % alignment
        self._position = start + size
        if self._position > len(self.data):
            raise RecordingError(
                f"the message has {len(self.data)} bytes but needs {self._position}"
            )
        return start

    def numbers(self, layout: struct.Struct, alignment: int = 4) -> tuple[int, ...]:
        return layout.unpack_from(self.data, self.skip(layout.size, alignment))

    def text(self) -> str:
        (length,) = self.numbers(_COUNT)
        start = self.skip(length)
        return str(self.data[start : start + length], "utf-8", "replace").rstrip("\0")

    def byte_array(self) -> Bytes:
        (length,) = self.numbers(_COUNT)
        return np.frombuffer(self.data, np.uint8, length, self.skip(length))

    def header(self) -> tuple[int, str]:
        """The stamp in nanoseconds, and the frame's name."""
        seconds, nanoseconds = self.numbers(_CDR_STAMP if self.is_cdr else _TWO_COUNTS)
        return seconds * NS_PER_S + nanoseconds, self.text()


def _array_events(cursor: _Cursor) -> Events:
    """The events of an `EventArray`, which has a record for each."""
    (count,) = cursor.numbers(_COUNT)
    if not count:
        return Events.allocate()
    if cursor.is_cdr:
        start = cursor.skip(_CDR_EVENT_STRIDE * count - 3)  # No padding follows the last event.
        records = np.ndarray(count, _CDR_EVENT, cursor.data, start - 2, _CDR_EVENT_STRIDE)
    else:
        start = cursor.skip(_ROS1_EVENT.itemsize * count)
        records = np.frombuffer(cursor.data, _ROS1_EVENT, count, start)
    t_ns = records["sec"].astype(np.int64) * NS_PER_S + records["nsec"]
    signs = to_signs(records["on"] != 0)
    events = Events(t_ns, records["x"].copy(), records["y"].copy(), signs)
    events.x[0], events.y[0] = struct.unpack_from("<HH", cursor.data, start)
    return events


class MessageDecoder:
    """Decodes the messages of one topic, in order."""

    def __init__(self, message_type: str, *, is_cdr: bool = True) -> None:
        if message_type not in EVENT_TYPES:
            raise RecordingError(f"{message_type} is not one of {', '.join(EVENT_TYPES)}")
        self._is_cdr = is_cdr
        self._payloads = PayloadDecoder() if message_type in PACKET_TYPES else None

    @property
    def carries_time(self) -> bool:
        """Whether a message's times can be known only from all those before it."""
        return self._payloads is not None and self._payloads.has_time

    def decode(self, data: bytes) -> Packet:
        cursor = _Cursor(data, is_cdr=self._is_cdr)
        header_ns, frame_id = cursor.header()
        height, width = cursor.numbers(_TWO_COUNTS)
        if self._payloads is None:
            return Packet(_array_events(cursor), width, height, header_ns, frame_id)
        sequence, base_ns = cursor.numbers(_SEQUENCE_AND_TIME, alignment=8)
        encoding = cursor.text()
        (is_bigendian,) = cursor.numbers(_BYTE, alignment=1)
        if is_bigendian:
            raise RecordingError("big-endian event packets are not supported")
        events = self._payloads.decode(encoding, cursor.byte_array(), base_ns)
        triggers = tuple(self._payloads.triggers)
        return Packet(events, width, height, header_ns, frame_id, sequence, triggers)


def encode_ros1_array(packet: Packet) -> bytes:
    """A ROS 1 `dvs_msgs/EventArray`."""
    events = packet.events
    records = np.empty(len(events), _ROS1_EVENT)
    records["x"] = events.x
    records["y"] = events.y
    records["on"] = events.polarity > 0
    seconds = events.t_ns // NS_PER_S
    records["sec"] = seconds
    records["nsec"] = events.t_ns - seconds * NS_PER_S
    head = _ros1_header(packet.header_ns, packet.frame_id, packet.sequence or 0)
    return head + struct.pack("<3I", packet.height, packet.width, len(events)) + records.tobytes()


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def _cdr_header(stamp_ns: int, frame_id: str) -> bytes:
    name = frame_id.encode() + b"\0"
    return struct.pack(f"<iII{len(name)}s", *divmod(stamp_ns, NS_PER_S), len(name), name)


def _ros1_header(stamp_ns: int, frame_id: str, sequence: int = 0) -> bytes:
    name = frame_id.encode()
    return struct.pack(f"<4I{len(name)}s", sequence, *divmod(stamp_ns, NS_PER_S), len(name), name)


def encode_cdr_packet(packet: Packet) -> bytes:
    """A ROS 2 `EventPacket` of the packet's events, or of its triggers if it has only those.

    Their times must span less than 2^32 ns.
    """
    if len(packet.events) or not packet.triggers:
        base_ns = int(packet.events.t_ns.min()) if len(packet.events) else packet.header_ns
        encoding = b"mono\0"
        payload = encode_mono(packet.events, base_ns)
    else:
        base_ns = min(packet.triggers).t_ns
        encoding = b"trigger\0"
        payload = encode_triggers(packet.triggers, base_ns)
    head = _cdr_header(packet.header_ns, packet.frame_id)
    head = _padded(head, 4) + struct.pack("<II", packet.height, packet.width)
    head = _padded(head, 8) + struct.pack("<QqI", packet.sequence or 0, base_ns, len(encoding))
    head += encoding + b"\0"  # It is not big-endian.
    head = _padded(head, 4) + struct.pack("<I", len(payload))
    return _CDR_LITTLE_ENDIAN + head + payload


def decode_stamp(data: bytes) -> int:
    """The stamp of any ROS 2 message that starts with a header, in nanoseconds."""
    return _Cursor(data, is_cdr=True).header()[0]


class _Image(NamedTuple):
    """The fields of `sensor_msgs/Image` that `gray_levels` reads."""

    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Bytes


def decode_image(data: bytes) -> tuple[int, Bytes]:
    """The stamp and the gray levels of a ROS 2 `sensor_msgs/Image`."""
    cursor = _Cursor(data, is_cdr=True)
    stamp_ns, _ = cursor.header()
    height, width = cursor.numbers(_TWO_COUNTS)
    encoding = cursor.text()
    (is_bigendian,) = cursor.numbers(_BYTE, alignment=1)
    (step,) = cursor.numbers(_COUNT)
    pixels = cursor.byte_array()
    return stamp_ns, gray_levels(_Image(height, width, encoding, is_bigendian, step, pixels))


def decode_imu(data: bytes, *, is_cdr: bool) -> ImuSample:
    cursor = _Cursor(data, is_cdr=is_cdr)
    stamp_ns, frame_id = cursor.header()
    start = cursor.skip(8 * _IMU_VALUES, alignment=8)
    return ImuSample(stamp_ns, frame_id, np.frombuffer(data, "<f8", _IMU_VALUES, start))


def encode_imu(sample: ImuSample, *, is_cdr: bool) -> bytes:
    values = sample.values.astype("<f8").tobytes()
    if not is_cdr:
        return _ros1_header(sample.t_ns, sample.frame_id) + values
    head = _cdr_header(sample.t_ns, sample.frame_id)
    return _CDR_LITTLE_ENDIAN + _padded(head, 8) + values
