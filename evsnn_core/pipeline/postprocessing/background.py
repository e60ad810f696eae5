"""Integrates events directly on a stored background, while most of the image is static.

The network forgets wherever events are near, and takes small objects for noise. But a pixel is its
earlier value plus the sum of its events. That replaces the network's image where it is reliable:

    static camera    everywhere but inside large objects
    point sources    around the points, if they cause most events or the network is not run there
    otherwise        on the trail of an object that has passed, as the background may be unknown
"""

from __future__ import annotations

import math

import numpy as np

from evsnn_core.lines import Memory, Pass, Plane, Program
from evsnn_core.pipeline.motion.analysis import LIKELY_MOTION_SCORE, MOTION_SCORE, TILE, dilate_mask
from evsnn_core.pipeline.postprocessing import background_kernels as kernels
from evsnn_core.pipeline.step_data import StepData, get_pixels

_QUIET_FRACTION = 0.25
_BUSY_FRACTION = 0.35
"""Of the tiles, for the scene to become quiet and to become busy."""
_NOISE_TIME_CONSTANT_S = 0.4
"""Changes that are not significant decay with this."""
_MIN_THRESHOLD = 3.0
_THRESHOLD_SIGMAS = 3.0
"""For the polarity sum of 3x3 pixels."""
_IDLE_NEIGHBOUR_WEIGHT = 0.35
_STATIC_COVER_LIMIT = 2.5
"""The network reconstructs an object whose pixels have changed by more events than this."""
_MAX_POINT_PIXELS = 80
"""In 2x2 tiles."""
_MIN_POINT_FRACTION = 0.75
"""Of the significant events. Points must also cause half of the events in moving tiles."""
_MIN_POINT_EVENTS = 5
_MAX_TEXTURED_FRACTION = 0.25
_MIN_MOVING_POINT_TILES = 3.5
_STALE_RETENTION = 0.75
"""While points move, a point without events is the negative ghost of a starting position."""


