"""The camera's own frames, fused with the events."""

import itertools
import json

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from evsnn_core import Reconstructor, Settings
from evsnn_core.errors import SettingsError
from evsnn_core.simulate.motion import Pace
from support import (
    HEIGHT,
    WIDTH,
    assert_same_frames,
    correlation,
    evsnn,
    joined,
    needs_training_extra,
    read_folder,
    shared,
    small_rig,
)

FUSING = Settings(fuse_frames=True)


def fused(model, views, *, every=8, late_by=0, spoil=lambda image: image, chosen=FUSING):
    times_ns = [view.packet.header_ns for view in views]
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, chosen, at_ns=times_ns)
    frames = []
    for index, view in enumerate(views):
        frames += reconstructor.push(view.packet.events)
        if (taken := index - late_by) >= 0 and taken % every == 0:
            reconstructor.fuse(times_ns[taken], spoil(views[taken].image))
    return frames + reconstructor.flush()


def gray_error(frames, views):
    pairs = zip(frames[12:], views[12:], strict=True)
    return np.mean([abs(frame.image - view.image.astype(float)).mean() for frame, view in pairs])


def detail_likeness(frames, views):
    pairs = zip(frames[12:], views[12:], strict=True)
    return np.mean(
        [correlation(*(np.diff(one.image.astype(float)) for one in pair)) for pair in pairs]
    )


@pytest.mark.parametrize("threshold", [0.12, 0.35])
@pytest.mark.parametrize("late_by", [0, 5])
def test_frames_give_true_brightness_also_when_late(model, threshold, late_by):
    rig = small_rig(Pace.steady(60), threshold=threshold)
    views = [left for (left,) in itertools.islice(rig.film(), 40)]
    frames = fused(model, views, every=4, late_by=late_by)
    alone = Reconstructor(WIDTH, HEIGHT, model, at_ns=[frame.t_ns for frame in frames])
    unfused = alone.push(joined(views)) + alone.flush()
    assert gray_error(frames, views) < min(14, gray_error(unfused, views) / 2)


def test_a_still_camera_shows_its_background_from_the_first_frame(model):
    views = [left for (left,) in itertools.islice(small_rig(Pace.steady(0)).film(), 5)]
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, FUSING)
    reconstructor.fuse_from([(views[1].packet.header_ns, views[1].image)])
    for frame in reconstructor.push(joined(views)):
        assert abs(frame.image - views[0].image.astype(float)).mean() < 1


def test_blurred_frames_leave_the_events_detail(model, views):
    blurred = fused(model, views, every=1, spoil=lambda image: gaussian_filter(image, 2.5))
    given = [view._replace(image=gaussian_filter(view.image, 2.5)) for view in views]
    assert detail_likeness(blurred, views) > detail_likeness(given, views) + 0.1


def test_events_show_what_a_frame_has_clipped(model, views):
    def overexposed(image):
        return (image * 3.0).clip(0, 255).astype(np.uint8)

    last = fused(model, views, every=1, spoil=overexposed)[-1].image
    is_clipped = overexposed(views[-1].image) == 255
    assert is_clipped.mean() > 0.2
    assert correlation(last[is_clipped], views[-1].image[is_clipped]) > 0.5


@pytest.mark.parametrize("trouble", [{"spoil": lambda image: image[::2]}, {"late_by": 15}])
def test_frames_of_another_size_or_long_past_change_nothing(model, views, trouble):
    assert_same_frames(fused(model, views, **trouble), fused(model, views, late_by=99))


def test_frames_are_cropped_and_binned_like_the_events(model, views):
    chosen = Settings(fuse_frames=True, crop="80x60+10+4", binning=2)
    last = fused(model, views, every=2, chosen=chosen)[-1].image
    expected = views[-1].image[4:64, 10:90].reshape(30, 2, 40, 2).mean((1, 3))
    assert abs(last - expected).mean() < 8


def test_fusing_is_refused_where_it_could_do_nothing(model, views):
    with pytest.raises(SettingsError, match="fuse_frames would have no effect"):
        Reconstructor(WIDTH, HEIGHT, "evsnn", FUSING)
    with pytest.raises(SettingsError, match="setting fuse_frames"):
        Reconstructor(WIDTH, HEIGHT, model).fuse(0, views[0].image)


def test_evaluation_never_scores_a_frame_that_it_gave(bag):
    needs_training_extra()
    plain, fusing = (
        json.loads(evsnn("evaluate", bag, "--no-lpips", "--json", *flag).stdout.splitlines()[0])
        for flag in ([], ["--fuse-frames"])
    )
    assert (plain["scored_frames"], fusing["scored_frames"]) == (26, 26 - 7)
    assert fusing["ssim"] > plain["ssim"] + 0.05


def test_a_real_still_camera_has_its_background_at_once(tmp_path):
    path = shared("recordings/cradle.aedat4")
    evsnn("reconstruct", path, "--fuse-frames", "--beside=frames", "-o", tmp_path)
    ours, own = np.hsplit(read_folder(tmp_path)[1][0], 2)
    assert correlation(ours, own) > 0.95
