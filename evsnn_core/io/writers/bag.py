"""Writes ROS 1 bags with MVSEC's message types, and ROS 2 MCAP files."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from evsnn_core.arrays import Bytes
from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.camera.packets import Packet
from evsnn_core.io.messages.topics import CAMERA_INFO_TYPE, IMAGE_TYPE, IMU_TYPE
from evsnn_core.io.messages.wire import encode_imu, encode_ros1_array
from evsnn_core.io.recording import ImuSample

_EVENT_ARRAY = "dvs_msgs/msg/EventArray"
_DEFINITIONS = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\ntime ts\nbool polarity",
    _EVENT_ARRAY: "std_msgs/Header header\nuint32 height\nuint32 width\ndvs_msgs/Event[] events",
}


class BagWriter:
    """Has a method for each kind of message. `write_bag` makes one."""

    def __init__(self, writer: rosbag1.Writer | rosbag2.Writer) -> None:
        self._writer = writer
        self._is_ros1 = isinstance(writer, rosbag1.Writer)
        self._connections: dict[str, Any] = {}
        self._store = get_typestore(Stores.ROS1_NOETIC if self._is_ros1 else Stores.ROS2_HUMBLE)
        for name, definition in _DEFINITIONS.items():
            self._store.register(get_types_from_msg(definition, name))

    def events(self, topic: str, packet: Packet) -> None:
        """Only a ROS 1 bag can take these."""
        self._write(topic, _EVENT_ARRAY, packet.header_ns, encode_ros1_array(packet))

    def image(self, topic: str, t_ns: int, frame_id: str, image: Bytes) -> None:
        height, width = image.shape
        is_bigendian = 0
        fields = (height, width, "mono8", is_bigendian, width, image.ravel())
        self._stamped(topic, IMAGE_TYPE, t_ns, frame_id, *fields)

    def camera_info(self, topic: str, t_ns: int, frame_id: str, camera: Calibration) -> None:
        matrices = (np.array(one, float) for one in (camera.d, camera.k, camera.r, camera.p))
        region = self._make("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
        binning = (0, 0)
        fields = (camera.height, camera.width, camera.distortion_model, *matrices, *binning, region)
        self._stamped(topic, CAMERA_INFO_TYPE, t_ns, frame_id, *fields)

    def imu(self, topic: str, sample: ImuSample) -> None:
        self._write(topic, IMU_TYPE, sample.t_ns, encode_imu(sample, is_cdr=not self._is_ros1))

    def pose(self, topic: str, t_ns: int, position: Sequence[float], xyzw: Sequence[float]) -> None:
        point = self._make("geometry_msgs/msg/Point", *position)
        rotation = self._make("geometry_msgs/msg/Quaternion", *xyzw)
        pose = self._make("geometry_msgs/msg/Pose", point, rotation)
        self._stamped(topic, "geometry_msgs/msg/PoseStamped", t_ns, "world", pose)

    def _make(self, kind: str, *fields: Any) -> Any:
        return self._store.types[kind](*fields)

    def _stamped(self, topic: str, kind: str, t_ns: int, frame_id: str, *fields: Any) -> None:
        stamp = self._make("builtin_interfaces/msg/Time", *divmod(t_ns, NS_PER_S))
        sequence = [0] if self._is_ros1 else []  # ROS 2's header has no sequence number.
        header = self._make("std_msgs/msg/Header", *sequence, stamp, frame_id)
        message = self._make(kind, header, *fields)
        serialize = self._store.serialize_ros1 if self._is_ros1 else self._store.serialize_cdr
        self._write(topic, kind, t_ns, serialize(message, kind))

    def _write(self, topic: str, kind: str, t_ns: int, data: bytes | memoryview) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=self._store
            )
        self._writer.write(self._connections[topic], t_ns, data)


@contextmanager
def write_bag(path: Path) -> Iterator[BagWriter]:
    if path.suffix.lower() != ".mcap":
        with rosbag1.Writer(path) as writer:
            yield BagWriter(writer)
        return
    # Rosbags writes only folders. The MCAP file in one is a whole bag by itself.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        folder = Path(scratch, "bag")
        storage = rosbag2.StoragePlugin.MCAP
        with rosbag2.Writer(folder, version=8, storage_plugin=storage) as modern:
            yield BagWriter(modern)
        next(folder.glob("*.mcap")).replace(path)
