"""Which message types carry events, and which topic to take when there are several."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection
from typing import TypeVar

from evsnn_core.errors import RecordingError
from evsnn_core.option_names import option_names

Value = TypeVar("Value")
PACKET_TYPE = "event_camera_msgs/msg/EventPacket"
PACKET_TYPES = (PACKET_TYPE, "event_array_msgs/msg/EventArray")
ARRAY_TYPES = tuple(
    f"{package}/msg/EventArray"
    for package in ("dvs_msgs", "prophesee_event_msgs", "dv_ros_msgs", "dv_ros2_msgs")
)
EVENT_TYPES = (*PACKET_TYPES, *ARRAY_TYPES)
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
IMAGE_TYPE = "sensor_msgs/msg/Image"
IMU_TYPE = "sensor_msgs/msg/Imu"
_SIDE_WORDS = {"left": "left|event_cam_0", "right": "right|event_cam_1"}
"""The numbered names are those of metavision_driver's stereo launch."""
_log = logging.getLogger(__name__)


def select_visible_topics(types: dict[str, Value], explicit_name: str | None) -> dict[str, Value]:
    """Drop the topics that ROS hides, such as Lyrical's `TOPIC/_buf_cpu`, from a map by topic.

    A token that starts with `_` hides a topic, unless it is also in `explicit_name`, which is a
    topic or a namespace that the user chose.
    """
    explicit_tokens = set((explicit_name or "").split("/"))
    return {
        topic: value
        for topic, value in types.items()
        if not any(token.startswith("_") for token in set(topic.split("/")) - explicit_tokens)
    }


def is_on_side(topic: str, side: str) -> bool:
    return bool(re.search(rf"(?<![a-z])({_SIDE_WORDS[side]})(?![a-z])", topic.lower()))


def obvious_topic(topics: Collection[str], side: str = "") -> str | None:
    """The one that is named after `side`. With no side: the only topic, or the left one."""
    if side or len(topics) > 1:
        topics = [topic for topic in topics if is_on_side(topic, side or "left")]
    return next(iter(topics)) if len(topics) == 1 else None


def choose_topic(topics: Collection[str], wanted: str | None, side: str) -> str:
    """The one that the user named, or else the obvious one, which is logged."""
    listed = ", ".join(sorted(topics))
    if wanted:
        chosen = next((name for name in topics if name.strip("/") == wanted.strip("/")), None)
    else:
        chosen = obvious_topic(topics, side)
    if chosen is None:
        which = f"the {side}" if side else "an"
        option = f"{side}:=" if side else option_names().topic  # Only a launch plays a pair.
        raise RecordingError(f"choose {which} event topic with {option} from {listed}")
    if not wanted and len(topics) > 1:
        _log.info("reading %s, of %s", chosen, listed)
    return chosen
