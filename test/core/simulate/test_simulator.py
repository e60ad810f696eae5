import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from evsnn_core.errors import SettingsError
from evsnn_core.simulate.backend import Backend
from evsnn_core.simulate.cameras import Cameras, Shot
from evsnn_core.simulate.motion import Pace, pose_matrix
from evsnn_core.simulate.render import render, render_on_cpu
from evsnn_core.simulate.rig import timed_events
from evsnn_core.simulate.scene import Lens, Looks, Scene
from evsnn_core.simulate.sensor import Sensor
from evsnn_core.simulate.textures import load_textures
from support import joined, needs_training_extra, small_rig, textures

IDEAL = {"mismatch": 0, "noise_hz": 0, "hot_share": 0, "threshold_jitter": 0, "refractory_s": 0}
STEP_S = 1 / 240
NUMPY = Backend()


def film(seed, steps, backend=NUMPY, **sensor):
    rng = np.random.default_rng(seed)
    pace = Pace.steady(80)
    scene = Scene(rng, Lens(120, 40, 30), len(textures()), pace, pace)
    cameras = Cameras(backend, textures(), 60, 80)
    cameras.aim([Shot(scene, Sensor.of(rng, 60, 80, **IDEAL | sensor))])
    cameras.switch_on([True], seed)
    times_s = STEP_S * np.arange(steps)[:, None]
    return cameras, cameras.run(times_s, cameras.homographies(times_s), STEP_S, seed)


@given(st.integers(0, 999), st.floats(0.1, 0.6))
def test_ideal_events_add_up_to_the_change_in_brightness(seed, threshold):
    _, (counts, brightness) = film(seed, 20, threshold=threshold)
    change = brightness[-1] - brightness[0]
    assert abs(threshold * counts.sum(0) - change).max() <= 1.5 * threshold + 1e-4


def test_a_refractory_period_loses_events():
    free, slow = (abs(film(1, 30, refractory_s=each)[1].counts).sum() for each in (0, 3e-3))
    assert 0 < slow < 0.8 * free


@pytest.mark.parametrize("seed", [0, 2, 3, 4])
def test_flow_carries_one_frame_onto_the_next(seed):
    cameras, footage = film(seed, 9)
    earlier, now = footage.log_brightness[[0, 8], 0]
    flow = cameras.flow(*(cameras.homographies(np.array([[t]])) for t in (8 * STEP_S, 0)))[0, 0]
    warped = map_coordinates(earlier, np.indices(now.shape) + flow[::-1], order=1, mode="nearest")
    assert abs(warped - now)[8:-8, 8:-8].mean() < 0.4 * abs(earlier - now)[8:-8, 8:-8].mean()


def test_poses_explain_the_motion_of_a_still_world():
    scene = small_rig(Pace.steady(80), moving_objects=False).scene
    times = np.array([0.0, 0.7])
    (first, second) = scene.homographies(times)
    poses = scene.camera_poses(times)
    to_rays = np.linalg.inv(scene.lens.matrix)
    for plane in range(3):
        pixel = np.array([20.0, 30.0, 1.0])
        pixels = pixel, np.linalg.solve(second[plane], first[plane] @ pixel)
        rays = [pose[:3, :3] @ to_rays @ one for pose, one in zip(poses, pixels, strict=True)]
        assert np.linalg.det([*rays, poses[1, :3, 3] - poses[0, :3, 3]]) == pytest.approx(
            0, abs=1e-9
        )


@given(st.tuples(*[st.floats(-3, 3)] * 3))
def test_rotations_match_scipy(vector):
    expected = Rotation.from_rotvec(vector).as_matrix()
    np.testing.assert_allclose(pose_matrix(vector, [0, 0, 0])[:3, :3], expected, atol=1e-12)


def test_a_still_camera_gives_only_noise_at_the_rate_asked():
    moments = small_rig(Pace.steady(0), noise_hz=2, noise_on_share=0.2, hot_share=0).film()
    events = joined([next(moments)[0] for _ in range(30)])
    assert len(events) / 7000 == pytest.approx(2, rel=0.1)
    assert (events.polarity > 0).mean() == pytest.approx(0.2, abs=0.02)
    assert (np.diff(events.t_ns) >= 0).all()


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 70))
def test_the_compiled_loop_renders_what_the_array_formulas_do(seed, height, width):
    rng = np.random.default_rng(seed)
    pace = Pace.steady(300)
    scenes = [Scene(rng, Lens(60, 30, 20), len(textures()), pace, pace) for _ in range(2)]
    looks = Looks(*NUMPY.floats([scene.looks for scene in scenes]).swapaxes(0, 1))
    homographies = NUMPY.floats([scene.homographies(rng.uniform(0, 9, 1))[0] for scene in scenes])
    texels = NUMPY.floats(textures().ravel())
    y, x = (NUMPY.floats(one)[None] for one in np.ogrid[:height, :width])
    np.testing.assert_array_equal(
        render_on_cpu(texels, looks, homographies, height, width),
        render(NUMPY.xp, texels, looks, homographies, x, y),
    )


@given(st.integers(0, 999), st.sampled_from([200, 4167, 70_000]))
def test_timed_events_add_up_to_their_counts_and_fill_the_step_in_order(seed, step_us):
    rng = np.random.default_rng(seed)
    counts = rng.integers(-3, 4, (9, 14)).astype(np.float32)
    events = timed_events(counts, 5000, 5000 + 1000 * step_us, rng)
    sums = np.zeros_like(counts)
    np.add.at(sums, (events.y, events.x), events.polarity)
    np.testing.assert_array_equal(sums, counts)
    assert (np.diff(events.t_ns) >= 0).all()
    assert 5000 <= events.t_ns[0] < 5000 + 100 * step_us
    assert 5000 + 900 * step_us < events.t_ns[-1] < 5000 + 1000 * step_us


def test_numpy_and_torch_render_the_same():
    needs_training_extra()
    import torch

    from evsnn_core.training.backend import TorchBackend

    backends = NUMPY, TorchBackend(torch.device("cpu"), compiled=False)
    ours, theirs = (film(5, 12, backend)[1] for backend in backends)
    np.testing.assert_allclose(ours.log_brightness, theirs.log_brightness, atol=1e-2)
    totals = [float(abs(each.counts).sum()) for each in (ours, theirs)]
    assert totals[0] == pytest.approx(totals[1], rel=0.1)


def test_texture_folders_take_any_size_and_depth(tmp_path):
    with pytest.raises(SettingsError, match="no pictures"):
        load_textures([tmp_path], 0, 0)
    ramp = np.tile(np.linspace(0, 1, 90), (90, 1))
    Image.fromarray((ramp * 255).astype(np.uint8)).convert("RGB").save(tmp_path / "a.PNG")
    Image.fromarray((ramp * 65535).astype(np.uint16)).save(tmp_path / "b.png")
    shallow, deep = np.exp(load_textures([tmp_path], 0, 0))
    np.testing.assert_allclose(shallow, deep, atol=0.01)
