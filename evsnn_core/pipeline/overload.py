"""How a live stream fits its work to the machine, before any message has to be dropped."""

from __future__ import annotations

import math

from evsnn_core.cgroups import read_cpu_quota
from evsnn_core.engines import automatic_threads
from evsnn_core.pipeline.schedule import MAX_STRETCH

_PIXELS_PER_THREAD = 240_000
"""What the default model does at 30 Hz with time to spare. A rule, so that runs are alike."""
_LONG_FRAME_GAP_S = 0.25
_MAX_MERGE = 1024
_BEHIND_S = 0.06
_PATIENCE_S = 0.1
_CALM_S = 1.0
_BUSY_SHARE_TO_SPLIT = 0.45


def automatic_binning(width: int, height: int, threads: int) -> int:
    pixels = _PIXELS_PER_THREAD * min(threads or automatic_threads(), read_cpu_quota())
    return math.ceil(math.sqrt(width * height / pixels))


class Governor:
    """Doubles the frames that are merged into one while packets wait, and halves them if not."""

    def __init__(self) -> None:
        self.merge = 1
        self._since_s = 0.0
        self._busy_s = 0.0
        self._waited_s = 0.0

    def update(
        self, received_s: float, started_s: float, finished_s: float, frame_gap_s: float
    ) -> int:
        """Learn from one packet's times and the latest gap between frames. Gives the merge."""
        waited_s = started_s - received_s
        elapsed_s = finished_s - self._since_s
        self._busy_s += finished_s - started_s
        if waited_s <= _BEHIND_S:
            self._waited_s = 0
            if elapsed_s < _CALM_S:
                return self.merge
            if self._busy_s < _BUSY_SHARE_TO_SPLIT * elapsed_s:
                self.merge = max(self.merge // 2, 1)
        elif self._waited_s and elapsed_s < _PATIENCE_S:
            return self.merge
        else:
            # One hiccup is worked off by itself; only a queue that goes on growing is overload.
            can_merge_more = self.merge < MAX_STRETCH or 0 < frame_gap_s < _LONG_FRAME_GAP_S
            if 0 < self._waited_s < waited_s and can_merge_more:
                self.merge = min(self.merge * 2, _MAX_MERGE)
            self._waited_s = waited_s
        self._since_s = finished_s
        self._busy_s = 0
        return self.merge
