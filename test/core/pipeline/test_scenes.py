"""Ordinary scenes of the quality benchmark, on generated textures with other speeds and seeds."""

import sys

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from evsnn_core import Events, Reconstructor
from evsnn_core.errors import SettingsError
from evsnn_core.pipeline.chain import OPTIONAL_STAGES
from support import MS, ROOT, merged, needs_training_extra, random_events

sys.path.append(str(ROOT / "benchmarks"))

from quality.artifacts import ARTIFACTS
from quality.rendering import Variant
from quality.scenes import SCENES
from quality.scoring import reconstruct_clip, score_case


@pytest.fixture(scope="module")
def variant(tmp_path_factory):
    """Each texture has sharp-edged patches at two scales."""
    directory = tmp_path_factory.mktemp("textures")
    rng = np.random.default_rng(5)
    paths = tuple(directory / f"{index}.png" for index in range(5))
    for path in paths:
        coarse, fine = (gaussian_filter(rng.normal(size=(256, 384)), s) > 0 for s in (10, 3))
        gray = gaussian_filter(35 * np.exp(coarse + 0.8 * fine), 0.7)
        Image.fromarray(gray.astype(np.uint8)).save(path)
    return Variant(paths, number=9)


@pytest.mark.parametrize(
    ("name", "stage", "min_score", "min_effect"),
    [
        ("tunnel", "illumination", 0.85, 0.02),
        ("distant-object", "background", 0.6, 0.2),
        ("person-stops", "background", 0.5, 0.05),
        ("tracked-subject", "static_regions", 0.5, 0.2),
    ],
)
def test_scene_is_correct_because_of_its_stage(variant, name, stage, min_score, min_effect):
    if name == "tracked-subject":
        needs_training_extra()  # For SSIM.
    score, ablated = score_case(SCENES[name](variant), [(), (stage,)])
    assert score >= max(min_score, ablated + min_effect), (score, ablated)


def test_temporal_filter_keeps_an_independently_moving_object(variant):
    score, unfiltered = score_case(SCENES["object-in-pan"](variant), [(), ("temporal_filter",)])
    assert score > 0.8 * unfiltered


def collect_step_data(clip, get_value):
    _, height, width = clip.frames.shape
    reconstructor = Reconstructor(width, height)
    return [get_value(reconstructor.stages.chain.data) for _ in reconstructor.stream(clip.events)]


@pytest.mark.parametrize("name", ["checkerboard", "fence", "vibration-horizon"])
def test_periodic_motion_is_not_flicker(variant, name):
    clip = SCENES[name](variant).create_clip()
    assert not any(collect_step_data(clip, lambda data: data.flicker_period_ns))


def test_vibration_keeps_full_windows_and_fast_motion_does_not(variant):
    vibration, fast = (
        np.median(collect_step_data(create(variant).create_clip(), lambda data: data.window_scale))
        for create in (SCENES["vibration"], ARTIFACTS["fast-pan"])
    )
    assert vibration == 1
    assert fast < 0.7


def test_illumination_change_is_not_a_threshold_ratio(variant):
    clip = SCENES["tunnel"](variant).create_clip()
    ratios = collect_step_data(clip, lambda data: data.polarity_ratio)
    assert ratios == pytest.approx([1] * len(ratios), abs=0.1)


def test_uniformly_filled_tile_passes_the_activity_gate():
    """After several idle windows, a patch that covers whole tiles brightens by three events."""
    y, x = np.mgrid[8:56, 8:56].reshape(2, -1).repeat(3, 1)
    patch = Events.of(np.full(len(x), 110 * MS), x, y, np.ones(len(x)))
    noise = random_events(0, 400, 160, 96, 150 * MS)
    image = Reconstructor(160, 96).push(merged(noise, patch))[-1].image.astype(int)
    contrasts = image[12:52, 12:52] - image[80, 140]
    assert contrasts.min() > contrasts.max() / 2 > 20


def test_each_stage_can_be_disabled_alone(variant):
    clip = ARTIFACTS["packet-loss"](variant).create_clip()
    clip = clip._replace(frames=clip.frames[:12], frame_times_ns=clip.frame_times_ns[:12])
    for stage in OPTIONAL_STAGES:
        last = reconstruct_clip(clip, [stage])[-1]
        assert np.corrcoef(last.ravel(), clip.frames[-1].ravel())[0, 1] > 0.5, stage
    with pytest.raises(SettingsError, match="disabled_stages must be among"):
        Reconstructor(8, 8, disabled_stages=["flickr"])
