import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core.camera.packets import Packet
from evsnn_core.pipeline.stamping import StampClock, Timebase
from support import EPOCH_NS, HEIGHT, MS, WIDTH, random_events

WRAP_NS = 1000 << 24


def hear(clock, sensor_ns, header_ns, *, starts_epoch=False):
    events = random_events(0, 9, span_ns=1, start_ns=sensor_ns)
    clock.hear(Packet(events, WIDTH, HEIGHT, header_ns))
    clock.follow(sensor_ns, sensor_ns, starts_epoch=starts_epoch)


def started(sensor_ns, header_ns, pair=None):
    clock = StampClock(pair)
    hear(clock, sensor_ns, header_ns, starts_epoch=True)
    return clock


def test_wall_time_is_kept_and_sensor_time_is_moved_to_the_header():
    assert started(EPOCH_NS, EPOCH_NS + 50 * MS).stamp(EPOCH_NS) == EPOCH_NS
    assert started(7000 * MS, EPOCH_NS).stamp(7010 * MS) == EPOCH_NS + 10 * MS


@given(st.integers(0, 99), st.floats(-200e-6, 200e-6))
def test_the_offset_follows_a_drifting_sensor_smoothly_despite_jitter(seed, drift):
    sensor_ns = 5000 * MS + 20 * MS * np.arange(1500)
    true_ns = EPOCH_NS + (sensor_ns * (1 + drift)).astype(np.int64)
    delays_ns = np.random.default_rng(seed).exponential(8 * MS, len(true_ns)).astype(np.int64)
    delays_ns[0] = 60 * MS
    delays_ns[700] = -(10**13)
    clock = started(int(sensor_ns[0]), int(true_ns[0] + delays_ns[0]))
    stamps = []
    for t_ns, header_ns in zip(sensor_ns.tolist(), (true_ns + delays_ns).tolist(), strict=True):
        hear(clock, t_ns, header_ns)
        stamps.append(clock.stamp(t_ns))
    assert np.diff(stamps).min() >= 10 * MS
    assert abs(stamps - true_ns)[25:].max() < 25 * MS
    assert abs(np.diff(stamps)[25:] - 20 * MS).max() <= 1.01 * MS
    assert abs(np.diff(stamps)[600:] - 20 * MS).max() < 0.03 * MS
    assert abs(stamps - true_ns)[600:].max() < 1.5 * MS


def test_stamps_keep_rising_at_their_pace_when_a_bag_loops():
    clock = StampClock()
    stamps = []
    for _ in range(3):
        hear(clock, EPOCH_NS, EPOCH_NS, starts_epoch=True)
        stamps += [clock.stamp(EPOCH_NS + ms * MS) for ms in range(30, 1000, 30)]
    assert set(np.diff(stamps)) == {30 * MS}


def test_a_pair_that_loops_keeps_equal_stamps():
    pair = Timebase()
    clocks = [StampClock(pair), StampClock(pair)]
    stamps = [[], []]
    for _ in range(3):
        for clock, own, first_ms in zip(clocks, stamps, (0, 4), strict=True):
            hear(clock, EPOCH_NS + first_ms * MS, EPOCH_NS, starts_epoch=True)
            own += [clock.stamp(EPOCH_NS + ms * MS) for ms in range(30, 3000, 30)]
    assert stamps[0] == stamps[1] == sorted(set(stamps[0]))


def test_a_small_step_back_skips_frames_and_keeps_the_imus_clock():
    clock = started(EPOCH_NS, EPOCH_NS)
    clock.stamp(EPOCH_NS + 1000 * MS)
    hear(clock, EPOCH_NS + 800 * MS, EPOCH_NS, starts_epoch=True)
    assert [clock.stamp(EPOCH_NS + ms * MS) for ms in (900, 1100)] == [None, EPOCH_NS + 1100 * MS]


def test_a_driver_restart_stays_on_the_headers_clock():
    clock = started(9000 * MS, EPOCH_NS)
    clock.stamp(9500 * MS)
    hear(clock, 0, EPOCH_NS + 3000 * MS, starts_epoch=True)
    assert clock.stamp(30 * MS) == EPOCH_NS + 3030 * MS


def test_a_replay_whose_headers_run_ten_times_as_fast_loses_no_frame():
    clock = started(0, EPOCH_NS)
    stamps = []
    for ms in range(10, 5000, 10):
        hear(clock, ms * MS, EPOCH_NS + ms * MS // 10)
        stamps += [clock.stamp((ms - 5) * MS)] if ms % 30 == 0 else []
    assert None not in stamps


@pytest.mark.parametrize("apart_ns", [0, WRAP_NS, -WRAP_NS, 4321 * MS, 60 * MS])
def test_a_pair_gets_equal_stamps_however_their_headers_jitter(apart_ns):
    pair = Timebase()
    rng = np.random.default_rng(0)
    first_ns = 20_000 * MS
    left = started(first_ns, EPOCH_NS + 7 * MS, pair)
    right = started(first_ns + apart_ns, EPOCH_NS + 2 * MS, pair)
    for ms in range(30, 3000, 30):
        for clock, sensor_ns in ((left, first_ns), (right, first_ns + apart_ns)):
            hear(clock, sensor_ns + ms * MS, EPOCH_NS + ms * MS + int(rng.integers(9 * MS)))
        shared_ns = first_ns + ms * MS - left.shared_origin_ns
        stamps = {clock.stamp(clock.shared_origin_ns + shared_ns) for clock in (left, right)}
        assert len(stamps - {None}) == 1
    # Synchronised sensors are aligned exactly, and others as well as the headers allow.
    misaligned_ns = right.shared_origin_ns - left.shared_origin_ns - apart_ns
    assert abs(misaligned_ns) <= (2.5 * MS if apart_ns % WRAP_NS else 0)
