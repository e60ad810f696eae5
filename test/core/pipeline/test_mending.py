"""Pictures under lamps, over lossy links, from uneven sensors, and of small things."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core import Events, Reconstructor, Settings
from evsnn_core.pipeline.blur import box_blur
from evsnn_core.pipeline.postprocessing.packet_loss import PacketLossConcealer
from evsnn_core.pipeline.preprocessing.flicker import FlickerDetector
from evsnn_core.pipeline.preprocessing.voxelizer import Voxelizer
from evsnn_core.pipeline.schedule import Purpose, Window
from evsnn_core.simulate.faults import Faults
from evsnn_core.simulate.motion import Pace
from support import (
    EPOCH_NS,
    HEIGHT,
    MS,
    ROOT,
    WIDTH,
    assert_same_frames,
    correlation,
    create_step_data,
    joined,
    merged,
    random_events,
    small_rig,
)

RAW = Settings(mend_events=False)


def film(count=30, pace=None, **options):
    rig = small_rig(pace or Pace.steady(60), **options)
    return [left for (left,) in itertools.islice(rig.film(), count)]


def pictures(model, events, count, chosen=None):
    times_ns = [EPOCH_NS + round(1e6 * index / 30) * 1000 for index in range(1, count + 1)]
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, chosen, at_ns=times_ns)
    frames = reconstructor.push(events) + reconstructor.flush()
    return np.array([frame.image for frame in frames], float)


def likeness(model, views, chosen=None, events=None, first=12):
    images = pictures(model, joined(views) if events is None else events, len(views), chosen)
    pairs = zip(images[first:], views[first:], strict=True)
    return np.mean([correlation(image, view.image) for image, view in pairs])


def bursts(pixels, t_ns, count):
    """`count` events at each of these (x, y) within a millisecond; OFF if it is negative."""
    x, y = np.repeat(np.transpose(pixels), abs(count), 1)
    times_ns = EPOCH_NS + t_ns + np.linspace(0, MS, len(x)).astype(int)
    return Events.of(times_ns, x, y, np.full(len(x), np.sign(count)))


def noise(seconds, hz=0.3):
    count = round(hz * seconds * WIDTH * HEIGHT)
    return random_events(5, count, span_ns=round(seconds * 1000) * MS, start_ns=EPOCH_NS)


def crossing(start_s, speed, on=7, off=7, rows=range(25, 45), width=16):
    """A dark bar that crosses from the left."""
    parts = []
    for x in range(WIDTH):
        column = [(x, y) for y in rows]
        parts.append(bursts(column, round((start_s + x / speed) * 1e9), -off))
        parts.append(bursts(column, round((start_s + (x + width) / speed) * 1e9), on))
    return merged(*parts)


@pytest.mark.parametrize(("hz", "depth"), [(100, 0.3), (120, 0.2), (173, 0.3)])
def test_a_lamp_is_noticed_and_costs_little(model, views, hz, depth):
    lit = film(faults=Faults(flicker_depth=depth, flicker_hz=hz))
    unlit = likeness(model, views)
    mended = likeness(model, lit)
    raw = likeness(model, lit, RAW)
    assert unlit - mended < 0.25 * (unlit - raw)
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    frames = reconstructor.push(joined(lit))
    assert reconstructor.stages.chain.data.flicker_period_ns == pytest.approx(1e9 / hz, rel=0.01)
    full_windows = len(joined(lit)) / (3 * WIDTH * HEIGHT)
    assert sum(frame.steps for frame in frames) < full_windows / 3


def test_a_picture_is_held_under_a_lamp_and_the_lamp_is_forgotten_once_off(model):
    stops = film(50, Pace.with_stop(60, 0.8, 99), faults=Faults(flicker_depth=0.25))
    assert likeness(model, stops, first=40) > 0.85
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    later = random_events(0, 9999, span_ns=2000 * MS, start_ns=stops[9].packet.header_ns)
    reconstructor.push(Events.join([joined(stops[:10]), later]))
    assert reconstructor.stages.chain.data.flicker_period_ns == 0


def test_motion_is_not_taken_for_a_lamp(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    for view in views:
        reconstructor.push(view.packet.events)
        assert reconstructor.stages.chain.data.flicker_period_ns == 0


@given(st.integers(0, 99), st.lists(st.integers(1, 50), min_size=3, max_size=8))
def test_spreading_events_over_a_period_loses_none(seed, spans_ms):
    ends_ns = (np.cumsum([*spans_ms, 20]) * MS).tolist()
    events = random_events(seed, 2000, 4, 4, ends_ns[-2])
    events = Events(*events.arrays[:3], np.ones_like(events.polarity))
    data = create_step_data(4, 4)
    detector = FlickerDetector()
    total = 0
    for start_ns, end_ns in itertools.pairwise([0, *ends_ns]):
        window = events[(events.t_ns >= start_ns) & (events.t_ns < end_ns)]
        data.begin_window(Window(window, start_ns, end_ns, Purpose.STEP, True, 0))
        data.flicker_period_ns = 10 * MS
        detector.process(data)
        Voxelizer().process(data)
        total += data.grid.net.sum()
    assert total == pytest.approx(2000, rel=0.01)


def test_the_picture_is_carried_across_lost_packets(model):
    views = film(45, Pace.steady(90))
    events = joined(views)
    lossy = events[(events.t_ns - EPOCH_NS + 135 * MS) % (200 * MS) < 170 * MS]
    whole, mended, raw = (
        likeness(model, views, chosen, one)
        for chosen, one in ((None, events), (None, lossy), (RAW, lossy))
    )
    assert whole - mended < 0.6 * (whole - raw)


@pytest.mark.parametrize(
    ("times_ms", "lost_ms"),
    [
        (np.r_[0:10:0.01, 25:33:0.01], 15),
        (np.r_[0:10:0.01, 16:20:0.01, 27:33:0.01], 13),
        (np.r_[0:10:0.01, 25, 31], 0),  # The camera stopped.
        (np.r_[0:33:5], 0),  # Little happens.
        (np.repeat([0, 10, 20, 30], 500), 0),  # The driver stamps in clumps.
    ],
)
def test_only_a_gap_in_a_busy_stream_is_a_loss(times_ms, lost_ms):
    events = Events.of(np.rint(times_ms * MS), *np.ones((3, len(times_ms))))
    window = Window(events, 0, 33 * MS, Purpose.STEP, True, 0)
    lost_ns = PacketLossConcealer(create_step_data(32, 32)).measure_loss(window)
    assert lost_ns == pytest.approx(lost_ms * MS, abs=MS / 10)


@pytest.mark.parametrize("ratio", [0.5, 1, 2])
def test_unequal_thresholds_are_learnt(model, ratio):
    views = film(45, on_off_ratio=ratio)
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    reconstructor.push(joined(views))
    assert reconstructor.stages.chain.data.polarity_ratio == pytest.approx(1 / ratio, rel=0.15)
    assert likeness(model, views) > likeness(model, views, RAW) + (0.02 if ratio != 1 else -0.02)


@pytest.mark.parametrize("side", [1, 2, 4])
def test_a_blinking_light_shows_before_a_still_camera(model, side):
    pixels = list(itertools.product(range(40, 40 + side), range(20, 20 + side)))
    blinks = [bursts(pixels, (150 * n + 10) * MS, -8 if n % 2 else 9) for n in range(13)]
    light = pictures(model, merged(noise(2), *blinks), 60)[:, 20, 40]
    is_on = (np.arange(1, 61) * 1000 / 30 - 11) // 150 % 2 == 0
    assert correlation(light[:58], is_on[:58]) > 0.9


@pytest.mark.parametrize("hz", [40, 400])
def test_a_hot_pixel_is_no_light(model, hz):
    hot = [bursts([(40, 20)], n * 1000 * MS // hz, 1) for n in range(2 * hz)]
    assert np.ptp(pictures(model, merged(noise(2), *hot), 60)[12:]) < 8


def test_adjacent_hot_pixels_are_masked(model):
    hot = [bursts([(40, 20), (41, 20)], n * 5 * MS, -1) for n in range(400)]
    assert np.ptp(pictures(model, merged(noise(2), *hot), 60)[12:]) < 8


def test_moving_stars_are_seen_and_leave_no_tracks(model):
    rows = [10, 25, 40, 55]
    parts = [noise(1.5)]
    for x in range(60):
        t_ns = (25 * x + 5) * MS
        parts.append(bursts([(x + y // 2, y) for y in rows], t_ns, 9))
        if x:
            parts.append(bursts([(x - 1 + y // 2, y) for y in rows], t_ns, -8))
    sky = np.zeros((HEIGHT, WIDTH))
    sky[rows, [59 + y // 2 for y in rows]] = 1
    assert correlation(pictures(model, merged(*parts), 45)[-1], sky) > 0.9


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_a_still_background_stays_sharp_while_something_crosses(model, seed):
    views = film(30, Pace.with_stop(60, 0.8, 99), seed=seed)
    images = pictures(model, merged(joined(views), crossing(1.1, 100)), 75)
    assert images[50, 30:40, 50:56].mean() < max(images[50].mean() - 60, images[50].mean() / 4)
    assert correlation(*(np.diff(image) for image in images[[30, -1]])) > 0.95


def test_an_object_on_a_plain_wall_leaves_no_trail(model):
    last = pictures(model, merged(noise(1), crossing(0.1, 250, on=8, off=6)), 14)[-1]
    wall = last[:15].mean()
    trail = last[28:42, 10:50].mean()
    bar = last[28:42, 79:89].mean()
    assert abs(trail - wall) < 0.05 * (wall - bar)


def test_fast_motion_gets_more_steps_and_slow_motion_does_not(model, views):
    slow, fast = (
        Reconstructor(WIDTH, HEIGHT, model).push(joined(one))[5:]
        for one in (views, film(15, Pace.steady(1200)))
    )
    assert {frame.steps for frame in slow} == {1}
    full = np.mean([frame.events for frame in fast]) / (3 * WIDTH * HEIGHT)
    assert np.mean([frame.steps for frame in fast]) > 2 * full


def test_plain_areas_show_no_edges_of_blocks(model):
    """Without blending between the blocks of 8 pixels, the ratio is about 1.8."""
    at_edges = 0
    at_middles = 0
    for speed in (90, 100, 110):
        reconstructor = Reconstructor(WIDTH, HEIGHT, model)
        reconstructor.push(crossing(0.1, speed, rows=range(4, 16)))
        potentials = reconstructor.stages.engine.read("image.output")
        steps = abs(np.diff(potentials[23:64, 30:70], axis=0))
        at_edges += steps[::8].sum()
        at_middles += steps[4::8].sum()
    assert at_edges / at_middles < 1.45


@pytest.fixture(scope="module")
def troubled():
    faults = Faults(flicker_depth=0.2, lost_share=0.1, blinking_lights=5)
    return joined(film(24, Pace.with_stop(70, 0.5, 99), faults=faults, on_off_ratio=1.5))


@settings(max_examples=4)
@given(st.lists(st.floats(0, 1), max_size=30))
def test_mended_frames_do_not_depend_on_packets_or_other_frames(model, troubled, cuts):
    bounds = [0, *sorted(int(cut * len(troubled)) for cut in cuts), len(troubled)]
    quick = Reconstructor(WIDTH, HEIGHT, model, Settings(rate_hz=120))
    frames = [
        one for pair in itertools.pairwise(bounds) for one in quick.push(troubled[slice(*pair)])
    ]
    assert_same_frames(frames[3::4], Reconstructor(WIDTH, HEIGHT, model).push(troubled))


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 8))
def test_the_blur_is_scipys(height, width, reach):
    from scipy.ndimage import uniform_filter

    plane = np.random.default_rng(0).random((height, width), np.float32)
    expected = uniform_filter(plane, 2 * reach + 1, mode="nearest")
    np.testing.assert_allclose(box_blur(plane, reach), expected, atol=1e-5)


def test_nothing_is_left_to_compile_after_the_warm_up():
    script = ROOT / "test/core/pipeline/compiled_late.py"
    paths = os.pathsep.join([str(ROOT / "test"), os.environ.get("PYTHONPATH", "")])
    with_helpers = os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(
        [sys.executable, script], env=with_helpers, capture_output=True, text=True
    )
    assert (done.stdout, done.returncode) == ("", 0), done.stderr
