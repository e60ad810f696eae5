"""Fusing corrects the image neurons by the camera's own frames, where those are clear and sharp.

This happens as a window starts, so that the network draws on from the frame. The frame is first
brought to that time by the events in between, so it may come late.
Potentials are `gain * (log brightness - level)`. The gain depends on the camera's threshold, which
is learnt by comparing how frames change with the events between them.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Bytes, Floats
from evsnn_core.camera.brightness import log_brightness
from evsnn_core.camera.events import NS_PER_MS, NS_PER_S, Events
from evsnn_core.camera.voxel import VoxelGrid, Weights
from evsnn_core.network.graph import EVENT_STEP
from evsnn_core.pipeline.blur import box_blur
from evsnn_core.pipeline.schedule import Window
from evsnn_core.pipeline.step_data import StepData
from evsnn_core.pipeline.tone import Exposure

MAX_LATENESS_NS = 300 * NS_PER_MS
FIRST_FRAME_LEAD_NS = 100 * NS_PER_MS
"""The very first frame is used this much early, if it is at hand, for any picture beats none."""
_LEAD_NS = 17 * NS_PER_MS
"""A frame further into a window is nearer to the start of the next."""
_MAX_WAITING = 64
_TRUE_FOR_NS = 2 * NS_PER_S
"""Without a frame for longer, the picture's brightness has drifted and is stretched as usual."""

_HALF_EXPOSURE_NS = 8 * NS_PER_MS
_BLURRING_EVENTS = 1.5
"""So many events a pixel during an exposure mean that the frame is blurred there."""
_WHITE = 255
_CLIPPING_MARGIN = 6
"""Within so many gray levels of black or white, trust in a pixel falls to nothing."""
_COARSE_RADIUS = 3
_SHARPNESS_RADIUS = 4
_LEAST_DETAIL = 1e-3

_USUAL_THRESHOLD = 0.22
_THRESHOLD_RANGE = 0.05, 1.0
_COMPARED_RADIUS = 2
_COMPARED_PIXELS = np.s_[::4, ::4]
_MIN_EVENT_SPREAD = 0.2
_MIN_AGREEMENT = 0.7
"""Frames and events must correlate this well for a comparison to tell the threshold."""
_THRESHOLD_PACE = 0.3
_LEVEL_PACE = 0.1
"""With each frame, the threshold and the level go these shares of the way to what it shows."""


class _Frame(NamedTuple):
    t_ns: int
    image: Bytes


