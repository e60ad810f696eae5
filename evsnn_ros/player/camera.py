"""One camera of a replay: its topics, and how far the node has got with its events."""

from __future__ import annotations

import time

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import UInt64

from evsnn_core.camera.events import Events
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import EvsnnError
from evsnn_core.io import Picture, Recording
from evsnn_core.io.messages.topics import PACKET_TYPE
from evsnn_core.io.messages.wire import encode_cdr_packet
from evsnn_ros.messages import header_message, image_message, info_message, message_class
from evsnn_ros.topics import LATCHED, camera_topic

MAX_IN_FLIGHT = 16
"""The player waits when the node has this many of its packets still to finish."""
_ASK_AGAIN_S = 2.0


def lossless(depth: int) -> QoSProfile:
    """Give the QoS with which a publisher loses no message.

    Zenoh drops even reliable messages when congested, unless all are kept. Under DDS, keeping all
    would let one dead subscriber block the replay.
    """
    if "zenoh" in get_rmw_implementation_identifier():
        return QoSProfile(history=HistoryPolicy.KEEP_ALL)
    return QoSProfile(depth=depth)


class PlayedCamera:
    """Numbers the packets that it sends. The `target` node answers with the last one finished."""

    def __init__(self, player: Node, side: str, recording: Recording, target: str) -> None:
        self._frame_id = next(recording.packets()).frame_id or side or "camera"
        self.events = player.create_publisher(
            message_class(PACKET_TYPE), camera_topic(side, "events"), lossless(2 * MAX_IN_FLIGHT)
        )
        self._images = player.create_publisher(Image, camera_topic(side, "image_raw"), 100)
        progress = camera_topic(side, "progress").replace("~", target)
        player.create_subscription(UInt64, progress, self._note_progress, LATCHED)
        # The numbers start above any that the node may still be showing from an earlier replay.
        self._sent = time.time_ns()
        self._finished = self._sent
        self._last_sent_s = 0.0
        self._size = recording.width, recording.height
        try:
            self._calibration = recording.calibration()
        except EvsnnError as error:
            player.get_logger().error(f"refused the recording's calibration: {error}")
            self._calibration = None
        self.info = None
        if self._calibration:
            kept = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self.info = player.create_publisher(CameraInfo, camera_topic(side, "camera_info"), kept)
            self.info.publish(info_message(header_message(0, self._frame_id), self._calibration))

    def has_room(self, in_flight: int) -> bool:
        """Whether the node is less than this many messages behind."""
        if self._sent - self._finished < in_flight:
            return True
        # If the node restarted or the link broke, only a new message brings a new answer.
        if time.monotonic() - self._last_sent_s > _ASK_AGAIN_S:
            self.send_events(Packet(Events.allocate(), *self._size))
        return False

    def send_events(self, packet: Packet) -> None:
        self._sent += 1
        self._last_sent_s = time.monotonic()
        self._size = packet.width, packet.height
        numbered = packet._replace(sequence=self._sent, frame_id=self._frame_id)
        self.events.publish(encode_cdr_packet(numbered))

    def send_frame(self, frame: Picture) -> None:
        header = header_message(frame.t_ns, self._frame_id)
        self._images.publish(image_message(header, frame.image))
        if self.info and self._calibration:
            self.info.publish(info_message(header, self._calibration))

    def _note_progress(self, message: UInt64) -> None:
        self._finished = max(self._finished, min(message.data, self._sent))
