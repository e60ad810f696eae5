"""Conceals lost packets, by warping the image along its recent optical flow.

Edges keep moving while their events are lost, and each would leave a ghost.
"""

from __future__ import annotations

import numpy as np

from evsnn_core.arrays import Integers
from evsnn_core.camera.events import NS_PER_MS
from evsnn_core.lines import Memory, Program
from evsnn_core.pipeline.motion.warp import flow_plane, plan_warp
from evsnn_core.pipeline.schedule import Window
from evsnn_core.pipeline.step_data import StepData

_MIN_GAP_NS = 4 * NS_PER_MS
_MAX_GAP_NS = 200 * NS_PER_MS
_COUNT_BEFORE = 200
_COUNT_AFTER = 20
"""A gap is a loss if these counts of events on its two sides took less time than it did."""
_MIN_RUN_NS = 2 * NS_PER_MS
"""Some drivers give all events of a packet about one timestamp. Those gaps lose nothing."""
_SAMPLE_STRIDE = 256


class PacketLossConcealer:
    def __init__(self, data: StepData) -> None:
        memory = Memory(data.grid.threads)
        self._flow = flow_plane(memory, *data.size)
        # The last pass reads only an intermediate plane, so it can write the image in place.
        passes = plan_warp(memory, data.image, data.image, self._flow, unseen=data.image)
        self._program = Program(passes, memory.threads)
        self._earlier_ns: Integers = np.zeros(0, np.int64)
        """The times of the last events before the window."""
        self._run_start_ns = 0

    def process(self, data: StepData) -> None:
        if not len(data.window.events):
            return
        # Flicker pauses the events twice in each period.
        min_gap_ns = max(_MIN_GAP_NS, data.flicker_period_ns * 3 // 4)
        data.lost_ns = lost_ns = self.measure_loss(data.window, min_gap_ns)
        if lost_ns and data.motion.flow_age > 1 and not data.is_image_replaced:
            self._flow.view()[...] = data.motion.velocity * lost_ns
            data.begin_image_update()
            self._program.run()

    def measure_loss(self, window: Window, min_gap_ns: int = _MIN_GAP_NS) -> int:
        """Return the nanoseconds that are missing from `window`, which must have events."""
        t_ns = window.events.t_ns
        previous_ns = self._earlier_ns[-1] if len(self._earlier_ns) else t_ns[0] - min_gap_ns
        # A sample of the times shows cheaply that most windows have no gap.
        sample_ns = np.concatenate([[previous_ns], t_ns[::_SAMPLE_STRIDE], t_ns[-1:]])
        may_have_gap = (sample_ns[1:] - sample_ns[:-1]).max() >= min_gap_ns
        gaps_ns = np.diff(t_ns, prepend=previous_ns) if may_have_gap else t_ns[:0]
        lost_ns = 0
        for end in np.flatnonzero(gaps_ns >= min_gap_ns).tolist():
            before_ns = self._get_last_times(t_ns[:end])
            if (
                len(before_ns) == _COUNT_BEFORE
                and before_ns[-1] - self._run_start_ns >= _MIN_RUN_NS
            ):
                is_cut = end + _COUNT_AFTER >= len(t_ns)
                after_ns = window.end_ns if is_cut else t_ns[end + _COUNT_AFTER]
                usual_gap_ns = max(before_ns[-1] - before_ns[0], 2 * (after_ns - t_ns[end]))
                if usual_gap_ns < gaps_ns[end] <= _MAX_GAP_NS:
                    lost_ns += int(gaps_ns[end])
            self._run_start_ns = int(t_ns[end])
        self._earlier_ns = self._get_last_times(t_ns)
        return lost_ns

    def _get_last_times(self, t_ns: Integers) -> Integers:
        return np.concatenate([self._earlier_ns, t_ns[-_COUNT_BEFORE:]])[-_COUNT_BEFORE:]
