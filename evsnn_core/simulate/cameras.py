"""A batch of simulated event cameras, which both training and `Rig` step through time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import is_numpy_namespace

from evsnn_core.arrays import Array, Doubles, Floats
from evsnn_core.simulate import render
from evsnn_core.simulate.backend import Backend, Function
from evsnn_core.simulate.faults import FaultMaps, Faults, read_out, with_lights
from evsnn_core.simulate.scene import Looks, Scene
from evsnn_core.simulate.sensor import Pixels, Sensor, sense

_WOBBLE_RADIANS_PER_S = 2.5


@dataclass(frozen=True, eq=False)
class Shot:
    """One camera in one scene."""

    scene: Scene
    sensor: Sensor
    offset_m: float = 0.0
    """To the right of the scene's main camera."""
    noise_burstiness: float = 0.0
    """How much the logarithm of the noise's rate varies from one time step to the next."""
    light_wobble: float = 0.0
    """Amplitude of a slow change in the whole scene's log brightness."""
    faults: Faults = field(default_factory=Faults)

    @cached_property
    def first_homographies(self) -> Doubles:
        return np.asarray(self.scene.homographies(np.zeros(1), self.offset_m)[0])


class Footage(NamedTuple):
    """What the cameras give in each time step; arrays are [T, B, H, W]."""

    counts: Array
    """Each pixel's ON events less its OFF events."""
    log_brightness: Array
    """The true picture at the end of the step."""


class _Instant(NamedTuple):
    """What acts on the pixels at one time step; arrays are [B, ...]."""

    time_s: Array
    mains: Array
    """The swing of a flickering lamp, from -1 to 1."""
    chance: Array
    """A random number in [0, 1) for each pixel."""
    noise_gain: Array
    is_delivered: Array


class _Steps(NamedTuple):
    """What changes from one time step to the next; arrays are [T, B, ...]."""

    homographies: Array
    plane_brightness: Array
    instants: _Instant


def _joined(join: Function, records: Sequence[Sequence[Array]]) -> list[Array]:
    """One array for each field, which `join` makes of that field in all the records."""
    return [join(values) for values in zip(*records, strict=True)]


def _expose_instant(
    xp: Any,
    sensor: Sensor,
    faults: FaultMaps | None,
    pixels: Pixels,
    scene: Array,
    now: _Instant,
    step_s: float,
) -> tuple[Footage, Pixels]:
    """One time step, from the scene's log brightness to the events that arrive."""
    if faults is None:
        counts, pixels = sense(xp, sensor, pixels, scene, now.chance, now.noise_gain, step_s)
        return Footage(counts, scene), pixels
    truth = with_lights(xp, faults, scene, now.time_s)
    lit = truth + faults.flicker_depth * now.mains
    counts, pixels = sense(xp, sensor, pixels, lit, now.chance, now.noise_gain, step_s)
    counts = read_out(xp, faults, counts, now.chance, step_s) * now.is_delivered
    return Footage(counts, truth), pixels


