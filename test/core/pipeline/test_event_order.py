import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core import Events
from evsnn_core.pipeline.event_order import EventOrder, Losses
from support import MS

HOUR = 3_600_000 * MS


def at(times):
    return Events.of(times, *np.ones((3, len(times))))


def order(packets):
    """The times kept, the indices among them at which epochs start, and the losses."""
    losses = Losses()
    event_order = EventOrder(8, 8, losses)
    times = []
    epochs = []
    for run in [
        *(run for packet in packets for run in event_order.push(packet)),
        *event_order.flush(),
    ]:
        epochs += [len(times)] * run.starts_epoch
        times += run.events.t_ns.tolist()
    return times, epochs, losses


@pytest.mark.parametrize("index", [0, 5, 50, 100])
@pytest.mark.parametrize("stray", [-HOUR, 3 * HOUR, 2**63 - 1, -(2**63)])
def test_one_stray_time_is_dropped_without_a_reset(index, stray):
    clean = [HOUR + step * MS for step in range(100)]
    times, epochs, losses = order([at([*clean[:index], stray, *clean[index:]])])
    assert (times, epochs, losses) == (clean, [], Losses(out_of_time=1))


def test_a_stream_that_starts_again_resets_once():
    lap = [step * MS for step in range(500)]
    assert order([at(lap * 2)]) == (lap * 2, [500], Losses(restarts=1))


def test_a_silence_keeps_the_epoch_and_every_event():
    sparse = [step * 2000 * MS for step in range(40)]
    assert order([at(sparse)]) == (sparse, [], Losses())


def test_small_steps_back_join_the_present():
    times, _, losses = order([at([*range(0, 30 * MS, MS), 26 * MS, 30 * MS])])
    assert (times[-3:], losses) == ([29 * MS, 29 * MS, 30 * MS], Losses())


def test_events_outside_the_sensor_are_counted():
    times, _, losses = order([Events.of([1, 2, 3], [7, 8, 0], [7, 0, 8], [1, 1, 1])])
    assert (times, losses) == ([1], Losses(outside_sensor=2))


@pytest.mark.parametrize("length_ms", [1, 33, 100])
@pytest.mark.parametrize("by_ns", [-HOUR, -5000 * MS, -300 * MS, 300 * MS, 5000 * MS, HOUR])
def test_a_whole_packet_with_wrong_times_is_dropped(length_ms, by_ns):
    clean = HOUR + np.arange(0, 2000 * MS, MS // 20)
    is_bad = (clean >= HOUR + 700 * MS) & (clean < HOUR + (700 + length_ms) * MS)
    times, epochs, losses = order([at(clean + by_ns * is_bad)])
    assert (times, epochs) == (clean[~is_bad].tolist(), [])
    assert losses == Losses(out_of_time=20 * length_ms)


def test_a_bad_packet_soon_after_a_silence_takes_no_good_events_with_it():
    before = np.arange(0, 300 * MS, MS)
    after = np.arange(2000 * MS, 2600 * MS, MS)
    bad = 7000 * MS + np.arange(50)
    times, epochs, losses = order([at(one) for one in (before, after[:90], bad, after[90:])])
    assert (times, epochs, losses) == ([*before, *after], [], Losses(out_of_time=50))


def test_a_recording_shorter_than_the_probation_can_still_loop():
    lap = [step * MS for step in range(170)]
    assert order([at(lap * 3)]) == (lap * 3, [170, 340], Losses(restarts=2))


_STEPS = st.sampled_from([0, -2 * MS, 50 * MS, -90 * MS, 500 * MS, -500 * MS, HOUR, -HOUR])


@settings(max_examples=100)
@given(
    st.lists(st.tuples(_STEPS, st.sampled_from([0, 3, 30, 300])), max_size=12), st.integers(1, 40)
)
def test_any_stream_is_orderly_and_accounted_for_however_it_is_cut(runs, size):
    steps = [step for jump, length in runs for step in [jump] + [MS] * length]
    events = at(np.cumsum(steps))
    whole = order([events])
    times, epochs, losses = whole
    assert order([events[start : start + size] for start in range(0, len(events), size)]) == whole
    assert len(times) + losses.out_of_time == len(events)
    assert all((np.diff(part) >= 0).all() for part in np.split(times, epochs))
