"""A ROS node for benchmarks, which spins on a thread of its own."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node


class Listener(Node):
    def __init__(self) -> None:
        super().__init__("evsnn_benchmark")
        self._reports = self.collect(DiagnosticArray, "/diagnostics")

    def collect(self, kind: type, topic: str) -> list[Any]:
        messages: list[Any] = []
        self.create_subscription(kind, topic, messages.append, 1000)
        return messages

    def next_report(self) -> list[dict[str, str]]:
        """Wait for the node's next diagnostics, and give each camera's values."""
        self._reports.clear()
        wait_until(lambda: self._reports)
        return [
            {one.key: one.value for one in status.values} for status in self._reports[-1].status
        ]


def wait_until(is_done: Callable[[], object], timeout_s: float = 600) -> None:
    deadline_s = time.monotonic() + timeout_s
    while not is_done():
        if time.monotonic() > deadline_s:
            raise TimeoutError
        time.sleep(0.02)


@contextmanager
def listening() -> Iterator[Listener]:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ.setdefault("ROS_DOMAIN_ID", "88")
    rclpy.init()
    listener = Listener()
    executor = SingleThreadedExecutor()
    executor.add_node(listener)
    spinner = threading.Thread(target=executor.spin)
    spinner.start()
    try:
        yield listener
    finally:
        executor.shutdown()
        spinner.join()
        listener.destroy_node()
        rclpy.try_shutdown()
