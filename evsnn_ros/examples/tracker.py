"""An example of a downstream node: it tracks corners through images, as a SLAM front end does."""

from __future__ import annotations

import sys
import threading
from typing import Any

import cv2
import numpy as np
import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import Point32
from sensor_msgs.msg import ChannelFloat32, Image, PointCloud

from evsnn_core.arrays import Bytes
from evsnn_ros.messages import image_message
from evsnn_ros.process import POLL_S, run_process
from evsnn_ros.sturdy_node import SturdyNode

NODE_NAME = "evsnn_tracker"
_CORNERS = 150
_SPACING_PX = 8
_MAX_ROUND_TRIP_PX = 0.5
_MATURE_FRAMES = 20
"""A track is drawn red at first, and fully green at this age."""


class Tracker(SturdyNode):
    """Reads `image`. Publishes `~/features` (pixels, `id` and `age`), and draws `~/tracks`."""

    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        self._bridge = CvBridge()
        self._previous: Bytes | None = None
        self._tracks = np.empty((0, 4), np.float32)
        """One row for each track: x, y, id and age."""
        self._next_id = 0
        self._features = self.create_publisher(PointCloud, "~/features", 100)
        self._drawing = self.create_publisher(Image, "~/tracks", 2)
        self.create_subscription(Image, "image", self._receive, 100)

    def _receive(self, message: Image) -> None:
        image = self._bridge.imgmsg_to_cv2(message)
        self._follow(image)
        self._replenish(image)
        self._previous = image
        x, y, ids, ages = self._tracks.T.tolist()
        points = [Point32(x=column, y=row) for column, row in zip(x, y, strict=True)]
        channels = [ChannelFloat32(name="id", values=ids), ChannelFloat32(name="age", values=ages)]
        self._features.publish(PointCloud(header=message.header, points=points, channels=channels))
        if self._drawing.get_subscription_count():
            self._drawing.publish(image_message(message.header, self._draw(image)))

    def _follow(self, image: Bytes) -> None:
        """Move each track into this image, and drop those that cannot be followed back."""
        if self._previous is None or self._previous.shape != image.shape or not len(self._tracks):
            self._tracks = self._tracks[:0]
            return
        flow: Any = cv2.calcOpticalFlowPyrLK
        start = self._tracks[:, :2].copy()
        moved, found, _ = flow(self._previous, image, start, None)
        back, found_back, _ = flow(image, self._previous, moved, None)
        is_found = (found & found_back).ravel().astype(bool)
        round_trip_px = np.hypot(*(back - start).T)
        is_inside = ((moved >= 0) & (moved < image.shape[::-1])).all(1)
        self._tracks[:, :2] = moved
        self._tracks[:, 3] += 1
        self._tracks = self._tracks[is_found & is_inside & (round_trip_px < _MAX_ROUND_TRIP_PX)]

    def _replenish(self, image: Bytes) -> None:
        """Start new tracks at corners that are clear of the present ones."""
        wanted = _CORNERS - len(self._tracks)
        if wanted <= 0:
            return
        free = np.full_like(image, 255)
        for x, y in self._tracks[:, :2].astype(int).tolist():
            cv2.circle(free, (x, y), _SPACING_PX, 0, -1)
        corners = cv2.goodFeaturesToTrack(image, wanted, 0.02, _SPACING_PX, mask=free)
        if corners is not None:
            ids = self._next_id + np.arange(len(corners))
            self._next_id += len(corners)
            ages = np.zeros_like(ids)
            fresh = np.column_stack([corners.reshape(-1, 2), ids, ages])
            self._tracks = np.vstack([self._tracks, fresh], dtype=np.float32)

    def _draw(self, image: Bytes) -> Bytes:
        canvas = np.dstack([image] * 3)
        for x, y, _, age in self._tracks.astype(int).tolist():
            green = 255 * min(age, _MATURE_FRAMES) // _MATURE_FRAMES
            cv2.circle(canvas, (x, y), 2, (255 - green, green, 0), -1)
        return canvas


def _spin(stop: threading.Event) -> None:
    node = Tracker()
    while not stop.is_set():
        rclpy.spin_once(node, timeout_sec=POLL_S)
    node.destroy_node()


def main() -> int:
    return run_process(NODE_NAME, _spin)


if __name__ == "__main__":
    sys.exit(main())