class BackgroundModel:
    def __init__(self, data: StepData) -> None:
        memory = Memory(data.grid.threads)
        self._background, self._changes, self._retention, self._peaks, events, deviations = (
            memory.plane(*data.size) for _ in range(6)
        )
        tile_shape = data.motion.tile_scores.shape
        self._tiles = np.zeros((*tile_shape, kernels.CHANNEL_COUNT), np.float32)
        state = self._background, self._changes, self._retention
        common = *state, events, deviations, Plane.of(self._tiles), data.image
        voxels = Plane.of(data.grid.voxels[data.grid.sensor])
        accumulate = kernels.AccumulateChanges(*common, data.polarity_sums, voxels, voxels.channels)
        restore = kernels.RestoreBackground(*common, self._peaks, data.history_weights)
        passes = [Pass(len(self._tiles), [operation]) for operation in (accumulate, restore)]
        self._program = Program(passes, memory.threads)
        self._was_stepped = np.zeros(tile_shape, bool)
        self._is_busy = False
        self._has_moved = False
        self._is_camera_static: bool | None = None
        """As when the background was stored. None while there is no background."""

    def process(self, data: StepData) -> None:
        if not len(data.window.events) and not data.is_image_replaced:
            return
        motion = data.motion
        self._was_stepped = self._was_stepped | (data.tile_gains > 0)
        moving_count = int(np.count_nonzero(motion.tile_scores > LIKELY_MOTION_SCORE))
        moving_fraction = moving_count / motion.tile_scores.size
        is_quiet = moving_fraction < _QUIET_FRACTION
        self._is_busy = not is_quiet and (self._is_busy or moving_fraction > _BUSY_FRACTION)
        if (self._is_busy and not motion.is_camera_static) or data.is_image_replaced:
            self._is_camera_static = None
            return
        data.preserve(data.image, self._changes, self._retention, self._peaks, self._tiles)
        # A moving camera makes the background obsolete, which matters once it has stopped.
        has_stopped = self._has_moved and not data.runs_network
        self._has_moved = data.runs_network and motion.flow_age > 1 and not self._is_plain(data)
        if has_stopped or self._is_camera_static != motion.is_camera_static:
            self._store_background(data)
        if pixels := data.new_hot_pixels:
            get_pixels(self._changes)[pixels] = 0
            get_pixels(self._background)[pixels] = get_pixels(data.image)[pixels]
        self._configure_tiles(data)
        self._program.run()
        if self._tiles[..., kernels.CHANGE].max() > 1e-4:
            data.is_image_modified = data.has_new_image = True
        if data.updates_state:
            self._update_statistics(data)

    @staticmethod
    def _is_plain(data: StepData) -> bool:
        return data.motion.textured_fraction < _MAX_TEXTURED_FRACTION

    def _store_background(self, data: StepData) -> None:
        data.preserve(self._background)
        self._is_camera_static = data.motion.is_camera_static
        # After a step, only the output still shows the scene before this window.
        source = data.output if data.runs_network else data.image
        self._background.view()[...] = source.view()
        for plane in (self._changes, self._retention, self._peaks):
            plane.view()[...] = 0
        self._tiles[...] = 0
        self._is_extended = np.zeros_like(self._was_stepped)
        self._noise_rate_hz = data.density / max(data.duration_s, 1e-3)
        self._event_counts = np.zeros(3)
        self._moving_point_tiles = 0.0

    def _configure_tiles(self, data: StepData) -> None:
        tiles = self._tiles.transpose(2, 0, 1)
        is_camera_static = data.motion.is_camera_static
        # Noise of mostly one polarity accumulates a bias in the pixels that are not significant.
        bias = tiles[kernels.BIAS]
        variance = np.maximum(self._noise_rate_hz * _NOISE_TIME_CONSTANT_S, bias) / 2
        deviation = np.sqrt(9 * variance)
        tiles[kernels.THRESHOLD] = _MIN_THRESHOLD + 9 * bias + _THRESHOLD_SIGMAS * deviation
        tiles[kernels.LEAK] = math.exp(-data.duration_s / _NOISE_TIME_CONSTANT_S)

        in_points, significant, in_motion = self._event_counts
        min_count = max(_MIN_POINT_FRACTION * significant, in_motion / 2, _MIN_POINT_EVENTS)
        is_point_scene = in_points > min_count and not is_camera_static
        has_points = dilate_mask(tiles[kernels.PIXEL_COUNT] > 0, 1) & ~self._is_extended
        # In a slow pan, specks of texture look like points, but the network must see them.
        is_plain = self._is_plain(data)
        is_point_tile = has_points & (is_point_scene and (is_plain or not data.runs_network))
        are_points_moving = is_point_scene and self._moving_point_tiles > _MIN_MOVING_POINT_TILES
        tiles[kernels.STALE_RETENTION] = _STALE_RETENTION if are_points_moving else 1
        is_trusted = ~self._was_stepped | is_camera_static | is_point_tile
        tiles[kernels.SHOWS_POINTS] = is_trusted & ~self._is_extended
        removes_trails = data.runs_network and not is_camera_static
        tiles[kernels.REMOVES_TRAILS] = self._was_stepped & ~is_point_tile & removes_trails

        # The network changes a margin around the tiles that the activity gate passes.
        is_changed = dilate_mask(data.tile_gains > 0, 2)
        cover_limits = np.where(is_point_tile, np.inf, _STATIC_COVER_LIMIT * is_camera_static)
        tiles[kernels.COVER_LIMIT] = np.where(is_changed, cover_limits, 0)
        is_likely_motion = data.motion.tile_scores > LIKELY_MOTION_SCORE
        is_near_motion = dilate_mask(data.motion.tile_scores > MOTION_SCORE, 1)
        tiles[kernels.NEIGHBOUR_WEIGHT] = np.where(is_near_motion, 1, _IDLE_NEIGHBOUR_WEIGHT)
        tiles[kernels.IS_FORCED] = (tiles[kernels.COVER_LIMIT] > 0) | is_likely_motion

    def _update_statistics(self, data: StepData) -> None:
        tiles = self._tiles.transpose(2, 0, 1)
        counts = tiles[kernels.EVENT_COUNT]
        event_count = float(counts.sum())
        median_count = float(np.partition(counts, counts.size // 2, None)[counts.size // 2])
        noise_density = median_count / TILE**2
        # Events that cancel, as under flicker, add noise too.
        noise_density *= max(len(data.window.events) * data.event_weight / (event_count + 1), 1)
        noise_rate_hz = noise_density / max(data.duration_s, 1e-3)
        # The first estimates include the end of the camera's motion, and must not linger.
        smoothed_hz = self._noise_rate_hz + 0.2 * (noise_rate_hz - self._noise_rate_hz)
        self._noise_rate_hz = min(smoothed_hz, 1.5 * noise_rate_hz)

        pixel_counts = tiles[kernels.PIXEL_COUNT].copy()
        pixel_counts[1:] += tiles[kernels.PIXEL_COUNT, :-1]
        pixel_counts[:, 1:] += pixel_counts[:, :-1].copy()
        self._is_extended = dilate_mask(pixel_counts > _MAX_POINT_PIXELS, 1)
        significant = tiles[kernels.SIGNIFICANT_EVENTS]
        in_points = significant[~self._is_extended]
        in_motion = counts[data.motion.tile_scores > LIKELY_MOTION_SCORE].sum()
        latest = in_points.sum(), significant.sum(), in_motion
        self._event_counts = 0.7 * self._event_counts + latest
        self._moving_point_tiles += 0.2 * (np.count_nonzero(in_points) - self._moving_point_tiles)
