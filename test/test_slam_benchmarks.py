"""The measures behind docs/slam.md and docs/calibration.md, on cases with known answers."""

import sys

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from evsnn_core.io.calibration_files import read_calibration
from evsnn_core.simulate.rig import BASELINE_M
from evsnn_core.simulate.textures import load_textures
from support import ROOT

sys.path.append(str(ROOT / "benchmarks"))

import calibration
import slam_euroc
import slam_scenes
import slam_score


@pytest.fixture(scope="module")
def textures():
    return load_textures([], 2, seed=1)


@pytest.fixture(scope="module")
def rig(textures):
    return slam_scenes.build_rig("clean-1", textures)


@pytest.fixture(scope="module")
def motion(rig):
    return slam_scenes.true_motion(rig)


@pytest.fixture(scope="module")
def truth(motion):
    return np.column_stack([np.array(motion.stamps_ns) / 1e9, motion.positions])


def in_another_frame(path, scale=1.0):
    moved = scale * Rotation.from_rotvec([0.3, -2, 1]).apply(path[:, 1:]) + [4, 5, 6]
    return np.column_stack([path[:, 0], moved])


@pytest.mark.parametrize("name", slam_scenes.SCENES)
def test_the_camera_travels_and_stops_in_every_scene(name, textures):
    motion = slam_scenes.true_motion(slam_scenes.build_rig(name, textures))
    assert np.linalg.norm(np.ptp(motion.positions, axis=0)) > 0.6
    still_s = np.sum(np.linalg.norm(motion.velocities, axis=1) < 1e-9) / slam_scenes.IMU_HZ
    assert still_s == pytest.approx(1.5, abs=0.01)


def test_the_ideal_imu_integrates_to_the_true_path(motion):
    step_s = 1 / slam_scenes.IMU_HZ
    orientation = motion.orientations[0]
    position = motion.positions[0]
    velocity = motion.velocities[0]
    turns = Rotation.from_rotvec((motion.turn_rates[:-1] + motion.turn_rates[1:]) * step_s / 2)
    acceleration = orientation.apply(motion.specific_forces[0]) + slam_scenes.GRAVITY
    for index, force in enumerate(motion.specific_forces[1:]):
        position = position + velocity * step_s + acceleration * step_s**2 / 2
        orientation = orientation * turns[index]
        earlier = acceleration
        acceleration = orientation.apply(force) + slam_scenes.GRAVITY
        velocity = velocity + (earlier + acceleration) * step_s / 2
    assert position == pytest.approx(motion.positions[-1], abs=2e-3)


def test_only_a_single_camera_is_forgiven_its_scale(truth):
    larger = in_another_frame(truth[::33], scale=1.1)
    spread_m = np.sqrt(truth[::33, 1:].var(axis=0).sum())
    assert slam_score.score(larger, truth, "mono") == pytest.approx(0, abs=1e-6)
    for system in ("stereo", "mono-inertial"):
        assert slam_score.score(larger, truth, system) == pytest.approx(0.1 * spread_m)


def test_the_error_is_the_rms_distance(truth):
    noisy = truth + np.random.default_rng(0).normal(0, [0, 0.01, 0.01, 0.01], truth.shape)
    found = slam_score.score(in_another_frame(noisy), truth, "stereo")
    assert found == pytest.approx(0.01 * np.sqrt(3), rel=0.02)


def test_short_empty_and_diverged_runs_are_lost(truth):
    short = truth[: len(truth) // 2]
    empty = truth[:0]
    diverged = in_another_frame(truth, scale=9)
    for estimate in (short, empty, diverged):
        assert slam_score.score(estimate, truth, "stereo") == np.inf


def test_only_a_single_camera_may_start_late_and_none_may_pause(truth):
    late = truth[3 * slam_scenes.IMU_HZ :]
    assert slam_score.score(late, truth, "mono") == pytest.approx(0, abs=1e-6)
    assert slam_score.score(late, truth, "stereo") == np.inf
    paused = np.delete(truth, np.s_[4 * slam_scenes.IMU_HZ : 6 * slam_scenes.IMU_HZ], axis=0)
    assert slam_score.score(paused, truth, "mono") == np.inf


def test_the_table_reads_seconds_and_nanoseconds_and_counts_lost_repeats(motion, truth, tmp_path):
    folder = tmp_path / "scene" / "ours"
    slam_euroc.write_truth(folder / "mav0" / slam_euroc.TRUTH, motion)
    (paths := folder / "paths").mkdir()
    larger = in_another_frame(truth[::33], scale=2)
    np.savetxt(paths / "mono.1.txt", larger, header="seconds x y z")
    np.savetxt(paths / "mono.2.txt", larger * [1e9, 1, 1, 1], delimiter=",")
    (paths / "mono.3.txt").touch()
    np.savetxt(paths / "stereo.txt", larger)
    assert list(slam_score.table(tmp_path))[2:] == [
        "| mono | ours | 0.0 (1 of 3 lost) | 0.0 |",
        "| stereo | ours | lost | lost |",
    ]


def test_the_settings_describe_the_simulated_pair(rig):
    right = read_calibration(ROOT / "config/openvins_cameras.yaml", is_right=True)
    assert right.k == pytest.approx(rig.scene.lens.matrix.ravel())
    assert -right.p[3] / right.p[0] == pytest.approx(BASELINE_M)
    orb = cv2.FileStorage(str(ROOT / "config/orb_slam3.yaml"), cv2.FILE_STORAGE_READ)
    for camera in ("Camera1", "Camera2"):
        intrinsics = [orb.getNode(f"{camera}.{name}").real() for name in ("fx", "cx", "fy", "cy")]
        assert intrinsics == [right.k[index] for index in (0, 2, 4, 5)]
    assert orb.getNode("Stereo.T_c1_c2").mat()[:3, 3] == pytest.approx([BASELINE_M, 0, 0])


@pytest.mark.parametrize("time_s", [0, 7])
def test_the_filmed_corners_are_where_the_true_lens_puts_them(time_s):
    board = calibration.Board(np.random.default_rng(0))
    picture = board.picture(time_s).astype(np.uint8)
    _, found = cv2.findChessboardCornersSB(
        picture, calibration.CORNERS, flags=cv2.CALIB_CB_ACCURACY
    )
    grid = np.indices(calibration.CORNERS).reshape(2, -1).T
    points = np.column_stack([grid - grid.mean(0), np.ones(len(grid))]) @ board.to_camera(time_s).T
    truth = calibration.project(points, calibration.CAMERA, calibration.DISTORTION)
    distances = np.linalg.norm(found.reshape(-1, 1, 2) - truth, axis=2)
    assert distances.min(axis=0).mean() < 0.1


def test_a_shifted_centre_is_an_error_of_that_many_pixels():
    shifted = calibration.CAMERA.copy()
    shifted[0, 2] += 2
    errors = calibration.lens_errors_px(shifted, calibration.DISTORTION)
    assert errors == pytest.approx(np.full_like(errors, 2), abs=1e-3)
