"""The parameters of the node and the player, beyond the core's `Settings`.

Each default, range and description is written once, in these records. The launch arguments are
made from this file's text, so every field must have the form `name: Annotated[type, Meta(...)]`.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated, Literal

from msgspec import Meta
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from evsnn_core.errors import SettingsError
from evsnn_core.schema import AnySchema, Schema, checked, described_fields
from evsnn_core.settings import DEFAULT_MODEL


class NodeSettings(Schema, frozen=True):
    """The node's own parameters, which hold for all its cameras."""

    model: Annotated[str, Meta(description="A shipped model's name, or a model file.")] = (
        DEFAULT_MODEL
    )
    queue_megabytes: Annotated[
        float, Meta(ge=0.001, le=4096, description="The oldest messages are dropped past this.")
    ] = 64.0
    max_lag_s: Annotated[
        float, Meta(ge=0, le=3600, description="Drop messages that waited longer; 0 sheds nothing.")
    ] = 0.3
    sync_topic: Annotated[
        str, Meta(description="Give a frame at each stamp of this image topic.")
    ] = ""
    rectify: Annotated[bool, Meta(description="Also publish image_rect.")] = False


class CameraSettings(Schema, frozen=True):
    """One camera's parameters. The stereo node has them twice, under `left.` and `right.`."""

    events_topic: Annotated[str, Meta(description="Empty takes ~/events, or finds one.")] = ""
    frame_id: Annotated[str, Meta(description="Empty keeps the events'; may hold {side}.")] = ""
    calibration: Annotated[
        str, Meta(description="A ROS or Kalibr YAML; empty follows camera_info_topic.")
    ] = ""
    calibration_camera: Annotated[
        str, Meta(description="In a Kalibr file; empty takes cam0, or cam1 for a right camera.")
    ] = ""
    camera_info_topic: Annotated[
        str, Meta(description="Empty takes the camera_info beside the events.")
    ] = ""
    frames_topic: Annotated[
        str, Meta(description="For fuse_frames; empty takes the image_raw beside the events.")
    ] = ""


class PlayerSettings(Schema, frozen=True):
    bag: Annotated[str, Meta(description="A bag or any other recording to play.")] = ""
    topic: Annotated[
        str, Meta(description="Its event topic; empty takes the only or left one.")
    ] = ""
    speed: Annotated[
        float, Meta(ge=0.01, le=1000, description="The speed of the replay; 1 is real time.")
    ] = 1.0
    node: Annotated[str, Meta(description="The reconstructing node to keep pace with.")] = "evsnn"
    stereo: Annotated[bool, Meta(description="Play the left and right cameras.")] = False
    right_topic: Annotated[str, Meta(description="Empty takes the one named right.")] = ""
    start_s: Annotated[
        float, Meta(ge=0, le=1e7, description="Start so many seconds after the first event.")
    ] = 0.0
    end_s: Annotated[
        float, Meta(ge=0, le=1e7, description="End so many seconds after it; 0 plays to the end.")
    ] = 0.0
    size: Annotated[str, Meta(pattern=r"^(\d+x\d+)?$", description="The sensor size, as WxH.")] = ""
    columns: Annotated[str, Meta(description="Of a text file, such as t,x,y,p.")] = ""
    time_unit: Annotated[
        Literal["", "s", "ms", "us", "ns"], Meta(description="Of text and arrays.")
    ] = ""
    loop: Annotated[bool, Meta(description="Play again and again, with time going on.")] = False
    clock: Annotated[
        bool, Meta(description="Publish the replay's time on /clock, unless another node does.")
    ] = True


def resolved_topic(node: Node, parameter: str, topic: str) -> str:
    """Give the full name of the `topic` that a parameter holds, after any remapping."""
    try:
        return str(node.resolve_topic_name(topic))
    except RuntimeError:
        raise SettingsError(f"{parameter} cannot be {topic!r}, which is no topic name") from None


def declare(
    node: Node, schema: type[AnySchema], *, prefix: str = "", live: Collection[str] = ()
) -> AnySchema:
    """Declare a parameter for each field, and give their values. Only `live` ones can change."""
    values = {}
    for name, default, description, bounds in described_fields(schema):
        # Dynamic typing lets `rate_hz:=60` stand for 60.0; `checked` then tests the type.
        descriptor = ParameterDescriptor(
            description=description, read_only=name not in live, dynamic_typing=True
        )
        if bounds and isinstance(default, float):
            low, high = map(float, bounds)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        elif bounds:
            low, high = bounds
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        try:
            values[name] = node.declare_parameter(prefix + name, default, descriptor).value
        except ParameterException as error:
            raise SettingsError(f"parameter {prefix}{name}: {error}") from error
    return checked(schema(**values))
