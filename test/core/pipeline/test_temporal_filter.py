"""Averaging along the motion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from evsnn_core import Events
from evsnn_core.lines import Memory, Program
from evsnn_core.network.graph import EVENT_STEP
from evsnn_core.pipeline.motion.estimator import MotionEstimator
from evsnn_core.pipeline.motion.flow import plan_flow
from evsnn_core.pipeline.motion.warp import flow_plane, plan_warp, warpable_plane
from evsnn_core.pipeline.postprocessing.temporal_filter import TemporalFilter
from evsnn_core.pipeline.schedule import Purpose, Window
from evsnn_core.pipeline.step_data import get_pixels
from support import MS, create_step_data

SHAPE = 90, 122
INNER = np.s_[24:-24, 24:-24]
STEP_NS = 33 * MS


def scene(x=0.0, y=0.0, turn=0.0, shape=SHAPE):
    """Waves, which are known between pixels too. The picture is fetched from (x, y) further on."""
    rows, columns = np.indices(shape) - np.reshape(shape, (2, 1, 1)) / 2
    across = columns - turn * rows + x
    down = rows + turn * columns + y
    waves = np.random.default_rng(0).normal(0, 0.25, (60, 3))
    return sum(0.07 * np.sin(a * across + b * down + 40 * c) for a, b, c in waves).astype("f4")


class FilterHarness:
    """Runs the motion estimator and the temporal filter on given images."""

    def __init__(self, height, width, threads):
        self.data = create_step_data(width, height, threads)
        self.data.motion.tile_scores[...] = 9
        self._stages = MotionEstimator(self.data, computes_flow=True), TemporalFilter(self.data)
        self._end_ns = 0

    def filter_image(self, image, duration_ns=STEP_NS):
        data = self.data
        start_ns, self._end_ns = self._end_ns, self._end_ns + duration_ns
        events = Events.of([self._end_ns], [0], [0], [1])
        data.begin_window(Window(events, start_ns, self._end_ns, Purpose.STEP, True, 0))
        data.grid.net[...] = (image - get_pixels(data.image)) / EVENT_STEP
        data.runs_network = True
        data.begin_image_update()[...] = image
        for stage in self._stages:
            stage.process(data)
        if not data.has_output:
            get_pixels(data.average)[...] = get_pixels(data.output)[...] = image
        return get_pixels(data.output).copy()


def planes_of(memory, *images):
    """With NaN all round, which would spread from any read beyond the border."""
    planes = [warpable_plane(memory, *input_image.shape) for input_image in images]
    for plane, input_image in zip(planes, images, strict=True):
        plane.start[...] = np.nan
        plane.view()[..., 0] = input_image
    return planes


def flow_between(earlier, later):
    """[rows, columns, across and down]."""
    memory = Memory(threads=1)
    flow = flow_plane(memory, *SHAPE)
    passes, _ = plan_flow(memory, *planes_of(memory, earlier, later), flow)
    # Twice, because a stream starts each step from the flow of the step before.
    Program(2 * passes, threads=1).run()
    return flow.view()


def warp(input_image, shifts, unseen):
    memory = Memory(threads=1)
    flow = flow_plane(memory, *input_image.shape)
    flow.view()[...] = shifts
    input_image, unseen = planes_of(memory, input_image, unseen)
    moved = memory.plane(input_image.height, input_image.width)
    passes = plan_warp(memory, moved, input_image, flow, unseen)
    Program(passes, threads=1).run()
    return moved.view()[..., 0]


@given(x=st.floats(-20, 20), y=st.floats(-20, 20))
def test_a_picture_moves_by_any_fraction_of_a_pixel(x, y):
    moved = warp(scene(), (x, y), unseen=scene())
    assert abs(moved - scene(x, y))[INNER].max() < 0.005


@given(
    shape=st.tuples(st.integers(32, 70), st.integers(32, 70)),
    shift=st.sampled_from([-1e9, -59, -5, 5, 59, 1e9]),
    axis=st.integers(0, 1),
)
def test_what_lies_beyond_the_border_is_never_read(shape, shift, axis):
    moved = warp(np.ones(shape), np.roll([shift, 0], axis), unseen=np.full(shape, 2))
    assert np.isin(moved, [1, 2]).all()
    if abs(shift) == 5:
        assert (moved == 2).sum() == 5 * shape[axis]


@given(x=st.floats(-5, 5), y=st.floats(-5, 5), turn=st.floats(-0.02, 0.02))
def test_flow_is_found_whatever_the_brightness_does(x, y, turn):
    ramp = np.linspace(0, 0.5, SHAPE[1], dtype="f4")
    flow = flow_between(scene(), scene(x, y, turn) + ramp)
    moved = warp(scene(), flow, unseen=scene())
    assert (moved - scene(x, y, turn))[INNER].std() < 0.02


def test_plain_pictures_have_no_flow():
    plain = np.zeros(SHAPE, "f4")
    assert not flow_between(plain, plain).any()


@pytest.mark.parametrize(("speed", "shortfall"), [(0.5, 0.17), (2, 0.02)])
def test_detail_that_stays_in_place_slows_the_picture_far_less(speed, shortfall):
    fixed = gaussian_filter(np.random.default_rng(1).normal(0, 0.45, SHAPE), 1).astype("f4")
    input_images = [scene(speed * step) + fixed for step in range(60)]
    harness = FilterHarness(*SHAPE, threads=2)
    steady = [harness.filter_image(one) for one in input_images]

    def apparent_speed(images):
        return flow_between(*images[-2:])[1:-1, 1:-2, 0].mean() / speed

    assert apparent_speed(input_images) < 1 - 1.5 * shortfall
    assert apparent_speed(steady) == pytest.approx(1, abs=shortfall)


def test_what_appears_is_shown_at_once_and_leaves_no_ghost():
    harness = FilterHarness(*SHAPE, threads=2)
    for step in range(42):
        input_image = scene(step)
        input_image[30:60, 40:70] += 1.5 * (step == 40)
        error = harness.filter_image(input_image) - input_image
        assert abs(error[32:58, 42:68]).mean() < 0.06


def test_a_small_independent_object_keeps_its_contrast():
    harness = FilterHarness(*SHAPE, threads=2)
    for step in range(40):
        image = scene(2 * step)
        box = np.s_[40:46, 10 + 2 * step : 16 + 2 * step]
        image[box] -= 0.4
        contrast = (scene(2 * step) - harness.filter_image(image))[box].mean()
    assert contrast > 0.3


def test_confidence_is_high_only_if_the_flow_explains_the_image():
    harness = FilterHarness(*SHAPE, threads=2)
    for step in range(10):
        harness.filter_image(scene(step))
    assert harness.data.motion.confidence > 0.9
    assert harness.data.motion.mean_flow == pytest.approx((1, 0), abs=0.05)
    harness.filter_image(scene()[::-1, ::-1])
    assert harness.data.motion.confidence < 0.3


def test_a_step_that_takes_no_time_does_not_derail_it():
    steady = FilterHarness(*SHAPE, threads=2)
    derailed = FilterHarness(*SHAPE, threads=2)
    for step in range(30):
        input_image = steady.filter_image(scene(step))
        other = derailed.filter_image(scene(step), STEP_NS * (step != 10))
    assert abs(input_image - scene(step)).max() > 0.02 > abs(input_image - other).max()


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("speed", [-3, 3])
def test_a_badly_drawn_border_leaves_no_stripes(speed, axis):
    def last_picture(border):
        harness = FilterHarness(*SHAPE, threads=2)
        for step in range(50):
            input_image = scene(*np.roll([speed * step, 0], axis))
            input_image[[0, -1]] += border
            input_image[:, [0, -1]] += border
            shown = harness.filter_image(input_image)
        return shown

    assert abs(last_picture(0.3) - last_picture(0))[12:-12, 12:-12].max() < 0.02


@given(shape=st.tuples(st.integers(32, 100), st.integers(32, 100)), threads=st.integers(2, 5))
@settings(max_examples=10)
def test_any_number_of_threads_gives_the_same_picture(shape, threads):
    harnesses = FilterHarness(*shape, threads=1), FilterHarness(*shape, threads)
    for step in range(8):
        input_image = scene(step, -step / 3, shape=shape)
        alone, together = (one.filter_image(input_image) for one in harnesses)
        np.testing.assert_array_equal(alone, together)
    assert 0 < abs(alone - input_image).mean() < 0.03
