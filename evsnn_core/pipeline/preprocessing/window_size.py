"""Shortens the windows in fast motion, where a pixel's ON and OFF events cancel within one.

Events also cancel under vibration, which is harmless. The optical flow tells the two apart.
"""

from __future__ import annotations

from evsnn_core.pipeline.step_data import StepData

_MIN_SCALE = 0.2
_MIN_UNCANCELLED_FRACTION = 0.65
_SHRINK_FACTOR = 3
_GROWTH_FACTOR = 1.02
_SLOW_GROWTH_FACTOR = 1.3
_WARM_UP_STEPS = 3
"""Until then there is no image to compute optical flow from."""


class WindowSizer:
    def __init__(self, max_density: float) -> None:
        self.max_density = max_density
        self._step_count = 0

    def process(self, data: StepData) -> None:
        if not data.updates_state:
            return
        self._step_count += 1
        scale = data.window_scale * (_SLOW_GROWTH_FACTOR if data.motion.is_slow else _GROWTH_FACTOR)
        # A window that was cut at an event count may fall just short of it.
        is_full = data.density >= 0.99 * _MIN_SCALE * self.max_density
        if is_full and self._step_count > _WARM_UP_STEPS and not data.motion.is_slow:
            uncancelled = data.grid.uncancelled_events() / data.event_weight
            scene_events = len(data.window.events) * (1 - data.flicker_fraction)
            if uncancelled < _MIN_UNCANCELLED_FRACTION * scene_events:
                scale = data.density / self.max_density / _SHRINK_FACTOR
        data.window_scale = min(max(scale, _MIN_SCALE), 1)
