"""Draws a random shot: the scene, the sensor and the faults of one simulated training stream."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from evsnn_core.arrays import Doubles
from evsnn_core.simulate.backend import log_uniform
from evsnn_core.simulate.cameras import Shot
from evsnn_core.simulate.faults import Faults
from evsnn_core.simulate.motion import Pace
from evsnn_core.simulate.scene import Lens, Scene
from evsnn_core.simulate.sensor import Sensor
from evsnn_core.training.recipe import Data, FaultShares

_FAST_SPEEDS = 150.0, 900.0
_AXES_OF_ONE_DIRECTION = [(1, 3), (0, 4)]
"""A turn and a slide that both move the picture sideways, and two that move it up and down."""


def draw_shot(seed: int, data: Data, textures: int, star_fields: int) -> Shot:
    """Draw from a stack of this many ordinary `textures`, followed by this many `star_fields`."""
    rng = np.random.default_rng(seed)
    # With a generator of their own, faults leave the scene and the sensor as they would be.
    fault_rng = np.random.default_rng([seed, 1])
    names = FaultShares.__struct_fields__
    fault_names = {name for name in names if fault_rng.random() < getattr(data.faults, name)}

    # The crop is a part of a larger sensor, so the optical axis is seldom at its centre.
    focal_px = max(rng.uniform(160, 280), data.crop)
    centre_px = data.crop / 2 + rng.uniform(-0.25, 0.25, 2) * focal_px
    lens = Lens(focal_px, *centre_px)
    pace, object_pace = _draw_paces(rng, data, fault_names)
    sweep = _draw_sweep(rng)
    wall = log_uniform(rng, 0.1, 0.6) if rng.random() < 0.15 else 1.0
    scene = Scene(rng, lens, textures, pace, object_pace, sweep=sweep, wall_contrast=wall)
    if "small_objects" in fault_names:
        scene.shrink_objects(fault_rng)
    if "stars" in fault_names:
        scene.paint_wall(textures + int(fault_rng.integers(star_fields)))

    sensor = Sensor.random(rng, data.crop, data.crop)
    if "unequal_thresholds" in fault_names:
        sensor = sensor.unbalanced(log_uniform(fault_rng, 0.5, 2))
    return Shot(
        scene,
        sensor,
        noise_burstiness=float(rng.choice([0, rng.random()])),
        light_wobble=0.2 * rng.random() * (rng.random() < 0.15),
        faults=_draw_faults(fault_rng, fault_names),
    )


def _draw_paces(
    rng: np.random.Generator, data: Data, fault_names: set[str]
) -> tuple[Pace, Pace | None]:
    """Draw the camera's pace, and the objects', which is None if they stand still."""
    speeds = _FAST_SPEEDS if "fast_motion" in fault_names else data.speeds
    longest_s = data.stream_s[1]
    pace = Pace.random(rng, longest_s, speeds, data.slow_share)
    other = Pace.random(rng, longest_s, speeds, data.slow_share)
    # Two times in five the objects stand still, and as often they share the camera's pace.
    object_pace = [None, None, pace, pace, other][rng.integers(5)]
    if object_pace and rng.random() < data.slow_share / 6:
        pace = Pace.steady(0)
    if fault_names & {"small_objects", "blinking_lights"}:
        # A camera that moved first has a background to keep.
        stops_s = rng.choice([0, rng.uniform(0.4, 1.5)])
        return Pace.with_stop(pace.speeds[0], float(stops_s), 2 * longest_s + 2), other
    return pace, object_pace


def _draw_sweep(rng: np.random.Generator) -> Doubles:
    """Draw how far the camera ranges along each of its six axes.

    Some shake in place or along one axis, which leaves the network much to fill in.
    """
    sweep = np.full(6, log_uniform(rng, 0.25, 1) if rng.random() < 0.4 else 1.0)
    if rng.random() < 0.3:
        along = _AXES_OF_ONE_DIRECTION[rng.integers(2)]
        sweep *= np.where(np.isin(np.arange(6), along), 1, log_uniform(rng, 0.03, 0.4))
    return sweep


def _draw_faults(rng: np.random.Generator, fault_names: set[str]) -> Faults:
    faults = Faults(seed=int(rng.integers(2**62)))
    if "flicker" in fault_names:
        faults = replace(
            faults,
            flicker_depth=log_uniform(rng, 0.05, 0.5),
            # Steps are not exactly 1/30 s in use, so the lamp's phase wanders against them.
            flicker_hz=rng.choice([100, 120]) * rng.normal(1, 0.02),
            flicker_reach=float(rng.choice([np.inf, log_uniform(rng, 0.3, 2)])),
        )
    if "blinking_lights" in fault_names:
        faults = replace(faults, blinking_lights=int(rng.integers(5, 40)))
    if "saturation" in fault_names:
        faults = replace(faults, saturation_hz=rng.uniform(180, 540))
    if "rate_limit" in fault_names:
        faults = replace(faults, rate_limit_hz=log_uniform(rng, 4, 45))
    if "row_noise" in fault_names:
        faults = replace(faults, row_noise=log_uniform(rng, 20, 300))
    if "lost_packets" in fault_names:
        faults = replace(
            faults,
            lost_share=log_uniform(rng, 0.03, 0.25),
            lost_gap_s=log_uniform(rng, 0.008, 0.06),
        )
    return faults
