"""Converts `sensor_msgs/Image` messages and picture files to gray levels."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from evsnn_core.arrays import Bytes
from evsnn_core.errors import RecordingError

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm")
_LUMA_OF_RGB = np.array([0.299, 0.587, 0.114])
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}


def gray_levels(message: Any) -> Bytes:
    """The picture [H, W] in anything that has the fields of a `sensor_msgs/Image`."""
    found = re.fullmatch(rf"({'|'.join(_CHANNELS)})(8|16)|(8|16)UC1", message.encoding)
    if not found:
        raise RecordingError(
            f"frames are {message.encoding!r}; known are {', '.join(_CHANNELS)}, in 8 or 16 bits"
        )
    colours = found[1] or "mono"
    sample_bytes = int(found[2] or found[3]) // 8
    pixel_bytes = _CHANNELS[colours] * sample_bytes
    line_bytes = message.width * pixel_bytes
    if message.step < line_bytes or len(message.data) < message.height * message.step:
        raise RecordingError(
            f"a frame has too few bytes for {message.width}x{message.height} {message.encoding}"
        )
    byte_order = ">" if message.is_bigendian else "<"
    shape = message.height, message.width, _CHANNELS[colours]
    strides = message.step, pixel_bytes, sample_bytes
    pixels = np.ndarray(shape, f"{byte_order}u{sample_bytes}", message.data, 0, strides)
    return gray_array(pixels.astype(f"u{sample_bytes}"), is_bgr=colours.startswith("bgr"))


def gray_array(pixels: Any, *, is_bgr: bool = False) -> Bytes:
    """From [H, W] or [H, W, channels] of 8 bits, 16 bits, or floats from 0 to 1 or to 255."""
    levels = np.atleast_3d(pixels)
    if levels.dtype == np.uint16:
        levels = levels / 257
    elif levels.dtype != np.uint8 and levels.max() <= 1:
        levels = levels * 255
    luma = _LUMA_OF_RGB[::-1] if is_bgr else _LUMA_OF_RGB
    gray = levels[..., :3] @ luma if levels.shape[2] >= 3 else levels[..., 0]
    if gray.dtype != np.uint8:
        gray = np.rint(gray).clip(0, 255)
    return np.array(gray, np.uint8)


def read_gray(path: Any) -> Bytes:
    """The gray levels of a picture file, whose `path` may be in a zip file."""
    from PIL import Image

    try:
        with path.open("rb") as file, Image.open(file) as picture:
            if not picture.mode.startswith("I"):
                return np.asarray(picture.convert("L"))
            # Pillow's own conversion to 8 bits would clip a 16-bit picture to white.
            return gray_array(np.asarray(picture).astype(np.uint16))
    except OSError as error:
        raise RecordingError(f"cannot read the picture {path}: {error}") from error
