"""Computes a step's optical flow, and classifies the image into static and moving areas.

The flow is measured against the temporal average. The previous image would bias it low, because
a part of the network's detail stays in place.
"""

from __future__ import annotations

import math

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.camera.events import NS_PER_MS, NS_PER_S
from evsnn_core.jit import kernel
from evsnn_core.lines import Memory, Pass, Plane, Program
from evsnn_core.pipeline.motion.analysis import TILE
from evsnn_core.pipeline.motion.consistency import ConsistencyTest
from evsnn_core.pipeline.motion.equations import SQUARED_ERROR, XX, YY
from evsnn_core.pipeline.motion.flow import plan_flow
from evsnn_core.pipeline.motion.static_areas import (
    MIN_TEXTURE,
    MISSING_EVENTS,
    MeasureBlocks,
    count_missing_events,
    detect_static_camera,
)
from evsnn_core.pipeline.motion.warp import plan_warp
from evsnn_core.pipeline.preprocessing.regions import count_pixels
from evsnn_core.pipeline.step_data import StepData, get_pixels

MIN_IMAGE_SIDE = 2 * TILE
_MIN_MOVING_AREA = 0.25
"""Of the image. With less motion, optical flow would cost more than the network."""
_MAX_INITIAL_FLOW = 30
_VELOCITY_TIME_CONSTANT_NS = 45 * NS_PER_MS
_MAX_SLOW_SPEED = 240
_MAX_UNSURE_SPEED = 75
"""In pixels a second. Motion that is too fast to measure gives a random flow above the second."""
_MIN_CONFIDENCE = 0.3
_MIN_CAMERA_SPEED = 25
"""Slower texture can stay within the contrast threshold for long, and would seem static."""
_MAX_NOISE_DENSITY = 0.3


@kernel
def _update_velocity(
    velocity: Floats, flow: Floats, equations: Floats, duration_ns: int, rate: float
) -> tuple[float, float, float, float]:
    """Return the mean flow's x and y, the RMS velocity in pixels a second, and the confidence."""
    sums = np.zeros(5)
    for y in range(flow.shape[0]):
        for x in range(flow.shape[1]):
            for axis in range(2):
                velocity[y, x, axis] += rate * (
                    flow[y, x, axis] / duration_ns - velocity[y, x, axis]
                )
                sums[axis] += flow[y, x, axis]
                sums[2] += (velocity[y, x, axis] * NS_PER_S) ** 2
            sums[3] += equations[y, x, XX] + equations[y, x, YY]
            sums[4] += equations[y, x, SQUARED_ERROR]
    dx, dy, squared_speed, detail, error = sums / (flow.size // 2)
    return dx, dy, np.sqrt(squared_speed), detail / (detail + error)


class MotionEstimator:
    def __init__(self, data: StepData, *, computes_flow: bool) -> None:
        self._computes_flow = computes_flow
        motion = data.motion
        memory = Memory(data.grid.threads)
        self._blocks = np.zeros((3, *motion.is_static.shape), np.float32)
        x_texture, y_texture, densities = map(Plane.of, self._blocks)
        measure = MeasureBlocks(x_texture, y_texture, densities, data.output, data.polarity_sums)
        self._block_program = Program([Pass(len(motion.is_static), [measure])], memory.threads)
        passes, equations = plan_flow(memory, data.average, data.image, motion.flow)
        *warping, last = plan_warp(memory, motion.prediction, data.average, motion.flow, data.image)
        self._consistency = ConsistencyTest(memory, data, last)
        passes += [*warping, *self._consistency.passes]
        self._flow_program = Program(passes, memory.threads)
        self._flow = motion.flow.view()
        self._equations = equations.view()
        self._mean_velocity = 0.0, 0.0
        self._image_ns = 0
        self._missing_events = np.zeros_like(self._blocks[0])

    def process(self, data: StepData) -> None:
        motion = data.motion
        if data.is_image_replaced:
            motion.flow_age = 0
        events = data.window.events
        if not data.runs_network or not len(events):
            return
        # After packet loss, the image is older than the end of its window.
        image_ns = int(events.t_ns[-1])
        duration_ns = max(image_ns - self._image_ns, 1)
        self._image_ns = image_ns
        if data.updates_state:
            self._block_program.run()
            textured_count = int(np.count_nonzero(self._blocks[:2] > MIN_TEXTURE))
            motion.textured_fraction = textured_count / self._blocks[:2].size
            motion.is_camera_static = detect_static_camera(
                self._blocks, motion.tile_scores, motion.is_camera_static
            )
        is_local = 0 < count_pixels(data.regions) < _MIN_MOVING_AREA * data.grid.net.size
        if motion.is_camera_static or is_local or not self._computes_flow:
            if motion.flow_age:
                get_pixels(data.history_weights)[...] = 1
            motion.flow_age = 0
        else:
            motion.flow_age += 1
        if motion.flow_age > 1:
            self._estimate_flow(data, duration_ns)
        else:
            motion.is_slow = False
            self._mean_velocity = 0.0, 0.0
            motion.is_static = np.zeros_like(motion.is_static)
            self._missing_events = np.zeros_like(self._missing_events)

    def _estimate_flow(self, data: StepData, duration_ns: int) -> None:
        motion = data.motion
        initial = [speed * duration_ns for speed in self._mean_velocity]
        # An implausible flow must not spoil the next one.
        self._flow[...] = initial if math.hypot(*initial) < _MAX_INITIAL_FLOW else 0
        self._consistency.prepare(has_all_events=not data.lost_ns)
        self._flow_program.run()
        data.preserve(motion.velocity)
        rate = min(duration_ns / _VELOCITY_TIME_CONSTANT_NS, 1.0) if motion.flow_age > 2 else 1.0
        dx, dy, speed, motion.confidence = _update_velocity(
            motion.velocity, self._flow, self._equations, duration_ns, rate
        )
        motion.mean_flow = dx, dy
        if not data.updates_state:
            return
        self._consistency.update_noise()
        self._mean_velocity = dx / duration_ns, dy / duration_ns
        is_confident = motion.confidence > _MIN_CONFIDENCE
        motion.is_slow = speed < (_MAX_SLOW_SPEED if is_confident else _MAX_UNSURE_SPEED)

        densities = self._blocks[2].ravel()
        rank = len(densities) // 20
        motion.noise_density = min(float(np.partition(densities, rank)[rank]), _MAX_NOISE_DENSITY)
        if data.lost_ns:  # The ghosts of lost events are texture without events too.
            self._missing_events[...] = 0
        if data.lost_ns or math.hypot(*self._mean_velocity) * NS_PER_S < _MIN_CAMERA_SPEED:
            dx = dy = 0.0
        count_missing_events(self._missing_events, self._blocks, dx, dy, motion.noise_density)
        motion.is_static = self._missing_events > MISSING_EVENTS
