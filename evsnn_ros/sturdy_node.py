"""The base of our nodes, which outlives any message that it cannot read or handle."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.serialization import deserialize_message


class SturdyNode(Node):
    """Logs and skips a message that cannot be read or handled.

    rclpy's executor does not recover if it fails to deserialise a message. So every subscription
    takes bytes, also the one to /clock that rclpy makes by itself.
    """

    def create_subscription(
        self,
        msg_type: type,
        topic: str,
        callback: Callable[[Any], object],
        qos_profile: Any,
        *,
        raw: bool = False,
        **options: Any,
    ) -> Any:
        def receive(data: bytes) -> None:
            try:
                callback(data if raw else deserialize_message(data, msg_type))
            except Exception as error:
                self.get_logger().error(
                    f"skipped a message on {topic}: {error}", throttle_duration_sec=5
                )

        return super().create_subscription(
            msg_type, topic, receive, qos_profile, raw=True, **options
        )
