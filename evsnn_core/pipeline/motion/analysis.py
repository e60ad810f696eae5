"""The result of the motion analysis.

`ActivityDetector` fills the first part from the events, because the activity gate needs it before
the network runs. `MotionEstimator` fills the rest from the network's image.
"""

from __future__ import annotations

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.jit import kernel
from evsnn_core.lines import Memory
from evsnn_core.pipeline.motion.warp import CELL, flow_plane

TILE = CELL
BLOCK = TILE // 2
MOTION_SCORE = 5.0
LIKELY_MOTION_SCORE = 3.0
"""Tile scores, in standard deviations of the noise."""


@kernel
def dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    dilated = np.zeros(mask.shape, np.bool_)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            for row in range(max(y - radius, 0), min(y + radius + 1, len(mask)) * mask[y, x]):
                dilated[row, max(x - radius, 0) : x + radius + 1] = True
    return dilated


class MotionAnalysis:
    def __init__(self, height: int, width: int, threads: int) -> None:
        memory = Memory(threads)
        self.flow = flow_plane(memory, height, width)
        """For each tile, the backward optical flow of the last step in pixels."""
        tile_shape = self.flow.height, self.flow.width
        self.pending_sums = memory.plane(height, width)
        """The polarity sums that each tile has accumulated since the activity gate passed it."""
        self.last_window_indices = memory.plane(height, width)
        """In which of its tile's accumulated windows each pixel last had events."""
        self.window_counts: Floats = np.zeros(tile_shape, np.float32)
        """For each tile, the accumulated windows before the present one."""
        self.tile_scores: Floats = np.zeros(tile_shape, np.float32)
        self.tile_densities: Floats = np.zeros(tile_shape, np.float32)
        self.has_motion = False
        """Whether any tile has enough evidence of motion for a step."""

        self.is_camera_static = False
        self.is_static = np.zeros(np.multiply(tile_shape, TILE // BLOCK), bool)
        """For each block, whether it stays fixed in the image while the camera moves."""
        self.textured_fraction = 0.0
        """Of the blocks."""
        self.noise_density = 0.0
        """The events per pixel in the quietest blocks."""
        self.flow_age = 0
        """The count of consecutive steps with optical flow. It is 0 while little moves."""
        self.mean_flow = 0.0, 0.0
        self.confidence = 0.0
        """From 0 to 1: how much of the image's detail the flow explains."""
        self.is_slow = False
        """Whether the smoothed flow shows that a full-length window is short enough."""
        self.velocity: Floats = np.zeros((*tile_shape, 2), np.float32)
        """The smoothed flow, in pixels per nanosecond."""
        self.prediction = memory.plane(height, width)
        """The previous average, warped along the flow."""
