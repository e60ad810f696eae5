"""The replay's time on /clock, which only one node may drive."""

from __future__ import annotations

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock

from evsnn_ros.messages import time_message
from evsnn_ros.topics import full_name

_TOPIC = "/clock"


class ReplayClock:
    """Make it early, so that players which start together have found each other by `claim`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(Clock, _TOPIC, 10)
        self._listener = node.create_subscription(
            Clock, _TOPIC, self._hear, qos_profile_sensor_data
        )
        self._is_driven_by_another = False

    def claim(self) -> bool:
        """Say whether we drive /clock. A node that already ticks or whose name sorts first wins."""
        self._node.destroy_subscription(self._listener)
        rivals = self._node.get_publishers_info_by_topic(self._publisher.topic_name)
        own_name = self._node.get_fully_qualified_name()
        is_first = all(own_name <= full_name(one.node_namespace, one.node_name) for one in rivals)
        if is_first and not self._is_driven_by_another:
            return True
        self._node.destroy_publisher(self._publisher)
        self._node.get_logger().info(f"leaving {_TOPIC} to another node")
        return False

    def tick(self, t_ns: int) -> None:
        self._publisher.publish(Clock(clock=time_message(t_ns)))

    def _hear(self, _: Clock) -> None:
        self._is_driven_by_another = True
