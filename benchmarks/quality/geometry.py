"""A hand-held camera looks at a poster, so that every point's true path is known."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from evsnn_core.arrays import Bytes, Doubles, Floats
from evsnn_core.camera.calibration import pinhole
from quality.clips import FRAME_PERIOD_US, Clip, simulate_clip
from quality.metrics import FRAME_RATE_HZ, Case
from quality.rendering import Variant, opencv

_SIZE = 240, 180
_CAMERA_MATRIX = pinhole(210, 210, _SIZE[0] / 2, _SIZE[1] / 2)
_FIRST_SCORED_INDEX = 15
_BOARD_CORNERS = 7, 4
_SQUARE_SIDE = 48
_BOARD_MARGIN = 120
_TRACK_MARGIN = 8

Trajectory = Callable[[float], Doubles]
"""Maps a time in seconds to the homography from the poster to the image."""


def _create_trajectory(poster: Floats, seed: int, distance: float, tilt: float) -> Trajectory:
    rng = np.random.default_rng(seed)
    frequencies_hz = rng.uniform(0.25, 0.7, 6)
    phases = rng.uniform(0, 2 * np.pi, 6)
    amplitudes = np.array([tilt, tilt, 0.2, 0.1 * distance, 0.07 * distance, 0.08 * distance])
    centring = pinhole(1, 1, -poster.shape[1] / 2, -poster.shape[0] / 2)

    def compute_homography(t_s: float) -> Doubles:
        pose = amplitudes * np.sin(2 * np.pi * frequencies_hz * t_s + phases)
        rotation, _ = cv2.Rodrigues(pose[:3])
        to_camera = np.column_stack([rotation[:, :2], pose[3:] + np.array([0, 0, distance])])
        return np.asarray(_CAMERA_MATRIX @ to_camera @ centring)

    return compute_homography


def _simulate_poster(poster: Floats, trajectory: Trajectory, duration_s: float, seed: int) -> Clip:
    def render(t_s: float) -> Floats:
        supersampled = pinhole(2, 2, 0.5, 0.5) @ trajectory(t_s)
        size = 2 * _SIZE[0], 2 * _SIZE[1]
        view = cv2.warpPerspective(poster, supersampled, size, borderMode=cv2.BORDER_REFLECT)
        return np.asarray(cv2.resize(view, _SIZE, interpolation=cv2.INTER_AREA))

    return simulate_clip(render, duration_s, seed, step_us=2000, thresholds=(0.24, 0.2))


def _get_homography(trajectory: Trajectory, frame_index: int) -> Doubles:
    return trajectory((frame_index + 1) * FRAME_PERIOD_US / 1e6)


def _project_points(points: np.ndarray, homography: Doubles) -> Doubles:
    projected = cv2.perspectiveTransform(points.reshape(-1, 1, 2).astype(float), homography)
    return np.reshape(projected, (-1, 2))


def create_calibration_board(variant: Variant) -> Case:
    """The metric is the RMS corner error in pixels. It is infinite if any board is missed."""
    columns, rows = _BOARD_CORNERS
    squares = np.indices((rows + 1, columns + 1)).sum(0) % 2
    board = np.kron(squares, np.ones((_SQUARE_SIDE, _SQUARE_SIDE)))
    board = np.pad(board, _BOARD_MARGIN, constant_values=1)
    poster: Floats = opencv.GaussianBlur((30 + 180 * board).astype(np.float32), (0, 0), 1)
    corners = (np.mgrid[:columns, :rows].T + 1) * _SQUARE_SIDE + _BOARD_MARGIN - 0.5
    seed = variant.vary_seed(1)
    trajectory = _create_trajectory(poster, seed, distance=580, tilt=0.55)

    def compute_metric(frames: Bytes, _: Bytes) -> float:
        squared_errors = []
        for index in range(_FIRST_SCORED_INDEX, len(frames), 3):
            is_found, found = cv2.findChessboardCornersSB(
                frames[index], _BOARD_CORNERS, flags=cv2.CALIB_CB_ACCURACY
            )
            if not is_found:
                return np.inf
            expected = _project_points(corners, _get_homography(trajectory, index))
            grid = found.reshape(corners.shape)
            orders = [grid[::dy, ::dx].reshape(-1, 2) for dy in (1, -1) for dx in (1, -1)]
            squared_errors.append(min(np.square(one - expected).sum(1).mean() for one in orders))
        return float(np.sqrt(np.mean(squared_errors)))

    return Case(partial(_simulate_poster, poster, trajectory, 5, seed), compute_metric)


def compute_track_drift(frames: Bytes, trajectory: Trajectory) -> float:
    """Return the median error in pixels of corners that Lucas-Kanade tracks for one second."""
    errors: list[float] = []
    upper_bounds = np.subtract(_SIZE, _TRACK_MARGIN)
    for first in range(_FIRST_SCORED_INDEX, len(frames) - FRAME_RATE_HZ, 10):
        corners = cv2.goodFeaturesToTrack(frames[first], 100, qualityLevel=0.01, minDistance=8)
        to_poster = np.linalg.inv(_get_homography(trajectory, first))
        tracked = corners
        is_visible = np.ones(len(corners), bool)
        for index in range(first + 1, first + FRAME_RATE_HZ + 1):
            pair = frames[index - 1], frames[index]
            tracked = opencv.calcOpticalFlowPyrLK(*pair, tracked, None, winSize=(15, 15))[0]
            expected = _project_points(corners, _get_homography(trajectory, index) @ to_poster)
            is_visible &= ((expected > _TRACK_MARGIN) & (expected < upper_bounds)).all(1)
        errors += np.linalg.norm(tracked[:, 0] - expected, axis=1)[is_visible].tolist()
    return float(np.median(errors))


def create_tracking(variant: Variant, photograph: int, seed: int) -> Case:
    """The metric is the track drift, divided by that on the true frames."""
    image = variant.load_photograph(photograph)
    enlarged = cv2.resize(image, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC)
    poster = np.asarray(enlarged).clip(0, 255)
    seed = variant.vary_seed(seed)
    trajectory = _create_trajectory(poster, seed, distance=270, tilt=0.2)

    def compute_metric(frames: Bytes, truth: Bytes) -> float:
        return compute_track_drift(frames, trajectory) / compute_track_drift(truth, trajectory)

    return Case(partial(_simulate_poster, poster, trajectory, 4, seed), compute_metric)


GEOMETRY: dict[str, Callable[[Variant], Case]] = {
    "corner-error": create_calibration_board,
    "drift-textured-1": partial(create_tracking, photograph=8, seed=2),
    "drift-textured-2": partial(create_tracking, photograph=14, seed=3),
    "drift-plain-1": partial(create_tracking, photograph=23, seed=4),
    "drift-plain-2": partial(create_tracking, photograph=9, seed=5),
}
