"""When each message of a replay is due, on the host's steady clock. It needs no ROS."""

from __future__ import annotations

from evsnn_core.camera.events import NS_PER_S

_MAX_BEHIND_S = 0.25
"""Time lost beyond this is not made up."""
_IMU_HURRY = 1.5
"""While a replay catches up, its IMU runs at most this many times too fast."""


class Pace:
    """Lets a late replay catch up, but spaces out its IMU samples meanwhile.

    An estimator's IMU queue holds only a few samples, and would lose a burst.
    """

    def __init__(self, speed: float, now_s: float) -> None:
        self._host_s_per_ns = 1 / NS_PER_S / speed
        self._due_s = now_s
        self._imu_due_s = now_s

    def advance(self, by_ns: int, now_s: float) -> float:
        """Move on in the recording, and give the time at which that point is due."""
        step_s = by_ns * self._host_s_per_ns
        self._due_s = max(self._due_s + step_s, now_s - _MAX_BEHIND_S)
        self._imu_due_s += step_s / _IMU_HURRY
        return self._due_s

    def next_imu_s(self) -> float:
        """Give the earliest time at which an IMU sample of the point reached may be sent."""
        return self._imu_due_s

    def note_imu(self, sent_s: float) -> None:
        self._imu_due_s = sent_s
