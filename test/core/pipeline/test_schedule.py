import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core import Events
from evsnn_core.pipeline.frame_times import Counted, Cued, Listed, Rate
from evsnn_core.pipeline.schedule import Purpose, Schedule, cut_gap
from support import MS, random_events

BEAT_NS = 10**9 / 30


def cut(events, times, origin_ns=None, capacity=10**6, size=10**9, merge=1, **options):
    if not isinstance(events, Events):
        events = Events.of(events, *np.ones((3, len(events))))
    first_ns = int(events.t_ns[0])
    origin_ns = first_ns if origin_ns is None else origin_ns
    schedule = Schedule(times, first_ns, origin_ns, capacity, **options)
    schedule.position.merge = merge
    windows = []
    for start in range(0, len(events), size):
        part = events[start : start + size]
        windows += schedule.push(part, int(part.t_ns[-1]))
    return [*windows, *schedule.flush()]


def frames(windows):
    """Each frame's time, and the events since the one before."""
    found = []
    count = 0
    for window in windows:
        count += len(window.events) - window.shown
        if window.gives_frame:
            found.append((window.end_ns, count))
            count = 0
    return found


def steps(windows):
    return [window for window in windows if window.purpose is not Purpose.LOOK_AHEAD]


def cued(times_ns):
    source = Cued()
    for t_ns in times_ns:
        source.add(t_ns, -1)
    return source


def test_windows_are_half_open_from_the_first_event():
    windows = cut([5, 100 * MS + 4, 100 * MS + 5, 350 * MS], Rate(10))
    assert frames(windows) == [(100 * MS * k + 5, n) for k, n in enumerate([2, 1, 0, 1], 1)]


def test_an_origin_sets_the_grid_without_giving_frames_before_the_first_event():
    assert frames(cut([10**18 + 30 * MS], Rate(10), origin_ns=0)) == [(10**18 + 100 * MS, 1)]


def test_rounding_never_builds_up():
    ends = [window.end_ns for window in cut([0, 600_000 * MS - 1], Rate(30))]
    assert (len(ends), ends[-1]) == (18_000, 600_000 * MS)


def test_stamps_by_count_rise_even_if_all_events_share_one_time():
    assert frames(cut([7] * 5, Counted(2))) == [(8, 2), (9, 2), (10, 1)]


def test_each_given_time_gets_a_frame():
    listed = Listed([5, 20, 90, 99])
    assert frames(cut([10, 20, 30], listed)) == [(5, 0), (20, 1), (90, 2), (99, 0)]
    assert frames(cut([10, 20, 30], Listed([15]))) == [(15, 1)]


def test_a_time_long_after_the_last_event_costs_nothing():
    assert len(cut([10, 20], Listed([2**61]))) == 2


def test_a_gap_between_frames_is_cut_into_windows_of_about_30_hz():
    assert cut_gap(0, 140 * MS) == [35 * MS, 70 * MS, 105 * MS, 140 * MS]
    assert cut_gap(0, MS) == [MS]


@pytest.mark.parametrize("rate_hz", [1, 5, 10, 30, 60, 144, 200, 1000])
def test_the_network_steps_on_the_same_beat_at_any_rate(rate_hz):
    events = random_events(0, 20_000, span_ns=2000 * MS)
    ends = [window.end_ns for window in steps(cut(events, Rate(rate_hz), origin_ns=0))]
    assert ends[:59] == [-(-beat * 10**9 // 30) for beat in range(1, 60)]


@pytest.mark.parametrize("rate_hz", [7, 20, 25, 29.97, 40])
def test_slow_frames_need_no_look_ahead(rate_hz):
    windows = cut(random_events(0, 20_000, span_ns=2000 * MS), Rate(rate_hz))
    assert windows == steps(windows)


def test_steps_at_frames_take_each_gap_whole():
    events = random_events(0, 999, span_ns=900 * MS)
    ends = [2 * MS, 3 * MS, 500 * MS, 900 * MS]
    assert [one.end_ns for one in steps(cut(events, Listed(ends), steps_at_frames=True))] == ends


@pytest.mark.parametrize(
    ("merge", "frames_hz", "steps_hz"), [(1, 240, 30), (4, 60, 30), (8, 30, 30), (32, 7.5, 7.5)]
)
def test_merging_sheds_look_aheads_before_it_lengthens_steps(merge, frames_hz, steps_hz):
    events = random_events(0, 20_000, span_ns=2000 * MS)
    windows = cut(events, Rate(240), origin_ns=0, merge=merge)
    assert (len(frames(windows)), len(steps(windows))) == (2 * frames_hz, 2 * steps_hz)


_TIMES = st.lists(st.integers(1, 999), unique=True).map(lambda ms: [MS * t for t in sorted(ms)])
_SOURCES = st.one_of(
    st.floats(0.5, 500).map(lambda hz: lambda: Rate(hz)),
    st.integers(1, 900).map(lambda count: lambda: Counted(count)),
    _TIMES.map(lambda times: lambda: Listed(times)),
    _TIMES.map(lambda times: lambda: cued(times)),
)


@settings(max_examples=150)
@given(st.integers(0, 99), _SOURCES, st.sampled_from([7, 60, 10**6]), st.integers(1, 300))
def test_every_source_gets_the_same_kind_of_steps_however_events_are_cut(
    seed, source, capacity, size
):
    events = random_events(seed, 900, span_ns=1000 * MS)
    events = events[(events.t_ns < 300 * MS) | (events.t_ns > (300 + 3 * seed) * MS)]
    whole, pieces = (cut(events, source(), capacity=capacity, size=one) for one in (10**9, size))
    assert [(len(one.events), *one[1:]) for one in whole] == [
        (len(one.events), *one[1:]) for one in pieces
    ]
    stepped = Events.join([window.events for window in steps(whole)])
    np.testing.assert_array_equal(stepped.t_ns, events.t_ns[: len(stepped)])
    for window in whole:
        assert len(window.events) <= capacity
        assert window.end_ns - window.start_ns <= 1.5 * BEAT_NS + 1
        assert (window.events.t_ns <= window.end_ns).all()
    times_ns = [t_ns for t_ns, _ in frames(whole)]
    assert all(earlier < later for earlier, later in itertools.pairwise(times_ns))
    assert times_ns == [t_ns for t_ns, _ in frames(cut(events, source()))]