class FrameFusion:
    """Keeps own frames until they are due, and applies them. Arrays are [height, width]."""

    def __init__(self, width: int, height: int) -> None:
        self._grid = VoxelGrid(width, height, bins=2)
        self._waiting: deque[_Frame] = deque(maxlen=_MAX_WAITING)
        self._recent: deque[Events] = deque()
        """The events of the last few steps."""
        self._last: _Frame | None = None
        self._net_since_last = np.zeros((height, width), np.float32)
        self._level = 0.0
        self._threshold = _USUAL_THRESHOLD
        self._comparisons = 0

    def add(self, t_ns: int, image: Bytes) -> None:
        self._waiting.append(_Frame(t_ns, image))

    def process(self, data: StepData) -> None:
        if frame := self._due(data.window):
            image = data.begin_image_update()
            self._correct(image, frame, data.window, data.weights, learns=data.updates_state)
            data.is_image_replaced = True
        if data.updates_state:
            self._step_past(data.window, data.weights)

    def exposure(self, window: Window) -> Exposure | None:
        """Say how potentials become true gray levels, or give None if frames have stopped."""
        frame = self._due(window) or self._last
        if frame is None or window.end_ns - frame.t_ns > _TRUE_FOR_NS:
            return None
        return Exposure(EVENT_STEP / self._threshold, self._level_for(frame))

    def _correct(
        self, potentials: Floats, frame: _Frame, window: Window, weights: Weights, *, learns: bool
    ) -> None:
        """Apply `frame` to the potentials at the window's start."""
        brightness = log_brightness(frame.image)
        since = self._net(window, frame.t_ns, window.start_ns, weights)
        trust = _exposure_trust(frame.image)
        if learns:
            self._learn(frame, since)
        seen = EVENT_STEP / self._threshold * (brightness - self._level_for(frame))
        error = seen + EVENT_STEP * _without_noise(since) - potentials
        coarse = box_blur(error, _COARSE_RADIUS)
        exposure_ns = frame.t_ns - _HALF_EXPOSURE_NS, frame.t_ns + _HALF_EXPOSURE_NS
        during_exposure = self._net(window, *exposure_ns, weights)
        sharpness = _sharpness(seen, potentials.copy(), during_exposure)
        # A blurred part of the frame corrects only the coarse shapes.
        correction = coarse + sharpness * (error - coarse)
        # A clipped pixel still says that the scene is at least so bright, or at most so dark.
        is_bright = frame.image > _WHITE // 2
        bound = np.where(is_bright, np.maximum(coarse, 0), np.minimum(coarse, 0))
        potentials += trust * correction + (1 - trust) * bound

    def _step_past(self, window: Window, weights: Weights) -> None:
        """Note that the network has stepped on this window, and drop the frames that were due."""
        if self._last:
            self._net_since_last += self._net(window, window.start_ns, window.end_ns, weights)
        if len(window.events):
            self._recent.append(window.events)
        while self._recent and self._recent[0].t_ns[-1] < window.end_ns - MAX_LATENESS_NS:
            self._recent.popleft()
        ahead = (one for one in self._waiting if one.t_ns >= _due_before_ns(window))
        self._waiting = deque(ahead, maxlen=_MAX_WAITING)

    def _due(self, window: Window) -> _Frame | None:
        """Choose the frame to apply at the start of this window, if there is one."""
        earliest_ns = window.start_ns - MAX_LATENESS_NS
        if self._last:
            earliest_ns = max(earliest_ns, self._last.t_ns + 1)
        usable = [one for one in self._waiting if one.t_ns >= earliest_ns]
        past = [one for one in usable if one.t_ns < _due_before_ns(window)]
        if past:
            return max(past, key=lambda one: one.t_ns)
        if self._last:
            return None
        for frame in usable:
            if frame.t_ns < window.end_ns + FIRST_FRAME_LEAD_NS:
                return frame._replace(t_ns=min(frame.t_ns, window.end_ns - 1))
        return None

    def _net(self, window: Window, start_ns: int, end_ns: int, weights: Weights) -> Floats:
        """Sum each pixel's polarities between two times. Reversed times reverse the sign."""
        if end_ns < start_ns:
            return -self._net(window, end_ns, start_ns, weights)
        parts = []
        for events in (*self._recent, window.events):
            first, last = np.searchsorted(events.t_ns, [start_ns, end_ns]).tolist()
            if last > first:
                parts.append(events[first:last])
        self._grid.fill(Events.join(parts), weights)
        return self._grid.net.copy()

    def _level_for(self, frame: _Frame) -> float:
        return self._level if self._last else float(log_brightness(frame.image).mean())

    def _learn(self, frame: _Frame, since: Floats) -> None:
        """Learn from a frame. `since` sums the events from it to the window's start."""
        if self._last:
            self._learn_threshold(self._last.image, frame.image, self._net_since_last - since)
        level = self._level_for(frame)
        frames_level = float(log_brightness(frame.image).mean())
        self._level = level + _LEVEL_PACE * (frames_level - level)
        self._last = frame
        self._net_since_last = since  # `_step_past` adds the whole window.

    def _learn_threshold(self, earlier: Bytes, later: Bytes, between: Floats) -> None:
        """Learn the camera's threshold from two frames and the events between them."""
        trust = np.minimum(_exposure_trust(earlier), _exposure_trust(later))
        change = log_brightness(later) - log_brightness(earlier)
        # A new exposure time changes all pixels alike.
        change -= np.median(change[_COMPARED_PIXELS])
        by_frames = box_blur(trust * change, _COMPARED_RADIUS)[_COMPARED_PIXELS].ravel()
        by_events = box_blur(trust * between, _COMPARED_RADIUS)[_COMPARED_PIXELS].ravel()
        if by_events.std() < _MIN_EVENT_SPREAD or not by_frames.std():
            return
        if np.corrcoef(by_frames, by_events)[0, 1] > _MIN_AGREEMENT:
            self._comparisons += 1
            measured = np.clip(by_frames.std() / by_events.std(), *_THRESHOLD_RANGE)
            pace = max(1 / self._comparisons, _THRESHOLD_PACE)
            self._threshold += pace * (float(measured) - self._threshold)


def _due_before_ns(window: Window) -> int:
    return min(window.start_ns + _LEAD_NS, window.end_ns)


def _exposure_trust(image: Bytes) -> Floats:
    """Rate each pixel from 0, if it is clipped to black or white, to 1."""
    from_clipping = np.minimum(image, _WHITE - image).astype(np.float32)
    return np.clip(from_clipping / _CLIPPING_MARGIN, 0, 1)


def _without_noise(net: Floats) -> Floats:
    """Keep the events that their neighbours confirm, as the network does with its own."""
    neighbours_sum = 3 * 3 * box_blur(net, 1) - net
    like_neighbours = np.sign(net) * neighbours_sum
    return np.asarray(net * np.clip(like_neighbours - 1, 0, 1), np.float32)


def _sharpness(seen: Floats, potentials: Floats, during_exposure: Floats) -> Floats:
    """Rate each part of a frame from 0, if it is blurred, to 1.

    It is blurred where much moved during the exposure and it has less detail than the picture.
    """
    stillness = 1 - box_blur(abs(during_exposure), _SHARPNESS_RADIUS) / _BLURRING_EVENTS
    relative_detail = (_detail(seen) / (_detail(potentials) + _LEAST_DETAIL)) ** 2
    return np.asarray(np.clip(np.maximum(stillness, relative_detail), 0, 1), np.float32)


def _detail(picture: Floats) -> Floats:
    """Measure how much the pixels of each neighbourhood differ from those next to them."""
    return box_blur(abs(picture - box_blur(picture, 1)), _SHARPNESS_RADIUS)
