"""Frames between the network's steps."""

import itertools

import numpy as np
import pytest

from evsnn_core import Reconstructor, Settings, load_model
from evsnn_core.errors import SettingsError
from support import (
    EPOCH_NS,
    HEIGHT,
    MS,
    WIDTH,
    assert_same_frames,
    correlation,
    joined,
    needs_training_extra,
)


def run(model, views, settings=None, **options):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, settings, **options)
    return reconstructor.push(joined(views))


@pytest.mark.parametrize("name", ["pa-evsnn-rt", "evsnn", "pa-evsnn"])
@pytest.mark.parametrize("rate_hz", [5, 90])
def test_the_rate_does_not_change_the_picture_at_a_step(views, name, rate_hz):
    model = load_model(name)
    usual, other = (
        {frame.t_ns: frame for frame in run(model, views[:13], Settings(rate_hz=hz))}
        for hz in (30, rate_hz)
    )
    common = sorted(usual.keys() & other.keys())
    assert len(common) == min(rate_hz * 12 // 30, 12)
    assert_same_frames(*([frames[t_ns] for t_ns in common] for frames in (usual, other)))


@pytest.mark.parametrize("chosen", [{"max_events_per_pixel": 0.1}, {"engine": "dense"}])
def test_a_look_ahead_leaves_no_trace(model, views, chosen):
    if "engine" in chosen:
        needs_training_extra()
    few, many = (run(model, views[:6], Settings(rate_hz=hz, **chosen)) for hz in (100, 500))
    assert_same_frames(few, many[4::5])


@pytest.mark.parametrize("name", ["pa-evsnn-rt", "evsnn"])
@pytest.mark.parametrize("after_step_ms", [1, 16])
def test_a_frame_between_steps_is_as_good_as_one_at_a_step(views, name, after_step_ms):
    model = load_model(name)
    true_ns = [view.packet.header_ns for view in views]

    def likeness(times_ns, origin_ns):
        frames = run(model, views, at_ns=times_ns, origin_ns=origin_ns)
        images = {frame.t_ns: frame.image for frame in frames}
        return np.mean(
            [correlation(images[one.packet.header_ns], one.image) for one in views[18:-1]]
        )

    quick_ns = sorted({*true_ns, *(t_ns - 17 * MS for t_ns in true_ns), EPOCH_NS + MS})
    between = likeness(quick_ns, EPOCH_NS - after_step_ms * MS)
    assert between > likeness(true_ns, EPOCH_NS) - 0.02


def test_frames_at_1000_hz_move_and_still_ones_cost_nothing(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, Settings(rate_hz=1000))
    moving = reconstructor.push(joined(views[:8]))[40:]
    pairs = itertools.pairwise(frame.image for frame in moving)
    assert np.mean([np.array_equal(*pair) for pair in pairs]) < 0.02
    still = reconstructor.advance_to(moving[-1].t_ns + 500 * MS)
    assert sum(frame.steps for frame in still) <= 3


@pytest.mark.parametrize(
    "chosen", [{"rate_hz": 4}, {}, {"rate_hz": 200}, {"events_per_frame": 900}]
)
def test_each_frame_of_a_list_has_its_own_events(model, views, chosen):
    events = joined(views[:20])
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, Settings(**chosen))
    frames = reconstructor.push(events) + reconstructor.flush()
    first = 0
    for frame in frames:
        own = events[first : first + frame.events]
        net = np.zeros((HEIGHT, WIDTH))
        np.add.at(net, (own.y, own.x), own.polarity)
        np.testing.assert_array_equal(reconstructor.event_signs(frame), np.sign(net))
        assert own.t_ns[-1] < frame.t_ns
        first += frame.events
    assert first == len(events)


@pytest.mark.parametrize("rate_hz", [10, 30, 100])
def test_every_bin_adds_frames_and_no_work(views, rate_hz):
    plain, binned = (
        run("evsnn", views[:7], Settings(rate_hz=rate_hz, every_bin=is_on, binning=2))
        for is_on in (False, True)
    )
    binned = [frame for frame in binned if frame.t_ns <= plain[-1].t_ns]
    assert len(binned) > len(plain)
    assert (np.diff([frame.t_ns for frame in binned]) > 0).all()
    for total in ("steps", "events"):
        assert len({sum(getattr(one, total) for one in frames) for frames in (plain, binned)}) == 1


@pytest.mark.parametrize(
    ("chosen", "options", "ignored"),
    [
        ({"trigger": "rising", "events_per_frame": 9}, {}, "events_per_frame"),
        ({"trigger": "rising", "rate_hz": 9}, {}, "rate_hz"),
        ({"events_per_frame": 9, "rate_hz": 9}, {}, "rate_hz"),
        ({"events_per_frame": 9}, {"cued": True}, "events_per_frame"),
        ({"trigger": "rising"}, {"at_ns": [1]}, "trigger"),
        ({}, {"at_ns": [1], "cued": True}, "cued"),
        ({"every_bin": True}, {}, "every_bin"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(model, chosen, options, ignored):
    with pytest.raises(SettingsError, match=f"{ignored} would have no effect"):
        Reconstructor(8, 8, model, Settings(**chosen), **options)
