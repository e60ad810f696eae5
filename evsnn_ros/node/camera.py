"""One event camera in the node: its subscriptions, and the thread that runs its worker."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo

from evsnn_core.camera.calibration import Calibration
from evsnn_core.errors import SettingsError
from evsnn_core.io.calibration_files import read_calibration
from evsnn_core.io.messages.topics import CAMERA_INFO_TYPE, IMAGE_TYPE, is_on_side
from evsnn_core.pipeline.live import LiveStream
from evsnn_ros.node.event_source import EventSource
from evsnn_ros.node.follower import Follower
from evsnn_ros.node.imu_watch import ImuWatch
from evsnn_ros.node.inbox import Command
from evsnn_ros.node.publishing import Publishers
from evsnn_ros.node.worker import Worker
from evsnn_ros.parameters import CameraSettings, NodeSettings, declare, resolved_topic
from evsnn_ros.topics import camera_topic, name_within


def _declare_settings(node: Node, side: str, stream: LiveStream) -> CameraSettings:
    prefix = f"{side}." if side else ""
    settings = declare(node, CameraSettings, prefix=prefix)
    if settings.calibration_camera and not settings.calibration:
        raise SettingsError(f"{prefix}calibration_camera has no effect without a calibration")
    if settings.frames_topic and not stream.settings.fuse_frames:
        raise SettingsError(f"{prefix}frames_topic has no effect without fuse_frames")
    return settings


class Camera:
    """`side` is left or right, or empty for the only camera."""

    def __init__(
        self, node: Node, side: str, node_settings: NodeSettings, stream: LiveStream
    ) -> None:
        self._node = node
        self.side = side
        settings = _declare_settings(node, side, stream)
        self._settings = settings
        publishers = Publishers(node, side, rectifies=node_settings.rectify)
        self.events = EventSource(node, side, settings.events_topic, self._queue)
        is_right = self._is_right()
        frame_id = settings.frame_id.replace("{side}", "right" if is_right else "left")
        self.worker = Worker(node, node_settings, stream, publishers, frame_id)
        self._info = Follower(node, [CAMERA_INFO_TYPE], self._receive_info, depth=5, latched=True)
        self._frames = Follower(node, [IMAGE_TYPE], self._queue, depth=5)
        self.imu = ImuWatch(node, self.worker.present_stamp_ns)
        self._last_info: object = None
        if settings.calibration:
            name = settings.calibration_camera or ("cam1" if side == "right" else "")
            self.worker.calibrate(read_calibration(settings.calibration, name, is_right=is_right))
        self._thread = ThreadPoolExecutor(1, "evsnn-worker")
        self.working = self._thread.submit(self.worker.run)

    def search(self) -> None:
        """Look for the publishers of events, and of the topics that go with them."""
        self.events.search()
        self.worker.has_publisher = not self.events.waiting_for
        if not self._settings.calibration:
            self._follow_beside(self._info, "camera_info_topic", "camera_info")
        if self.worker.stream.settings.fuse_frames:
            self._follow_beside(self._frames, "frames_topic", "image_raw")
        if not self.events.waiting_for:
            self.imu.follow(self._beside("imu"))

    def close(self) -> None:
        self.worker.inbox.close()
        self._thread.shutdown()

    def _is_right(self) -> bool:
        """Tell whether this is the right camera of a pair, by its side or else by its topic."""
        if self.side:
            return self.side == "right"
        topic = name_within(self._node.get_namespace(), self.events.topic) or self.events.topic
        # In a replay the events come from the player, and only the parameter names the camera.
        return is_on_side(topic, "right") or is_on_side(self._settings.events_topic, "right")

    def _beside(self, name: str) -> str:
        """Give the topic of this name in the namespace of the events."""
        return f"{self.events.topic.rpartition('/')[0]}/{name}"

    def _follow_beside(self, follower: Follower, parameter: str, name: str) -> None:
        """Follow the topic that a parameter gives, or else the one so named beside the events."""
        wanted = getattr(self._settings, parameter) or self._beside(name)
        topic = resolved_topic(self._node, parameter, wanted)
        ours = self._node.resolve_topic_name(camera_topic(self.side, name))
        if not self.events.waiting_for and topic != ours:
            follower.follow(topic)

    def _queue(self, type_name: str, data: bytes) -> None:
        self.worker.inbox.put_message(type_name, data)

    def _receive_info(self, _: str, data: bytes) -> None:
        try:
            found = Calibration.from_message(deserialize_message(data, CameraInfo))
        except SettingsError as error:
            self._tell_once(str(error), partial(self.worker.refuse_calibration, error))
        else:
            self._tell_once(found, partial(self.worker.calibrate, found))

    def _tell_once(self, news: object, command: Command) -> None:
        """Pass on only a change, since a driver sends the same CameraInfo with every frame."""
        if news != self._last_info:
            self._last_info = news
            self.worker.inbox.put_command(command)
