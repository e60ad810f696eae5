"""Finds the pixels that move independently of the optical flow.

There the image differs from the warped average, or the events differ from those that the flow
predicts. The second test finds small objects, which the first one averages away.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.lines import LANES, Memory, Pass, Plane
from evsnn_core.lines.simd import load, maximum, store, zeros
from evsnn_core.network.graph import EVENT_STEP
from evsnn_core.pipeline.motion.neighbours import box_mean, sum_down
from evsnn_core.pipeline.step_data import StepData

_IMAGE_NOISE = 0.21
_MIN_EVENT_NOISE = 0.13
"""In log intensity."""
_OUTLIER_FACTOR = 9
_IMAGE_RADIUS = 4


class ConsistencyTest:
    def __init__(self, memory: Memory, data: StepData, warping: Pass) -> None:
        """`warping` finishes the prediction. The result of `passes` is `data.history_weights`."""
        image_errors, event_errors, squares = (memory.plane(*data.size) for _ in range(3))
        sums = memory.scratch(*data.size), memory.scratch(*data.size)
        inputs = data.motion.prediction, data.average, data.image, data.polarity_sums
        self._sampled_squares = squares.view()[4::8, 4::8]
        self._noise_variance = _MIN_EVENT_NOISE**2
        self._event_variance = memory.zeros(1)
        weigh = WeighErrors(
            data.history_weights, image_errors, squares, self._event_variance, *sums
        )
        self.passes = [
            warping.then(ComputeErrors(image_errors, event_errors, *inputs)),
            Pass(warping.lines, [SquareLocalMean(squares, event_errors, sums[0])]),
            Pass(warping.lines, [weigh]),
        ]

    def update_noise(self) -> None:
        """Independent motion is an outlier among the last step's errors."""
        # The mean magnitude, because strong edges would dominate the mean square.
        variance = _OUTLIER_FACTOR * np.sqrt(abs(self._sampled_squares)).mean() ** 2
        self._noise_variance = max(variance, _MIN_EVENT_NOISE**2)

    def prepare(self, *, has_all_events: bool) -> None:
        self._event_variance[0] = self._noise_variance if has_all_events else math.inf


class ComputeErrors(NamedTuple):
    image_errors: Plane
    event_errors: Plane
    prediction: Plane
    average: Plane
    image: Plane
    polarity_sums: Plane

    def run(self, y: int) -> None:
        like = zeros(LANES)
        for x in range(0, self.image.width, LANES):
            predicted = load(like, self.prediction.line(y), x)
            difference = predicted - load(like, self.image.line(y), x)
            store(self.image_errors.line(y), x, difference * difference)
            change = load(like, self.polarity_sums.line(y), x) * EVENT_STEP
            integrated = load(like, self.average.line(y), x) + change
            store(self.event_errors.line(y), x, integrated - predicted)


class SquareLocalMean(NamedTuple):
    squares: Plane
    values: Plane
    sums: Plane

    def run(self, y: int) -> None:
        sum_down(self.sums.line(y), self.values, y, 1)
        for x in range(0, self.values.width, LANES):
            mean = box_mean(self.sums.line(y), x, 1)
            store(self.squares.line(y), x, mean * mean)


class WeighErrors(NamedTuple):
    weights: Plane
    image_errors: Plane
    event_errors: Plane
    event_variance: Floats
    image_sums: Plane
    event_sums: Plane

    def run(self, y: int) -> None:
        sum_down(self.image_sums.line(y), self.image_errors, y, _IMAGE_RADIUS)
        sum_down(self.event_sums.line(y), self.event_errors, y, 1)
        for x in range(0, self.weights.width, LANES):
            of_image = box_mean(self.image_sums.line(y), x, _IMAGE_RADIUS) * _IMAGE_NOISE**-2
            of_events = box_mean(self.event_sums.line(y), x, 1) / self.event_variance[0]
            error = maximum(of_image, of_events)
            store(self.weights.line(y), x, (zeros(LANES) + 1) / (error * error + 1))
