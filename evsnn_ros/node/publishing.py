"""Publishes one camera's outputs: images, camera info, spike rates, a preview and progress."""

from __future__ import annotations

from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, UInt64

from evsnn_core.camera.calibration import Calibration
from evsnn_core.pipeline.reconstructor import Frame, Reconstructor
from evsnn_ros.messages import image_message, info_message, key_values
from evsnn_ros.topics import LATCHED, camera_topic

_DEPTH = 100
_PREVIEW_COLOURS = np.array([[40, 90, 255], [245, 245, 245], [235, 50, 40]], np.uint8)
"""For a pixel with OFF events, with none, and with ON events."""


def status_name(node: Node, side: str, subject: str) -> str:
    """Name a diagnostic status. All such names start alike, so that the aggregator groups them."""
    node_name = node.get_fully_qualified_name()
    which = "" if node_name == "/evsnn" else f"({node_name})"
    return " ".join(filter(None, ["evsnn:", side, subject, which]))


class Publishers:
    def __init__(self, node: Node, side: str, *, rectifies: bool) -> None:
        def offer(kind: type, name: str, qos: QoSProfile | int = _DEPTH) -> Any:
            return node.create_publisher(kind, camera_topic(side, name), qos)

        self._name = status_name(node, side, "spike rates")
        self._images = offer(Image, "image_raw")
        self._rectified = offer(Image, "image_rect") if rectifies else None
        self._info = offer(CameraInfo, "camera_info")
        self._preview = offer(Image, "events_preview", 2)
        self._spike_rates = offer(DiagnosticArray, "spike_rates")
        self._progress = offer(UInt64, "progress", LATCHED)

    def frame(
        self,
        header: Header,
        frame: Frame,
        calibration: Calibration | None,
        reconstructor: Reconstructor,
    ) -> None:
        height, width = frame.image.shape
        self._info.publish(info_message(header, calibration or Calibration(width, height)))
        self._images.publish(image_message(header, frame.image))
        if self._rectified and calibration:
            self._rectified.publish(image_message(header, calibration.rectify(frame.image)))
        if self._spike_rates.get_subscription_count():
            state = "stepped" if frame.steps else "held"
            values = key_values(frame.spike_rates)
            status = DiagnosticStatus(name=self._name, message=state, values=values)
            self._spike_rates.publish(DiagnosticArray(header=header, status=[status]))
        if self._preview.get_subscription_count():
            signs = reconstructor.event_signs(frame)
            self._preview.publish(image_message(header, _PREVIEW_COLOURS.take(signs + 1, 0)))

    def progress(self, sequence: int) -> None:
        """Tell the player the number of the last packet that is finished."""
        self._progress.publish(UInt64(data=sequence))
