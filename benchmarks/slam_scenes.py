"""Simulates stereo scenes for SLAM, and gives them as bags with an IMU and as true paths."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from evsnn_core.arrays import Doubles, Floats
from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.io.recording import ImuSample
from evsnn_core.io.writers.bag import write_bag
from evsnn_core.simulate.motion import Pace, pose_matrix
from evsnn_core.simulate.rig import MESSAGES_PER_S, START_NS, Rig

SIDES = "left", "right"
SECONDS = 9
IMU_HZ = 1000
GRAVITY = np.array([0, 0, -9.81])

_SIZE = 346, 260
_PACE = Pace.with_stop(80.0, from_s=4.0, to_s=5.5)
# The simulator's y axis points down. Estimators expect a world whose z axis points up.
_UPRIGHT = pose_matrix([-np.pi / 2, 0, 0], [0, 0, 0])
# The white noise of EuRoC's IMU, for each square root of a hertz.
_GYROSCOPE_NOISE = 1.7e-4
_ACCELEROMETER_NOISE = 2e-3
_GYROSCOPE_BIAS = 2e-3
_ACCELEROMETER_BIAS = 2e-2


class Setup(NamedTuple):
    """What sets one scene apart from the others."""

    seed: int
    sensor: dict[str, Any]
    """Arguments of `Sensor.of`."""
    contrast: float = 1.0
    """The share of the textures' contrast that is left."""


_NOISY = {"noise_hz": 3.0, "mismatch": 0.12, "hot_share": 5e-4, "lag_s": 2e-3}

# The first six seeds from 100 whose camera ranges over 0.6 m or more. In others it mostly turns.
SCENES = {
    "clean-1": Setup(100, {}),
    "clean-2": Setup(105, {}),
    "noisy-1": Setup(102, _NOISY),
    "noisy-2": Setup(107, _NOISY),
    "faint-1": Setup(104, {"noise_hz": 1.0}, contrast=0.5),
    "faint-2": Setup(108, {"noise_hz": 1.0}, contrast=0.5),
}


class Motion(NamedTuple):
    """The path of the left camera, which has the IMU at its centre and along its axes."""

    stamps_ns: list[int]
    positions: Doubles
    orientations: Rotation
    velocities: Doubles
    turn_rates: Doubles
    """In the camera's frame, as a gyroscope gives them."""
    specific_forces: Doubles
    """In the camera's frame, as an accelerometer gives them."""


def build_rig(name: str, textures: Floats) -> Rig:
    seed, sensor, contrast = SCENES[name]
    means = textures.mean(axis=(1, 2), keepdims=True)
    paint = means + contrast * (textures - means)
    return Rig(paint, *_SIZE, _PACE, seed=seed, stereo=True, moving_objects=False, **sensor)


def true_motion(rig: Rig) -> Motion:
    """Work out the motion at each of the IMU's samples, by central differences."""
    step_s = 1 / IMU_HZ
    samples = np.arange(SECONDS * IMU_HZ + 1)
    times_s = np.arange(-1, len(samples) + 1, dtype=float) * step_s
    poses = np.matmul(_UPRIGHT, rig.scene.camera_poses(times_s))
    before = poses[:-2]
    now = poses[1:-1]
    after = poses[2:]
    orientations = Rotation.from_matrix(now[:, :3, :3])
    turns = Rotation.from_matrix((np.linalg.inv(before) @ after)[:, :3, :3])
    accelerations = (before - 2 * now + after)[:, :3, 3] / step_s**2
    return Motion(
        stamps_ns=(START_NS + samples * (NS_PER_S // IMU_HZ)).tolist(),
        positions=now[:, :3, 3],
        orientations=orientations,
        velocities=(after - before)[:, :3, 3] / (2 * step_s),
        turn_rates=turns.as_rotvec() / (2 * step_s),
        specific_forces=orientations.inv().apply(accelerations - GRAVITY),
    )


def imu_samples(motion: Motion, seed: int) -> list[ImuSample]:
    """Give what an IMU with white noise and a constant bias would measure."""
    rng = np.random.default_rng(seed)

    def measured(truth: Doubles, noise: float, bias: float) -> Doubles:
        constant_error = rng.normal(0, bias, 3)
        white_noise = rng.normal(0, noise * np.sqrt(IMU_HZ), truth.shape)
        return truth + constant_error + white_noise

    turn_rates = measured(motion.turn_rates, _GYROSCOPE_NOISE, _GYROSCOPE_BIAS)
    forces = measured(motion.specific_forces, _ACCELEROMETER_NOISE, _ACCELEROMETER_BIAS)
    return list(map(ImuSample.of, motion.stamps_ns, turn_rates, forces))


def write_scene(path: Path, rig: Rig, imu: list[ImuSample]) -> None:
    """Write a bag with MVSEC's topics: events, true frames and CameraInfo, and the IMU."""
    lens = rig.scene.lens.matrix
    shifts = (np.column_stack([np.eye(3), [-shot.offset_m, 0, 0]]) for shot in rig.shots)
    cameras = [Calibration.of(rig.size, lens, p=lens @ shift) for shift in shifts]
    with write_bag(path) as bag:
        written = 0
        for views in itertools.islice(rig.film(), SECONDS * MESSAGES_PER_S):
            t_ns = views[0].packet.header_ns
            while written < len(imu) and imu[written].t_ns <= t_ns:
                bag.imu("/davis/left/imu", imu[written])
                written += 1
            for side, camera, (packet, image) in zip(SIDES, cameras, views, strict=True):
                bag.events(f"/davis/{side}/events", packet)
                bag.image(f"/davis/{side}/image_raw", t_ns, packet.frame_id, image)
                bag.camera_info(f"/davis/{side}/camera_info", t_ns, packet.frame_id, camera)
