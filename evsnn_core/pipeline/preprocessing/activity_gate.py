"""Skips inference until a tile shows motion, and passes only the events near that motion.

Without inference the image cannot decay. Slow motion accumulates until it is significant, and then
reaches the network as one ordinary window. Distant tiles keep their noise out of the image.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evsnn_core.camera.voxel_bands import deposit
from evsnn_core.lines import Fixed, Pass, Plane, Program
from evsnn_core.lines.simd import shifted
from evsnn_core.network.model import Model
from evsnn_core.pipeline.motion.analysis import (
    LIKELY_MOTION_SCORE,
    MOTION_SCORE,
    TILE,
    dilate_mask,
)
from evsnn_core.pipeline.preprocessing.regions import find_active_regions
from evsnn_core.pipeline.step_data import StepData

_RADIUS_TILES = 3
_MAX_NOISE_DENSITY = 0.15
"""The events per pixel that a tile near motion may pass if it has no motion itself."""


class ReleaseTiles(NamedTuple):
    """Replaces each tile's voxels by its pending sums times its gain, if the two differ."""

    voxels: Plane
    sums: Plane
    last_indices: Plane
    window_counts: Plane
    gains: Plane
    bins: Fixed

    def run(self, y: int) -> None:
        for row in range(y * TILE, min((y + 1) * TILE, self.sums.height)):
            voxels = self.voxels.line(row)
            for tile in range(self.gains.width):
                window_count = self.window_counts.line(y)[tile] + 1
                gain = self.gains.line(y)[tile]
                if window_count == 1 and gain > 0:
                    continue
                left = tile * TILE
                right = min(left + TILE, self.sums.width)
                for index in range(left * self.bins, right * self.bins):
                    voxels[index] = 0
                for x in range(left, right if gain > 0 else left):
                    phase = (self.last_indices.line(row)[x] + 0.5) / window_count
                    amount = self.sums.line(row)[x] * gain
                    deposit(shifted(voxels, x * self.bins), self.bins, phase, amount)


class ActivityGate:
    def __init__(self, data: StepData, model: Model) -> None:
        motion = data.motion
        self._redraws = model.redraws
        # Only image neurons keep their image outside the regions.
        self._uses_regions = model.keeps_log_brightness and model.graph.size_multiple == TILE
        self._gains = np.zeros_like(motion.tile_scores)
        self._was_open = self._gains > 0
        voxels = Plane.of(data.grid.voxels[data.grid.sensor])
        pending = motion.pending_sums, motion.last_window_indices, Plane.of(motion.window_counts)
        release = ReleaseTiles(voxels, *pending, Plane.of(self._gains), voxels.channels)
        self._program = Program([Pass(len(self._gains), [release])], data.grid.threads)

    def process(self, data: StepData) -> None:
        motion = data.motion
        if self._redraws:
            self._gains[...] = motion.has_motion
        else:
            is_moving = (motion.tile_scores >= MOTION_SCORE) & motion.has_motion
            is_open = dilate_mask(is_moving, _RADIUS_TILES)
            # The few milliseconds of a look-ahead cannot prove that motion continues.
            self._was_open = is_open if data.updates_state else is_open | self._was_open
            limits = _MAX_NOISE_DENSITY / np.maximum(motion.tile_densities, _MAX_NOISE_DENSITY)
            limits[motion.tile_scores >= LIKELY_MOTION_SCORE] = 1
            self._gains[...] = limits * self._was_open
        data.tile_gains = self._gains.copy()
        data.runs_network = bool(self._gains.any())
        if data.runs_network:
            self._program.run()
            data.regions = find_active_regions(self._gains > 0) if self._uses_regions else ()
