"""Detects motion in each tile, from the events that the activity gate has not yet passed.

Noise is independent between pixels, while a moving edge fires adjacent pixels alike. The score is
therefore the spatial autocovariance of the polarity sums, in standard deviations of the noise.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evsnn_core.jit import inlined
from evsnn_core.lines import Pass, Plane, Program
from evsnn_core.lines.simd import (
    absolute,
    clip,
    lane_numbers,
    load,
    store,
    total,
    where_reached,
    zeros,
)
from evsnn_core.pipeline.motion.analysis import TILE
from evsnn_core.pipeline.step_data import StepData

_STEP_SCORE = 7.0
_MIN_MATCHES = 24.0
"""Adjacent pairs of equal polarity in a tile, beyond chance: two edges that move by one pixel."""
_MIN_MATCHES_TO_REDRAW = 160.0
_MAX_DENSITY = 0.6
"""Events per pixel. A tile that exceeds this without motion holds noise, which then decays."""
_FLICKER_RETENTION = 0.5
"""Strong flicker leaves a faint, constant pattern, which would accumulate and look like motion."""
_MAX_NOISE_MEAN = 1.0
"""Noise cannot accumulate a larger mean, so a uniform change beyond it counts as motion."""
_EPSILON = 1e-6
"""Smaller values would decay into denormals, which are slow."""


class Accumulate(NamedTuple):
    """Adds a window to the pending sums of a row of tiles."""

    sums: Plane
    last_indices: Plane
    window_counts: Plane
    retention: Plane
    window: Plane

    def run(self, y: int) -> None:
        like = zeros(TILE)
        for row in range(y * TILE, min((y + 1) * TILE, self.sums.height)):
            for tile in range(self.retention.width):
                x = tile * TILE
                new = load(like, self.window.line(row), x)
                new = where_reached(lane_numbers(like), self.sums.width - x, 0, new)
                old = load(like, self.sums.line(row), x) * self.retention.line(y)[tile]
                store(self.sums.line(row), x, where_reached(absolute(old), _EPSILON, old, 0) + new)
                indices = load(like, self.last_indices.line(row), x)
                index = self.window_counts.line(y)[tile]
                indices = where_reached(absolute(new), _EPSILON, index, indices)
                store(self.last_indices.line(row), x, indices)


@inlined
def _load_clipped(line: Any, x: int) -> Any:
    """Clipping keeps a few busy pixels from counting as an edge."""
    return clip(load(zeros(TILE), line, x), -2, 2)


class ScoreTiles(NamedTuple):
    """The last tiles overlap those before them, because a partial tile has too few pixels."""

    scores: Plane
    densities: Plane
    matches: Plane
    sums: Plane

    def run(self, y: int) -> None:
        like = zeros(TILE)
        height = min(TILE, self.sums.height)
        width = min(TILE, self.sums.width)
        pixel_count = height * width
        top = min(y * TILE, self.sums.height - height)
        for tile in range(self.scores.width):
            x = min(tile * TILE, self.sums.width - width)
            values = squares = products = magnitudes = like
            above = _load_clipped(self.sums.line(top - 1), x) if top else like
            for row in range(top, top + height):
                centre = _load_clipped(self.sums.line(row), x)
                values += centre
                squares += centre * centre
                products += centre * (_load_clipped(self.sums.line(row), x - 1) + above)
                magnitudes += absolute(centre)
                above = centre
            mean_squared = (total(values) / pixel_count) ** 2
            variance = total(squares) / pixel_count - mean_squared
            matches = total(products) - 2 * pixel_count * min(mean_squared, _MAX_NOISE_MEAN)
            # The mean is itself uncertain, which matters when noise has mostly one polarity.
            spread = 2 * pixel_count * variance**2 + 4 * TILE * variance * mean_squared
            self.scores.line(y)[tile] = matches / np.sqrt(spread + 1)
            self.densities.line(y)[tile] = total(magnitudes) / pixel_count
            self.matches.line(y)[tile] = matches


class ActivityDetector:
    def __init__(self, data: StepData, *, redraws: bool) -> None:
        """A network that `redraws` its image at each step needs more motion."""
        motion = data.motion
        self._min_matches = _MIN_MATCHES_TO_REDRAW if redraws else _MIN_MATCHES
        self._retention = np.zeros_like(motion.tile_scores)
        self._matches = np.zeros_like(motion.tile_scores)
        self._planes = motion.pending_sums, motion.last_window_indices
        self._tile_results = motion.tile_scores, motion.tile_densities, self._matches
        tile_inputs = Plane.of(motion.window_counts), Plane.of(self._retention)
        accumulate = Accumulate(*self._planes, *tile_inputs, data.polarity_sums)
        scores, densities, matches = map(Plane.of, self._tile_results)
        score = ScoreTiles(scores, densities, matches, motion.pending_sums)
        passes = [Pass(len(self._matches), [operation]) for operation in (accumulate, score)]
        self._program = Program(passes, data.grid.threads)

    def process(self, data: StepData) -> None:
        motion = data.motion
        data.preserve(*self._planes, *self._tile_results, motion.window_counts)
        is_pending = data.tile_gains == 0
        motion.window_counts[...] = (motion.window_counts + 1) * is_pending
        decay = _MAX_DENSITY / np.maximum(motion.tile_densities, _MAX_DENSITY)
        limit = _FLICKER_RETENTION if data.has_strong_flicker else 1
        self._retention[...] = np.minimum(decay, limit) * is_pending
        self._program.run()
        is_moving = (motion.tile_scores >= _STEP_SCORE) & (self._matches >= self._min_matches)
        motion.has_motion = bool(is_moving.any())
        data.tile_gains = np.ones_like(data.tile_gains)
        data.runs_network = True
