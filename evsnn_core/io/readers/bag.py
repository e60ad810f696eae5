"""Reads ROS 1 bags and ROS 2 bags (SQLite and MCAP) without ROS."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import NS_PER_S, check_sensor_size
from evsnn_core.camera.packets import Packet, typical_first_ns
from evsnn_core.errors import RecordingError
from evsnn_core.io.images import gray_levels
from evsnn_core.io.messages.topics import (
    CAMERA_INFO_TYPE,
    EVENT_TYPES,
    IMAGE_TYPE,
    IMU_TYPE,
    choose_topic,
    select_visible_topics,
)
from evsnn_core.io.messages.wire import MessageDecoder, decode_imu
from evsnn_core.io.readers.bag_files import BagFiles
from evsnn_core.io.readers.size import find_size
from evsnn_core.io.recording import (
    Choices,
    ImuSample,
    Picture,
    Recording,
    readable_frames,
    reading,
)
from evsnn_core.option_names import option_names

_SEEK_MARGIN_NS = 2 * NS_PER_S


class BagRecording(Recording):
    def __init__(self, path: Path, choices: Choices) -> None:
        self._path = path
        self._bag = BagFiles(path)
        self._types = select_visible_topics(self._bag.types, choices.topic)
        self._is_cdr = not self._bag.is_ros1
        self._size = choices.size
        self.size_source = "option" if choices.size else "file"
        topics = [name for name, kind in self._types.items() if kind in EVENT_TYPES]
        if not topics:
            held = ", ".join(f"{name} ({kind})" for name, kind in self._bag.types.items())
            if set(self._bag.types.values()) & set(EVENT_TYPES):
                held += f"; a hidden topic is read only if {option_names().topic} names it"
            raise RecordingError(f"it has no event topic; it holds {held or 'no messages'}")
        self.topic = choose_topic(topics, choices.topic, choices.side)
        self._frame_topic = self._beside(IMAGE_TYPE, "image_raw")
        self.packet_count = self._bag.counts[self.topic]
        self.frame_count = self._bag.counts[self._frame_topic]
        self._inspect()

    def packets(self, near_ns: int | None = None) -> Iterator[Packet]:
        start_ns = None
        if near_ns is not None and self._recorded_after_ns is not None:
            start_ns = max(near_ns + self._recorded_after_ns - _SEEK_MARGIN_NS, 0)
        with reading(self._path):
            packets = self._decoded(start_ns)
            if start_ns and near_ns is not None:
                first = next(packets, None)
                # The bag's clock and the events' need not keep pace, as in a re-recorded replay.
                if first and len(first.events) and first.events.t_ns[0] <= near_ns:
                    yield first
                else:
                    packets = self._decoded(None)
            yield from packets

    def frames(self) -> Iterator[Picture]:
        if self._frame_topic:
            with reading(self._path):
                messages = (data for _, data in self._bag.messages(self._frame_topic))
                yield from readable_frames(self._path, messages, self._picture)

    def imu(self) -> Iterator[ImuSample]:
        topic = self._beside(IMU_TYPE, "imu")
        everywhere = [name for name, kind in self._types.items() if kind == IMU_TYPE]
        # An event camera without an IMU of its own is often recorded with one that is not.
        if not topic and len(everywhere) == 1:
            topic = everywhere[0]
        if topic:
            with reading(self._path):
                for _, data in self._bag.messages(topic):
                    yield decode_imu(data, is_cdr=self._is_cdr)

    def calibration(self) -> Calibration | None:
        topic = self._beside(CAMERA_INFO_TYPE, "camera_info")
        if not topic:
            return None
        with reading(self._path):
            _, data = self._first_message(topic)
            message = self._deserialized(data, CAMERA_INFO_TYPE)
        return Calibration.from_message(message)

    def files(self) -> Iterator[Path]:
        return iter(self._bag.paths)

    def _inspect(self) -> None:
        """Learn the sensor size, and how the bag's index relates to the events' times."""
        decoder = MessageDecoder(self._types[self.topic], is_cdr=self._is_cdr)
        recorded_ns, data = self._first_message(self.topic)
        first = decoder.decode(data)
        can_seek = len(first.events) and not decoder.carries_time
        self._recorded_after_ns: int | None = None
        """How far the bag's clock is ahead of the events'. None if it must be read in order."""
        if can_seek:
            self._recorded_after_ns = recorded_ns - typical_first_ns(first.events.t_ns)
        if not self._size and not (first.width and first.height):
            known = self.calibration()
            hint = ((known.width, known.height), "calibration") if known else None
            events = (one.events for one in self._unsized(None))
            self._size, self.size_source = find_size(hint, self.frames(), events)
        self.width, self.height = self._size or (first.width, first.height)
        check_sensor_size(self.width, self.height)

    def _first_message(self, topic: str) -> tuple[int, bytes]:
        with closing(self._bag.messages(topic)) as messages:
            first = next(messages, None)
        if first is None:
            raise RecordingError(f"its index lists messages on {topic}, but it holds none")
        return first

    @functools.cached_property
    def _store(self) -> Any:
        from rosbags.typesys import Stores, get_typestore

        return get_typestore(Stores.ROS2_HUMBLE if self._is_cdr else Stores.ROS1_NOETIC)

    def _deserialized(self, data: bytes, kind: str) -> Any:
        deserialize = self._store.deserialize_cdr if self._is_cdr else self._store.deserialize_ros1
        return deserialize(data, kind)

    def _picture(self, data: bytes) -> Picture:
        message = self._deserialized(data, IMAGE_TYPE)
        stamp = message.header.stamp
        return Picture(stamp.sec * NS_PER_S + stamp.nanosec, gray_levels(message))

    def _unsized(self, start_ns: int | None) -> Iterator[Packet]:
        """The packets, with whatever sensor size the messages state, which may be none."""
        decoder = MessageDecoder(self._types[self.topic], is_cdr=self._is_cdr)
        for recorded_ns, data in self._bag.messages(self.topic, start_ns):
            try:
                packet = decoder.decode(data)
            except RecordingError as error:
                where = f"the message at {recorded_ns / 1e9:.6f} s on {self.topic}"
                raise RecordingError(f"{where}: {error}") from error
            yield packet

    def _decoded(self, start_ns: int | None) -> Iterator[Packet]:
        for packet in self._unsized(start_ns):
            if self._size:
                width, height = self._size
                packet = packet._replace(width=width, height=height)
            check_sensor_size(packet.width, packet.height)
            yield packet

    def _beside(self, wanted: str, usual_name: str) -> str:
        """The topic of this type in the events' namespace; empty if there is none."""
        namespace = self.topic.rpartition("/")[0]
        beside = [
            name
            for name, kind in self._types.items()
            if kind == wanted and name.rpartition("/")[0] == namespace
        ]
        return min(beside, key=lambda name: (not name.endswith(usual_name), len(name)), default="")