class Cameras:
    """Call `aim` and `switch_on`, and then `run` for each stretch of time."""

    def __init__(self, backend: Backend, textures: Floats, height: int, width: int) -> None:
        self._backend = backend
        self._is_numpy = is_numpy_namespace(backend.xp)
        self._size = (height, width)
        self._texels = backend.floats(textures.reshape(-1))
        self._x = backend.floats(np.arange(width).reshape(1, 1, -1))
        self._y = backend.floats(np.arange(height).reshape(1, -1, 1))
        self._render = backend.fused(render.render)
        self._expose_instant = backend.fused(_expose_instant)
        self._flow = backend.fused(render.flow)
        self._replay = backend.replayed(self._expose)
        self._shots: tuple[Shot, ...] = ()
        self._uploaded: dict[Shot, tuple[Sensor, FaultMaps]] = {}
        self.pixels: Pixels | None = None

    def aim(self, shots: Sequence[Shot]) -> None:
        """Give each camera of the batch its scene, its sensor and its faults."""
        floats = self._backend.floats
        stack = self._backend.xp.stack
        self._shots = tuple(shots)
        self._uploaded = {shot: self._uploaded.get(shot) or self._upload(shot) for shot in shots}
        sensors, faults = zip(*(self._uploaded[shot] for shot in shots), strict=True)
        self._sensor = Sensor(*_joined(stack, sensors))
        self._looks = Looks(*_joined(floats, [shot.scene.looks for shot in shots]))
        # Torch records its work once for all batches, so only NumPy may leave the faults out.
        skips_faults = self._is_numpy and not any(shot.faults.has_any for shot in shots)
        self._faults = None if skips_faults else FaultMaps(*_joined(stack, faults))

    def switch_on(self, which: Sequence[bool], seed: int) -> None:
        """Settle the pixels of the chosen cameras on their scenes at time zero."""
        backend = self._backend
        homographies = backend.floats([shot.first_homographies for shot in self._shots])
        brightness = self._view(self._looks, homographies)
        spread = backend.uniform(brightness.shape, seed) - 0.5
        fresh = Pixels(brightness, brightness + spread * self._sensor.on_threshold)
        is_chosen = backend.floats(np.reshape(which, (-1, 1, 1))) > 0
        pairs = zip(fresh, self.pixels or fresh, strict=True)
        self.pixels = Pixels(*(backend.xp.where(is_chosen, new, old) for new, old in pairs))

    def homographies(self, times_s: Doubles) -> Doubles:
        """The maps [T, B, planes, 3, 3] from pixels to each plane's texels, at `times_s` [T, B]."""
        columns = zip(self._shots, times_s.T, strict=True)
        return np.stack([shot.scene.homographies(t, shot.offset_m) for shot, t in columns], 1)

    def run(self, times_s: Doubles, homographies: Doubles, step_s: float, seed: int) -> Footage:
        """Step through `times_s` [T, B], which are `step_s` apart."""
        floats = self._backend.floats
        wobble = np.array([shot.light_wobble for shot in self._shots])
        light = wobble * np.sin(_WOBBLE_RADIANS_PER_S * times_s)
        steps = _Steps(
            homographies=floats(homographies),
            plane_brightness=self._looks.brightness + floats(light[..., None]),
            instants=self._draw_instants(times_s, seed),
        )
        footage, self.pixels = self._replay(
            self._looks, self._sensor, self._faults, self.pixels, steps, step_s
        )
        return Footage(*footage)

    def is_delivered(self, times_s: Doubles) -> np.ndarray:
        """[T, B]: false where the events at `times_s` [T, B] are lost on the link."""
        columns = zip(self._shots, times_s.T, strict=True)
        return np.stack([shot.faults.is_delivered(t) for shot, t in columns], 1)

    def flow(self, now: Doubles, earlier: Doubles) -> Array:
        """[T, B, 2, H, W]: the true offset from each pixel to where its surface was earlier."""
        xp = self._backend.xp
        floats = self._backend.floats
        looks = Looks(*(xp.tile(part, (len(now), 1)) for part in self._looks))
        # The time steps are laid end to end, as one larger batch.
        homographies = floats(np.concatenate(now))
        to_earlier = floats(np.concatenate(np.linalg.solve(earlier, now)))
        flows = self._flow(xp, looks, homographies, to_earlier, self._x, self._y)
        return xp.reshape(flows, (*now.shape[:2], 2, *self._size))

    def _draw_instants(self, times_s: Doubles, seed: int) -> _Instant:
        """The lamps, the noise and the losses at `times_s` [T, B]."""
        floats = self._backend.floats
        rng = np.random.default_rng(seed)
        height, width = self._size
        burstiness = np.array([shot.noise_burstiness for shot in self._shots])
        burst_gains = np.exp(rng.normal(size=times_s.shape) * burstiness - burstiness**2 / 2)
        chance = self._backend.uniform((*times_s.shape, height, width), int(rng.integers(2**62)))
        faults = [shot.faults for shot in self._shots]
        row_gains = np.stack([one.row_gains(rng, len(times_s), height) for one in faults], 1)
        mains = np.stack([one.mains(t) for one, t in zip(faults, times_s.T, strict=True)], 1)
        return _Instant(
            time_s=floats(times_s[..., None, None]),
            mains=floats(mains[..., None, None]),
            chance=chance,
            noise_gain=floats(burst_gains[..., None, None] * row_gains[..., None]),
            is_delivered=floats(self.is_delivered(times_s)[..., None, None]),
        )

    def _view(self, looks: Looks, homographies: Array) -> Array:
        if self._is_numpy:
            return render.render_on_cpu(self._texels, looks, homographies, *self._size)
        return self._render(self._backend.xp, self._texels, looks, homographies, self._x, self._y)

    def _upload(self, shot: Shot) -> tuple[Sensor, FaultMaps]:
        floats = self._backend.floats
        maps = shot.faults.maps(*self._size)
        return Sensor(*map(floats, shot.sensor)), FaultMaps(*map(floats, maps))

    def _expose(
        self,
        looks: Looks,
        sensor: Sensor,
        faults: FaultMaps | None,
        pixels: Pixels,
        steps: _Steps,
        step_s: float,
    ) -> tuple[Footage, Pixels]:
        xp = self._backend.xp
        taken = []
        for index, homographies in enumerate(steps.homographies):
            lit_looks = looks._replace(brightness=steps.plane_brightness[index])
            scene = self._view(lit_looks, homographies)
            now = _Instant(*(part[index] for part in steps.instants))
            footage, pixels = self._expose_instant(xp, sensor, faults, pixels, scene, now, step_s)
            taken.append(footage)
        return Footage(*_joined(xp.stack, taken)), pixels
