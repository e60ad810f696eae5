"""Smooth random motion: how far along a path a body is, and its pose there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from evsnn_core.arrays import Doubles
from evsnn_core.simulate.backend import log_uniform

_SLOWEST_CREEP = 2.0
"""In pixels a second."""


@dataclass(frozen=True)
class Pace:
    """Speed along a path, in pixels a second, linear between the given times."""

    times_s: tuple[float, ...]
    speeds: tuple[float, ...]

    @classmethod
    def steady(cls, speed: float) -> Pace:
        return cls((0.0,), (speed,))

    @classmethod
    def with_stop(cls, speed: float, from_s: float, to_s: float) -> Pace:
        ramp_s = 0.2
        return cls((from_s - ramp_s, from_s, to_s, to_s + ramp_s), (speed, 0, 0, speed))

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        duration_s: float,
        moving: tuple[float, float],
        slow_share: float,
    ) -> Pace:
        """Spells of steady speed, in the range `moving` or else slow. The first is never slow.

        Of the slow spells, two in three creep and the third rests.
        """
        times: list[float] = []
        speeds: list[float] = []
        now = 0.0
        while now < duration_s:
            draw = rng.random() if times else 1.0
            is_slow = draw < slow_share
            is_resting = draw < slow_share / 3
            slowest, fastest = (_SLOWEST_CREEP, moving[0]) if is_slow else moving
            speed = log_uniform(rng, slowest, fastest)
            held_s = rng.uniform(0.3, 2.0)
            times += [now, now + held_s]
            speeds += [0.0, 0.0] if is_resting else [speed, speed]
            ramp_s = rng.uniform(0.05, 0.4)
            now += held_s + ramp_s
        return cls(tuple(times), tuple(speeds))

    def distance(self, times_s: Doubles) -> Doubles:
        """The integral of the speed, in pixels, up to each of `times_s`."""
        knots = np.array(self.times_s)
        speeds = np.array(self.speeds)
        at_knots = np.append(0, np.cumsum(np.diff(knots) * (speeds[1:] + speeds[:-1]) / 2))
        last = (np.searchsorted(knots, times_s, "right") - 1).clip(0)
        mean_speed = (speeds[last] + np.interp(times_s, knots, speeds)) / 2
        return np.asarray(at_knots[last] + (times_s - knots[last]) * mean_speed)


def pose_matrix(rotation_vectors: ArrayLike, positions: ArrayLike) -> Doubles:
    """[4, 4] or [T, 4, 4], from axis-angle rotations and positions."""
    vectors = np.asarray(rotation_vectors, float)
    poses = np.zeros((*vectors.shape[:-1], 4, 4))
    poses[..., :3, :3] = Rotation.from_rotvec(vectors).as_matrix()
    poses[..., :3, 3] = positions
    poses[..., 3, 3] = 1
    return poses


class Wander:
    """A bounded 6-DoF path: on each axis, a slow sweep and a quicker tremor."""

    def __init__(
        self, rng: np.random.Generator, pace: Pace, reach: ArrayLike, pixels_per_unit: ArrayLike
    ) -> None:
        """`reach` bounds three rotations (rad) and three translations (m).

        `pixels_per_unit` says how far each moves the picture, so that `pace` holds on average.
        """
        self._pace = pace
        share = rng.uniform(0.1, 1, (2, 6)) * [[0.9], [0.1 * rng.random()]]
        self._amplitudes = share * np.asarray(reach)
        self._phases = rng.uniform(0, 2 * np.pi, (2, 6))
        frequencies = rng.uniform(0.4, 1, (2, 6)) * [[1], [8]]
        speeds = self._amplitudes * frequencies * np.asarray(pixels_per_unit)
        self._frequencies = frequencies / np.sqrt(np.square(speeds).sum() / 2)

    def poses(self, times_s: Doubles) -> Doubles:
        """The pose [T, 4, 4] at each of `times_s`."""
        angles = self._pace.distance(times_s)[:, None, None] * self._frequencies + self._phases
        axes = (self._amplitudes * np.sin(angles)).sum(1)
        return pose_matrix(axes[:, :3], axes[:, 3:])
