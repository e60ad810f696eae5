"""The topic names and the QoS that the node and the player share."""

from rclpy.qos import DurabilityPolicy, QoSProfile

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def camera_topic(side: str, name: str) -> str:
    """Name one camera's private topic. `side` is left or right, or empty for the only camera."""
    return f"~/{side}/{name}" if side else f"~/{name}"


def full_name(namespace: str, name: str) -> str:
    return f"{namespace.rstrip('/')}/{name}"


def name_within(namespace: str, topic: str) -> str:
    """Give the topic's name relative to the namespace, or "" if it lies elsewhere."""
    prefix = full_name(namespace, "")
    return topic.removeprefix(prefix) if topic.startswith(prefix) else ""
