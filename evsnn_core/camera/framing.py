"""Framing chooses the pixels to reconstruct: a crop of the sensor, and then binning."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arguments import check_integer
from evsnn_core.arrays import Bytes
from evsnn_core.camera.events import Events
from evsnn_core.errors import SettingsError
from evsnn_core.jit import kernel


@kernel
def _reframe(given: Any, kept: Any, framing: Any) -> int:
    """Fill `kept` from `given`, and give the count. Both are the arrays of t, x, y and polarity."""
    left, top, width, height, binning = framing
    # A table is several times quicker than a division.
    bins = np.arange(max(width, height) * binning) // binning
    count = 0
    for index in range(len(given[0])):
        x = given[1][index] - left
        y = given[2][index] - top
        if 0 <= x < width * binning and 0 <= y < height * binning:
            slot = np.uint64(count)
            kept[0][slot] = given[0][index]
            kept[1][slot] = bins[np.uint64(x)]
            kept[2][slot] = bins[np.uint64(y)]
            kept[3][slot] = given[3][index]
            count += 1
    return count


class Framing(NamedTuple):
    """`left` and `top` are in sensor pixels; `width` and `height` are the picture's."""

    left: int
    top: int
    width: int
    height: int
    binning: int

    @classmethod
    def of(cls, width: int, height: int, crop: str, binning: int) -> Framing:
        """Frame a sensor of this size. Pixels that do not fill a bin are left out."""
        check_integer("binning", binning, minimum=1)
        whole_sensor = f"{width}x{height}+0+0"
        crop_width, crop_height, left, top = map(int, re.findall(r"\d+", crop or whole_sensor))
        if left + crop_width > width or top + crop_height > height:
            raise SettingsError(f"crop {crop} does not lie inside the {width}x{height} sensor")
        if min(crop_width, crop_height) < binning:
            raise SettingsError(
                f"binning {binning} leaves nothing of {crop_width}x{crop_height} pixels"
            )
        return cls(left, top, crop_width // binning, crop_height // binning, binning)

    def apply(self, events: Events) -> Events:
        """Give the events inside the crop, at their pixels in the picture."""
        events.validate()
        check_integer("binning", self.binning, minimum=1)
        kept = Events.allocate(len(events))
        count = _reframe(events.arrays, kept.arrays, tuple(self))
        return kept[:count]

    def apply_to_frame(self, image: Bytes) -> Bytes:
        """Give a copy of one of the camera's own frames, cropped and binned like its events."""
        left, top, width, height, binning = self
        part = image[top : top + height * binning, left : left + width * binning]
        means = part.reshape(height, binning, width, binning).mean((1, 3), np.float32)
        return np.asarray(np.rint(means), np.uint8)
