"""Keeps the image of a subject that the camera tracks.

The network forgets wherever events are near, and such a subject causes none that could redraw it.
Around the static blocks, pixels without recent events therefore keep their previous value.
"""

from __future__ import annotations

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.pipeline.blur import box_blur
from evsnn_core.pipeline.motion.analysis import BLOCK, dilate_mask
from evsnn_core.pipeline.step_data import StepData, get_pixels

_MIN_BLOCK_COUNT = 2
_RADIUS_BLOCKS = 3
"""This covers the subject's plain parts, which give no evidence of their own."""
_ACTIVITY_RADIUS = 2
_ACTIVITY_RETENTION = 0.7
_MAX_ACTIVITY = 0.1
"""In events per pixel above the noise."""


class StaticRegionFilter:
    def __init__(self) -> None:
        self._previous_image: Floats | None = None
        self._activity: Floats = np.zeros(0, np.float32)

    def process(self, data: StepData) -> None:
        is_static = data.motion.is_static
        if not data.motion.flow_age or np.count_nonzero(is_static) < _MIN_BLOCK_COUNT:
            self._previous_image = None
        elif self._previous_image is None:
            self._previous_image = get_pixels(data.image).copy()
            self._activity = np.zeros(data.size, np.float32)
        elif data.runs_network:
            self._restore_pixels(data, self._previous_image)

    def _restore_pixels(self, data: StepData, previous_image: Floats) -> None:
        mask = dilate_mask(data.motion.is_static, _RADIUS_BLOCKS)
        rows, columns = (np.flatnonzero(mask.any(axis)) * BLOCK for axis in (1, 0))
        box = np.s_[rows[0] : rows[-1] + BLOCK, columns[0] : columns[-1] + BLOCK]
        height, width = data.size
        coverage = mask.repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width][box].astype(np.float32)
        density = box_blur(abs(get_pixels(data.polarity_sums)[box]), _ACTIVITY_RADIUS)
        activity = self._activity[box]
        data.preserve(activity)
        activity *= _ACTIVITY_RETENTION
        np.maximum(activity, density - data.motion.noise_density, out=activity)
        weights = box_blur(coverage, BLOCK // 2) * np.clip(2 - activity / _MAX_ACTIVITY, 0, 1)
        image = data.begin_image_update()
        image[box] += weights * (previous_image[box] - image[box])
        get_pixels(data.history_weights)[box] *= 1 - weights
        self._previous_image = image.copy()
