"""Builds ROS messages from the core's values: times, images, calibrations and figures."""

from __future__ import annotations

import array
import functools
import importlib
from collections.abc import Mapping
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import KeyValue
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from evsnn_core.arrays import Bytes
from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.errors import SettingsError


@functools.cache
def message_class(type_name: str) -> Any:
    """Import a message type by a name such as `dvs_msgs/msg/EventArray`."""
    package, _, name = type_name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except ImportError as error:
        raise SettingsError(
            f"{type_name} is not installed; install {package}, or source the workspace that has it"
        ) from error


def time_message(t_ns: int) -> Time:
    return Time(sec=t_ns // NS_PER_S, nanosec=t_ns % NS_PER_S)


def nanoseconds(stamp: Time) -> int:
    return int(stamp.sec * NS_PER_S + stamp.nanosec)


def header_message(stamp_ns: int, frame_id: str) -> Header:
    return Header(stamp=time_message(stamp_ns), frame_id=frame_id)


def image_message(header: Header, pixels: Bytes) -> Image:
    """Make an image from gray [H, W] or RGB [H, W, 3]."""
    height, width = pixels.shape[:2]
    encoding = "mono8" if pixels.ndim == 2 else "rgb8"
    image = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].size)
    # Any other type makes rclpy check each pixel in Python.
    image.data = array.array("B", pixels.tobytes())
    return image


def info_message(header: Header, camera: Calibration) -> CameraInfo:
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model=camera.distortion_model,
        d=list(camera.d),
        k=list(camera.k),
        r=list(camera.r),
        p=list(camera.p),
    )


def key_values(values: Mapping[str, object]) -> list[KeyValue]:
    return [
        KeyValue(key=key, value=f"{value:.6g}" if isinstance(value, float) else str(value))
        for key, value in values.items()
    ]
