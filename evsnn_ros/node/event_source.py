"""Finds a camera's event topic, and stays subscribed to it."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node

from evsnn_core.errors import SettingsError
from evsnn_core.io.messages.topics import EVENT_TYPES, obvious_topic, select_visible_topics
from evsnn_ros.node.follower import Follower, Receiver
from evsnn_ros.parameters import resolved_topic
from evsnn_ros.topics import camera_topic, full_name, name_within

_SEARCHES_TO_SETTLE = 5
"""Discovery is gradual: the right camera of a pair may show before the left."""


class EventSource:
    """Reads the topic that was remapped or named. Given neither, it chooses one by itself."""

    def __init__(self, node: Node, side: str, topic: str, receive: Receiver) -> None:
        self._node = node
        self._side = side
        self.follower = Follower(node, EVENT_TYPES, receive, depth=1000)
        own = camera_topic(side, "events")
        is_remapped = node.resolve_topic_name(own) != node.resolve_topic_name(own, only_expand=True)
        self.topic = resolved_topic(node, "events_topic", own if is_remapped else topic or own)
        self._may_choose = not (is_remapped or topic)
        self._candidates: list[str] = []
        self._unchanged_searches = 0
        self.waiting_for = "discovery"
        """What is missing, in words. It is empty while a publisher is connected."""

    def search(self) -> None:
        must_choose = self._may_choose and not self._publishers(self.topic)
        if must_choose and not self._choose():
            return
        try:
            is_published = self.follower.follow(self.topic)
        except SettingsError as error:
            self._wait_for(f"a message package: {error}")
            return
        if is_published:
            self._may_choose = False
            self.waiting_for = ""
        else:
            types = {one.topic_type for one in self._publishers(self.topic)}
            others = "".join(f", not {kind}" for kind in types)
            self._wait_for(f"a publisher of events on {self.topic}{others}")

    def _publishers(self, topic: str) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(topic))

    def _choose(self) -> bool:
        """Set `topic` to the obvious camera, if there is one, and say whether there was."""
        candidates = self._cameras_here()
        self._unchanged_searches = (
            self._unchanged_searches + 1 if candidates == self._candidates else 0
        )
        self._candidates = candidates
        if self._unchanged_searches < _SEARCHES_TO_SETTLE:
            return False
        namespace = self._node.get_namespace()
        if chosen := obvious_topic(candidates, self._side):
            self.topic = full_name(namespace, chosen)
        elif candidates:
            listed = ", ".join(full_name(namespace, name) for name in candidates)
            self._wait_for(f"a choice among {listed}; pass {self._side or 'events'}:=TOPIC")
        else:
            self._wait_for(
                f"an EventArray or EventPacket topic under {namespace}; "
                "start a driver, or pass events:=TOPIC or bag:=PATH"
            )
        return chosen is not None

    def _cameras_here(self) -> list[str]:
        """List the event topics in the node's namespace, by their names within it.

        A namespace further down that has a node like this one keeps its cameras.
        """
        namespace = self._node.get_namespace()
        topics = select_visible_topics(dict(self._node.get_topic_names_and_types()), namespace)
        # Another node like this one is known by its spike_rates topic.
        taken = {
            publisher.node_namespace
            for topic in topics
            if topic.endswith("/spike_rates")
            for publisher in self._publishers(topic)
            if name_within(namespace, publisher.node_namespace)
        }
        return sorted(
            name_within(namespace, topic)
            for topic, types in topics.items()
            if set(types) & set(EVENT_TYPES)
            and name_within(namespace, topic)
            and not any(name_within(other, topic) for other in taken)
            and self._publishers(topic)
        )

    def _wait_for(self, what: str) -> None:
        if what != self.waiting_for:
            self._node.get_logger().info(f"waiting for {what}")
        self.waiting_for = what
