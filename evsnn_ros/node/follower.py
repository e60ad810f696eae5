"""A subscription that takes its type and QoS from the publisher, which may start later."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from evsnn_ros.messages import message_class

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

Receiver = Callable[[str, bytes], None]
"""Takes a message's type and its raw bytes."""


class Follower:
    """Gives `receive` the raw messages of one topic, if they are of one of the `types`."""

    def __init__(
        self,
        node: Node,
        types: Collection[str],
        receive: Receiver,
        depth: int,
        *,
        latched: bool = False,
    ) -> None:
        """`latched` also asks for the last message from before, where the publisher keeps it."""
        self._node = node
        self._types = types
        self._receive = receive
        self._depth = depth
        self._latched = latched
        self._subscription: Any = None
        self._terms: tuple[object, ...] = ()
        self.is_best_effort = False
        self.lost_messages = 0
        """The messages lost in transport, as far as the middleware can tell."""

    def follow(self, topic: str) -> bool:
        """Subscribe, or subscribe anew, if that is needed. Say whether anyone publishes."""
        everyone = self._node.get_publishers_info_by_topic(topic)
        publishers = [one for one in everyone if one.topic_type in self._types]
        if not publishers:
            return False
        type_name = publishers[0].topic_type
        qos = self._matching([one.qos_profile for one in publishers])
        terms = topic, type_name, qos.reliability, qos.durability
        if terms != self._terms:
            self._subscribe(topic, type_name, qos)
            self._terms = terms
        return True

    def _matching(self, offers: Collection[QoSProfile]) -> QoSProfile:
        """Ask for the best QoS that all publishers offer, since asking for more would not match."""
        qos = QoSProfile(depth=self._depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        if all(one.reliability == ReliabilityPolicy.RELIABLE for one in offers):
            qos.reliability = ReliabilityPolicy.RELIABLE
        is_kept = all(one.durability == DurabilityPolicy.TRANSIENT_LOCAL for one in offers)
        if self._latched and is_kept:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return qos

    def _subscribe(self, topic: str, type_name: str, qos: QoSProfile) -> None:
        kind = message_class(type_name)
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self.is_best_effort = qos.reliability == ReliabilityPolicy.BEST_EFFORT
        # A reliable reader also counts as lost what was sent before it joined.
        on_loss = self._note_loss if self.is_best_effort else None
        self._subscription = self._node.create_subscription(
            kind,
            topic,
            partial(self._receive, type_name),
            qos,
            raw=True,
            event_callbacks=SubscriptionEventCallbacks(message_lost=on_loss),
        )
        reliability = qos.reliability.name.lower()
        self._node.get_logger().info(f"reading {topic} ({type_name}, {reliability})")

    def _note_loss(self, news: Any) -> None:
        self.lost_messages += news.total_count_change
