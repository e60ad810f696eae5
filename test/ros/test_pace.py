"""When the player sends, on time and after a delay."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evsnn_ros.player.pace import Pace
from support import MS


def imu_times_s(speed, holdups_s):
    """When the samples of a 1 kHz IMU are sent, if the player is held up before some of them."""
    now_s = 50.0
    pace = Pace(speed, now_s)
    sent_s = []
    for number in range(2000):
        now_s += holdups_s.get(number, 0)
        now_s = max(now_s, pace.advance(MS, now_s), pace.next_imu_s())
        pace.note_imu(now_s)
        sent_s.append(now_s - 50)
    return np.array(sent_s)


@given(
    speed=st.sampled_from([0.5, 1, 2]),
    holdups_s=st.dictionaries(st.integers(0, 1000), st.floats(0, 0.04), max_size=3),
)
def test_lost_time_is_made_up_without_a_burst(speed, holdups_s):
    sent_s = imu_times_s(speed, holdups_s)
    assert np.diff(sent_s).min() > 0.6e-3 / speed
    assert abs(sent_s[-1] - 2 / speed) < 1e-6


def test_a_long_pause_is_not_made_up():
    assert imu_times_s(1, {100: 10})[-1] > 11.5
