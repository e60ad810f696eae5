"""Endless training streams, simulated on the training device."""

from __future__ import annotations

from typing import Any

import numpy as np

from evsnn_core.camera.voxel import bin_shares
from evsnn_core.simulate.backend import Backend, log_uniform
from evsnn_core.simulate.cameras import Cameras, Shot
from evsnn_core.simulate.sensor import Pixels
from evsnn_core.simulate.textures import load_textures, star_fields
from evsnn_core.training.chunk import WINDOW_S, Chunk
from evsnn_core.training.recipe import Data
from evsnn_core.training.shots import draw_shot

_TICKS_PER_WINDOW = 6
"""The simulator renders the scene this many times in each window."""
_STAR_FIELDS = 24


class SimulatedStreams:
    """Each stream plays one random shot for a few seconds and then cuts to another."""

    def __init__(
        self, data: Data, bins: int, backend: Backend, seed: list[int], *, with_flow: bool
    ) -> None:
        self._data = data
        self._backend = backend
        self._with_flow = with_flow
        textures = load_textures(data.textures, data.procedural_textures, seed[0])
        self._texture_count = len(textures)
        if data.faults.stars:
            textures = np.concatenate([textures, star_fields(_STAR_FIELDS, seed[0])])
        self._cameras = Cameras(backend, textures, data.crop, data.crop)
        self._rng = np.random.default_rng(seed)
        self._shot_seeds = [0] * data.batch
        self._shots: dict[int, Shot] = {}
        self._now_s = np.zeros(data.batch)
        self._end_s = np.zeros(data.batch)
        phases = (np.arange(_TICKS_PER_WINDOW) + 0.5) / _TICKS_PER_WINDOW
        self._bin_shares = backend.floats(bin_shares(phases, bins).T)

    def next_chunk(self) -> Chunk:
        is_fresh = self._now_s >= self._end_s
        if is_fresh.any():
            self._start_shots(is_fresh)
        floats = self._backend.floats
        windows = self._data.windows
        tick_s = WINDOW_S / _TICKS_PER_WINDOW
        # [1 + ticks, B]: now, and the end of each tick.
        times_s = self._now_s + tick_s * np.arange(windows * _TICKS_PER_WINDOW + 1)[:, None]
        self._now_s = times_s[-1]

        homographies = self._cameras.homographies(times_s)
        footage = self._cameras.run(times_s[1:], homographies[1:], tick_s, self._draw_seed())
        # Both are [T, ticks of a window, B, H, W].
        counts, brightness = (part.unflatten(0, (windows, -1)) for part in footage)
        binned = (self._bin_shares @ counts.flatten(2)).unflatten(2, counts.shape[2:])

        if self._with_flow:
            between_windows = homographies[::_TICKS_PER_WINDOW]
            flow = self._cameras.flow(between_windows[1:], between_windows[:-1])
        else:
            flow = floats(np.empty((0, self._data.batch)))
        sensors = [shot.sensor for shot in self._shots.values()]
        thresholds = [(one.on_threshold.mean() + one.off_threshold.mean()) / 2 for one in sensors]
        # While packets are being lost the picture cannot be known, so it is not scored.
        window_ends_s = times_s[_TICKS_PER_WINDOW::_TICKS_PER_WINDOW]
        has_frame = self._cameras.is_delivered(window_ends_s)
        return Chunk(
            voxels=binned.transpose(1, 2),
            log_frames=brightness[:, -1, :, None],
            flow=flow,
            has_frame=floats(has_frame) > 0,
            threshold=floats([thresholds]),
            is_fresh=floats([is_fresh]) > 0,
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "rng": self._rng.bit_generator.state,
            "shot_seeds": list(self._shot_seeds),
            "now_s": self._now_s.tolist(),
            "end_s": self._end_s.tolist(),
            "pixels": list(self._cameras.pixels or ()),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._shot_seeds = state["shot_seeds"]
        self._now_s = np.array(state["now_s"])
        self._end_s = np.array(state["end_s"])
        self._shots = {stream: self._shot(seed) for stream, seed in enumerate(self._shot_seeds)}
        self._cameras.aim(list(self._shots.values()))
        self._cameras.pixels = Pixels(*(part.to(self._backend.device) for part in state["pixels"]))

    def _draw_seed(self) -> int:
        return int(self._rng.integers(2**62))

    def _start_shots(self, is_fresh: np.ndarray) -> None:
        for stream in np.flatnonzero(is_fresh).tolist():
            self._shot_seeds[stream] = self._draw_seed()
            self._shots[stream] = self._shot(self._shot_seeds[stream])
            self._now_s[stream] = 0
            self._end_s[stream] = log_uniform(self._rng, *self._data.stream_s)
        self._cameras.aim(list(self._shots.values()))
        self._cameras.switch_on(is_fresh.tolist(), self._draw_seed())

    def _shot(self, seed: int) -> Shot:
        return draw_shot(seed, self._data, self._texture_count, _STAR_FIELDS)
