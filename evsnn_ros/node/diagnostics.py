"""Publishes each camera's health on /diagnostics, and logs what is wrong."""

from __future__ import annotations

from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from evsnn_ros.node.camera import Camera
from evsnn_ros.node.health_watch import HealthWatch
from evsnn_ros.node.publishing import status_name
from evsnn_ros.parameters import NodeSettings

REPORT_EVERY_S = 1.0


class Diagnostics:
    def __init__(self, node: Node, cameras: Sequence[Camera], settings: NodeSettings) -> None:
        self._node = node
        self._watches = [
            HealthWatch(status_name(node, camera.side, "reconstruction"), camera, settings)
            for camera in cameras
        ]
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def report(self) -> None:
        report = DiagnosticArray(status=[watch.status() for watch in self._watches])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
        for watch, status in zip(self._watches, report.status, strict=True):
            if watch.is_worth_logging:
                self._node.get_logger().warning(status.message, throttle_duration_sec=10)

    def report_changes(self) -> None:
        """Report at once if events have stopped or resumed, so that a robot knows it is blind."""
        if any(watch.has_died_or_returned for watch in self._watches):
            self.report()

    def log_totals(self) -> None:
        for watch in self._watches:
            totals = (f"{name} {total}" for name, total in watch.totals().items())
            self._node.get_logger().info(", ".join(totals))
