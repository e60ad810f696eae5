"""Checks that the IMU beside a camera is stamped in the clock of its images."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.io.messages.topics import IMU_TYPE
from evsnn_core.io.messages.wire import decode_stamp

_SAMPLE_EVERY_S = 0.25
_SAMPLES_TO_JUDGE = 4
_REMEMBERED_S = 3.0
_MAX_APART_NS = NS_PER_S // 10
"""This much is allowed, because the events and the samples of one instant arrive apart."""


class _NowAndThen(ReentrantCallbackGroup):
    """Lets the executor take a message only now and then. The others cost it no time."""

    _next_s = 0.0

    def can_execute(self, entity: Any) -> bool:
        return time.monotonic() >= self._next_s

    def ending_execution(self, entity: Any) -> None:
        self._next_s = time.monotonic() + _SAMPLE_EVERY_S


class ImuWatch:
    """Compares a few IMU stamps a second with the stamps that images get."""

    def __init__(self, node: Node, present_stamp_ns: Callable[[], int | None]) -> None:
        """`present_stamp_ns` gives the stamp that an image of this instant would get, if known."""
        self._node = node
        self._present_stamp_ns = present_stamp_ns
        self._leads_ns: deque[int] = deque(maxlen=_SAMPLES_TO_JUDGE)
        self._sampled_s = 0.0
        self.topic = ""

    @property
    def lead_s(self) -> float:
        """How far the IMU is ahead of the images; 0 unless its last few samples all disagreed."""
        is_recent = time.monotonic() - self._sampled_s < _REMEMBERED_S
        if not is_recent or len(self._leads_ns) < _SAMPLES_TO_JUDGE:
            return 0.0
        least_ns = min(self._leads_ns, key=abs)
        return least_ns / NS_PER_S if abs(least_ns) > _MAX_APART_NS else 0.0

    def follow(self, topic: str) -> None:
        """Subscribe once an IMU publishes there."""
        if self.topic:
            return
        publishers = self._node.get_publishers_info_by_topic(topic)
        if any(one.topic_type == IMU_TYPE for one in publishers):
            self.topic = topic
            newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._node.create_subscription(
                Imu, topic, self._compare, newest, raw=True, callback_group=_NowAndThen()
            )

    def _compare(self, data: bytes) -> None:
        present_ns = self._present_stamp_ns()
        if present_ns is not None:
            self._leads_ns.append(decode_stamp(data) - present_ns)
            self._sampled_s = time.monotonic()
