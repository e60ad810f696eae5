"""Estimates how many ON events a camera gives for each OFF event.

Where the scene has brightened and dimmed again, the two should cancel. Each block that has had both
votes for its imbalance, (ON - OFF) / (ON + OFF). The scene's part of that varies between blocks and
the camera's does not, so the estimate counts as far as the blocks agree.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.camera.voxel import Weights
from evsnn_core.jit import kernel
from evsnn_core.pipeline.motion.analysis import MOTION_SCORE, TILE
from evsnn_core.pipeline.step_data import StepData

_BLOCK = 4
_TIME_CONSTANT_S = 20.0
_PRIOR_EVENT_COUNT = 20.0
_OUTLIER_SLOPE = np.float32(3)
"""How quickly a vote loses weight with its distance from the estimate."""
_MAX_IMBALANCE = 0.5
_EPSILON = np.float32(1e-6)


@kernel
def _count_polarities(
    sums: Floats, corner: Any, scores: Floats, weights: Weights, counts: Floats
) -> None:
    """Add one row of each moving block to `counts` [ON and OFF, rows, columns]."""
    top, left = corner
    for row in range(counts.shape[1]):
        line = sums[top + row * _BLOCK + _BLOCK // 2]
        for column in range(counts.shape[2]):
            if scores[row * _BLOCK // TILE, column * _BLOCK // TILE] >= MOTION_SCORE:
                signed = magnitude = np.float32(0)
                for x in range(left + column * _BLOCK, left + (column + 1) * _BLOCK):
                    signed += line[np.uint64(x)]
                    magnitude += abs(line[np.uint64(x)])
                counts[0, row, column] += (magnitude + signed) * np.float32(0.5 / weights.on)
                counts[1, row, column] += (magnitude - signed) * np.float32(0.5 / weights.off)


@kernel
def _vote(on: Floats, off: Floats, retention: Any, estimate: Any, votes: Floats) -> None:
    """Fill `votes` with each block's weight, weighted imbalance and weighted deviation."""
    for block in range(len(on)):
        imbalance = (on[block] - off[block]) / (on[block] + off[block] + _EPSILON)
        deviation = abs(imbalance - estimate)
        penalty = np.float32(1) + _OUTLIER_SLOPE * deviation
        weight = np.sqrt(abs(on[block] * off[block])) / (penalty * penalty)
        votes[0, block] = weight
        votes[1, block] = weight * imbalance
        votes[2, block] = weight * deviation
        # Smaller counts would decay into denormals, which are slow.
        on[block] = on[block] * retention if on[block] > _EPSILON else np.float32(0)
        off[block] = off[block] * retention if off[block] > _EPSILON else np.float32(0)


class ThresholdRatioEstimator:
    def __init__(self, data: StepData) -> None:
        self._counts = np.zeros((2, data.size[0] // _BLOCK, data.size[1] // _BLOCK), np.float32)
        self._votes = np.zeros((3, self._counts[0].size), np.float32)
        self._estimate = 0.0

    def process(self, data: StepData) -> None:
        if not data.updates_state or not data.runs_network or data.illumination_change:
            return
        scores = data.motion.tile_scores
        _count_polarities(data.grid.net, data.grid.corner, scores, data.weights, self._counts)
        retention = np.float32(math.exp(-data.duration_s / _TIME_CONSTANT_S))
        on, off = self._counts
        _vote(on.ravel(), off.ravel(), retention, np.float32(self._estimate), self._votes)
        weight, imbalances, deviations = self._votes.sum(1).tolist()
        self._estimate = imbalances / (weight + _PRIOR_EVENT_COUNT)
        disagreement = deviations / (weight + float(_EPSILON))
        confidence = self._estimate**4 / (self._estimate**4 + disagreement**4 + 1e-12)
        imbalance = min(max(confidence * self._estimate, -_MAX_IMBALANCE), _MAX_IMBALANCE)
        data.polarity_ratio = (1 + imbalance) / (1 - imbalance)
