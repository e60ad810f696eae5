"""A simulated mono or stereo camera whose events carry times, as a real one's do."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from evsnn_core.arrays import Bytes, Floats
from evsnn_core.camera.brightness import DARK_LEVEL
from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import NS_PER_S, Events, check_sensor_size
from evsnn_core.camera.packets import Packet
from evsnn_core.simulate.backend import Backend
from evsnn_core.simulate.cameras import Cameras, Shot
from evsnn_core.simulate.faults import Faults
from evsnn_core.simulate.motion import Pace
from evsnn_core.simulate.scene import Lens, Scene
from evsnn_core.simulate.sensor import Sensor
from evsnn_core.simulate.textures import star_fields

if TYPE_CHECKING:
    from evsnn_core.io.writers.bag import BagWriter

START_NS = 1_700_000_000 * NS_PER_S
MESSAGES_PER_S = 30
BASELINE_M = 0.1
_STEPS_PER_MESSAGE = 8
_STEPS_UNDER_A_LAMP = 48
"""This gives a dozen or more time steps for each period of the lamp's flicker."""
_FOCAL_PER_WIDTH = 0.8
_SIDES = ("left", "right")


class View(NamedTuple):
    """What one camera gives in 1/30 s: its events, and the true picture at the end."""

    packet: Packet
    image: Bytes


def timed_events(counts: Floats, start_ns: int, end_ns: int, rng: np.random.Generator) -> Events:
    """The events of one time step, in order of time, from their signed `counts` [H, W].

    Each pixel's events are spread evenly over the step from a random phase, in whole microseconds.
    """
    fired = np.flatnonzero(counts != 0)
    signed_counts = counts.take(fired).astype(np.int64)
    totals = np.abs(signed_counts)
    # For each event: which of the pixels that fired it is from, and how many came before it there.
    source = np.repeat(np.arange(len(fired)), totals)
    rank = np.arange(len(source)) - (np.cumsum(totals) - totals)[source]
    phase = (rank + rng.random(len(fired))[source]) / totals[source]
    step_us = (end_ns - start_ns) // 1000
    # NumPy sorts integers of up to 16 bits many times as quickly as wider ones.
    offsets_us = (phase * step_us).astype(np.min_scalar_type(step_us))
    order = np.argsort(offsets_us, kind="stable")
    source = source[order]
    y, x = np.divmod(fired, counts.shape[1])
    return Events(
        t_ns=start_ns + 1000 * offsets_us[order].astype(np.int64),
        x=x.astype(np.uint16)[source],
        y=y.astype(np.uint16)[source],
        polarity=np.sign(signed_counts).astype(np.int8)[source],
    )


class Rig:
    """One camera, or a stereo pair, in a random scene."""

    def __init__(
        self,
        textures: Floats,
        width: int,
        height: int,
        pace: Pace,
        *,
        seed: int = 0,
        stereo: bool = False,
        moving_objects: bool = True,
        small_objects: bool = False,
        stars: bool = False,
        faults: Faults | None = None,
        **sensor: Any,
    ) -> None:
        """`sensor` holds arguments of `Sensor.of`.

        With `small_objects`, the camera stands still and `pace` is theirs.
        """
        check_sensor_size(width, height)
        self.size = width, height
        rng = np.random.default_rng(seed)
        self._rng = rng
        lens = Lens(_FOCAL_PER_WIDTH * max(width, height), (width - 1) / 2, (height - 1) / 2)
        camera_pace = Pace.steady(0) if small_objects else pace
        object_pace = pace if moving_objects else None
        self.scene = Scene(rng, lens, len(textures), camera_pace, object_pace)
        if stars:
            self.scene.paint_wall(len(textures))
            textures = np.concatenate([textures, star_fields(1, seed)])
        if small_objects:
            self.scene.shrink_objects(rng)
        faults = faults or Faults()
        self._steps = _STEPS_UNDER_A_LAMP if faults.flicker_depth else _STEPS_PER_MESSAGE
        self.shots = [
            Shot(self.scene, Sensor.of(rng, height, width, **sensor), offset_m, faults=faults)
            for offset_m in ([0, BASELINE_M] if stereo else [0])
        ]
        looks = self.scene.looks
        is_shown = np.append(True, looks.radius[1:] > 0)
        self._exposure = 255 / np.exp(looks.brightness[is_shown].max())  # No frame clips to white.
        self._cameras = Cameras(Backend(), textures, height, width)
        self._cameras.aim(self.shots)
        self._cameras.switch_on([True] * len(self.shots), seed)

    def film(self) -> Iterator[list[View]]:
        """One view for each camera, 30 times a second, without end. Call it once."""
        step_s = 1 / (MESSAGES_PER_S * self._steps)
        for message in itertools.count():
            edges_s = (message * self._steps + np.arange(self._steps + 1)) * step_s
            edges_ns = (START_NS + np.rint(edges_s * 1e6).astype(np.int64) * 1000).tolist()
            times_s = np.tile(edges_s[1:, None], len(self.shots)).astype(np.float64)
            homographies = self._cameras.homographies(times_s)
            seed = self._rng.integers(2**62)
            counts, brightness = self._cameras.run(times_s, homographies, step_s, int(seed))
            views = []
            for camera, side in enumerate(_SIDES[: len(self.shots)]):
                events = self._timed_events(counts[:, camera], edges_ns)
                packet = Packet(events, *self.size, edges_ns[-1], f"davis_{side}", message)
                views.append(View(packet, self._gray_levels(brightness[-1, camera])))
            yield views

    def write_bag(self, path: Path, moments: Iterable[Sequence[View]]) -> None:
        """Write views from `film` with MVSEC's topics: events, frames, CameraInfo and poses."""
        from evsnn_core.io.writers.bag import write_bag

        with write_bag(path) as bag:
            for views in moments:
                for side, shot, view in zip(_SIDES, self.shots, views, strict=False):
                    self._write_view(bag, f"/davis/{side}", shot, view)

    def _timed_events(self, counts: Floats, edges_ns: Sequence[int]) -> Events:
        """From `counts` [T, H, W] and the T + 1 times at which the time steps begin and end."""
        parts = [
            timed_events(step_counts, edges_ns[step], edges_ns[step + 1], self._rng)
            for step, step_counts in enumerate(counts)
        ]
        return Events.join(parts)

    def _gray_levels(self, log_brightness: Floats) -> Bytes:
        levels = self._exposure * (np.exp(log_brightness) - DARK_LEVEL)
        return np.asarray(levels.round().clip(0, 255), np.uint8)

    def _write_view(self, bag: BagWriter, namespace: str, shot: Shot, view: View) -> None:
        t_ns = view.packet.header_ns
        frame_id = view.packet.frame_id
        bag.events(f"{namespace}/events", view.packet)
        bag.image(f"{namespace}/image_raw", t_ns, frame_id, view.image)

        lens = self.scene.lens.matrix
        from_left_camera = np.column_stack([np.eye(3), [-shot.offset_m, 0, 0]])
        calibration = Calibration.of(self.size, lens, p=lens @ from_left_camera)
        bag.camera_info(f"{namespace}/camera_info", t_ns, frame_id, calibration)

        now_s = np.array([(t_ns - START_NS) / NS_PER_S])
        pose = self.scene.camera_poses(now_s, shot.offset_m)[0]
        rotation = Rotation.from_matrix(pose[:3, :3]).as_quat()
        bag.pose(f"{namespace}/pose", t_ns, pose[:3, 3].tolist(), rotation.tolist())
