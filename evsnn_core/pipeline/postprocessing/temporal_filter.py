"""Averages the image along the optical flow, so that all of its detail moves with the scene.

A change below the contrast threshold causes no event. A part of the network's detail therefore
stays in place, and corners that are tracked on it fall behind. The average blurs that part away.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from evsnn_core.arrays import Floats
from evsnn_core.lines import LANES, Memory, Pass, Plane, Program
from evsnn_core.lines.simd import clip, lane_numbers, load, minimum, store, zeros
from evsnn_core.pipeline.motion.analysis import MotionAnalysis
from evsnn_core.pipeline.motion.neighbours import box_mean, sum_down
from evsnn_core.pipeline.step_data import StepData, get_pixels

_MAX_RETENTION = 0.95
_MAX_DISTANCE = 30
"""In pixels. Fast motion blurs the fixed detail sooner, and brings in new parts of the scene."""
_WARM_UP_STEPS = 4
_BORDER_STEPS = 6
"""The network reconstructs the border badly. Averaged at once, it would leave a stripe a step."""
_SHARPENING = 0.15
"""This restores the detail that averaging costs."""
_SHARPENING_RADIUS = 2


class BlendImage(NamedTuple):
    """Fills `average` and `last_image`, and multiplies `weights` by the retention."""

    average: Plane
    last_image: Plane
    weights: Plane
    prediction: Plane
    image: Plane
    parameters: Floats
    """The retention, and the slope of its ramp from the left, top, right and bottom border."""

    def run(self, y: int) -> None:
        like = zeros(LANES)
        parameters = self.parameters
        from_bottom = self.image.height - y - 0.5
        retention = parameters[0] * min((y + 0.5) * parameters[2], from_bottom * parameters[4], 1)
        for x in range(0, self.image.width, LANES):
            column = lane_numbers(like) + (x + 0.5)
            ramp = minimum(column * parameters[1], (column - self.image.width) * -parameters[3])
            weight = load(like, self.weights.line(y), x) * clip(ramp, 0, 1) * retention
            new = load(like, self.image.line(y), x)
            predicted = load(like, self.prediction.line(y), x)
            store(self.weights.line(y), x, weight)
            store(self.last_image.line(y), x, new)
            store(self.average.line(y), x, new + weight * (predicted - new))


class Sharpen(NamedTuple):
    output: Plane
    average: Plane
    weights: Plane
    sums: Plane

    def run(self, y: int) -> None:
        like = zeros(LANES)
        sum_down(self.sums.line(y), self.average, y, _SHARPENING_RADIUS)
        for x in range(0, self.average.width, LANES):
            centre = load(like, self.average.line(y), x)
            detail = centre - box_mean(self.sums.line(y), x, _SHARPENING_RADIUS)
            gain = load(like, self.weights.line(y), x) * _SHARPENING
            store(self.output.line(y), x, centre + detail * gain)


class TemporalFilter:
    def __init__(self, data: StepData) -> None:
        memory = Memory(data.grid.threads)
        self._last_image = memory.plane(*data.size)
        self._parameters = memory.zeros(5)
        weights = data.history_weights
        inputs = data.motion.prediction, data.image, self._parameters
        blend = BlendImage(data.average, self._last_image, weights, *inputs)
        sharpen = Sharpen(data.output, data.average, weights, memory.scratch(*data.size))
        passes = [Pass(data.size[0], [operation]) for operation in (blend, sharpen)]
        self._program = Program(passes, memory.threads)
        self._flow = data.motion.flow.view()
        self._has_history = False

    def process(self, data: StepData) -> None:
        if not data.has_new_image:
            return
        is_tracking = data.motion.flow_age > 1
        if is_tracking and data.runs_network and len(data.window.events):
            data.preserve(data.average, data.output, self._last_image)
            self._set_parameters(data.motion)
            self._program.run()
            self._has_history = data.has_output = True
        elif is_tracking and self._has_history:
            # Only single pixels have changed.
            data.preserve(data.average, data.output, self._last_image)
            change = data.image.view() - self._last_image.view()
            for plane in (data.average, data.output, self._last_image):
                plane.view()[...] += change
            data.has_output = True
        else:
            if self._has_history and not data.is_image_replaced:
                # The motion has ended, so the network continues from the filtered image.
                correction = get_pixels(data.output) - get_pixels(self._last_image)
                data.begin_image_update()[...] += get_pixels(data.history_weights) * correction
            self._has_history = False

    def _set_parameters(self, motion: MotionAnalysis) -> None:
        decay = max(_WARM_UP_STEPS / motion.flow_age, math.hypot(*motion.mean_flow) / _MAX_DISTANCE)
        flow = self._flow
        entering = (
            -flow[:, 0, 0].min(),
            -flow[0, :, 1].min(),
            flow[:, -1, 0].max(),
            flow[-1, :, 1].max(),
        )
        slopes = [1 / max(_BORDER_STEPS * float(distance), 0.5) for distance in entering]
        self._parameters[:] = min(max(1 - decay, 0), _MAX_RETENTION), *slopes
