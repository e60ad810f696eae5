"""Endless training streams, cut at random from recorded clips."""

from __future__ import annotations

import functools
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.camera.brightness import log_brightness
from evsnn_core.errors import SettingsError
from evsnn_core.simulate.backend import Backend, log_uniform
from evsnn_core.training.chunk import WINDOW_S, Chunk
from evsnn_core.training.clips import estimate_threshold, flow_before, open_clips
from evsnn_core.training.recipe import Data


@dataclass
class _Cursor:
    """A crop of a clip, and how far it has been played."""

    clip: int = 0
    top: int = 0
    left: int = 0
    flip_y: bool = False
    flip_x: bool = False
    frame: int = 0
    """The frame that the next window leads to."""
    window: int = 0
    """How many of the windows before that frame have been played."""
    windows_left: int = 0
    """How many more windows the stream should last."""


class _Arrays(NamedTuple):
    """The parts of a chunk that the streams fill in, each [T, B, ...]."""

    voxels: Floats
    log_frames: Floats
    flow: Floats
    has_frame: Floats


class ClipStreams:
    """Each stream plays a random crop of a clip for a few seconds, and then cuts to another."""

    def __init__(
        self, data: Data, bins: int, backend: Backend, seed: list[int], *, with_flow: bool
    ) -> None:
        self._data = data
        self._bins = bins
        self._backend = backend
        self._with_flow = with_flow
        self._clips = open_clips(data.recordings, bins)
        for clip in self._clips:
            if min(clip.height, clip.width) < data.crop or clip.frame_count < 2:
                raise SettingsError(
                    f"{clip.name} has {clip.frame_count} frames of {clip.width}x{clip.height}; "
                    f"it needs two or more, no smaller than the crop of {data.crop}"
                )
        self._threshold = functools.cache(lambda clip: estimate_threshold(self._clips[clip]))
        self._rng = np.random.default_rng([*seed, 1])
        self._cursors = [_Cursor() for _ in range(data.batch)]

    def next_chunk(self) -> Chunk:
        windows = self._data.windows
        batch = self._data.batch
        crop = self._data.crop
        is_fresh = [cursor.windows_left <= 0 for cursor in self._cursors]
        for stream in np.flatnonzero(is_fresh).tolist():
            self._cursors[stream] = self._draw_cursor()
        arrays = _Arrays(
            voxels=np.zeros((windows, batch, self._bins, crop, crop), np.float32),
            log_frames=np.zeros((windows, batch, 1, crop, crop), np.float32),
            flow=np.zeros((windows, batch, 2, crop, crop), np.float32),
            has_frame=np.zeros((windows, batch), np.float32),
        )
        for stream in range(batch):
            self._play(stream, arrays)
        floats = self._backend.floats
        return Chunk(
            voxels=floats(arrays.voxels),
            log_frames=floats(arrays.log_frames),
            flow=floats(arrays.flow if self._with_flow else np.empty((0, batch))),
            has_frame=floats(arrays.has_frame) > 0,
            threshold=floats([[self._threshold(cursor.clip) for cursor in self._cursors]]),
            is_fresh=floats([is_fresh]) > 0,
        )

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state, "cursors": list(map(asdict, self._cursors))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._cursors = [_Cursor(**fields) for fields in state["cursors"]]

    def _play(self, stream: int, arrays: _Arrays) -> None:
        """Fill in one stream's windows. If its clip ends, the rest of them stay empty."""
        cursor = self._cursors[stream]
        clip = self._clips[cursor.clip]
        grids = None
        for window in range(self._data.windows):
            place = window, stream
            grids = grids or clip.windows_before(cursor.frame)
            arrays.voxels[place] = self._cropped(cursor, grids[cursor.window])
            cursor.window += 1
            cursor.windows_left -= 1
            if cursor.window < len(grids):
                continue

            # This window ends at a frame.
            arrays.has_frame[place] = True
            log_frame = log_brightness(clip.frame(cursor.frame))
            arrays.log_frames[place] = self._cropped(cursor, log_frame)
            if self._with_flow:
                flow = self._cropped(cursor, flow_before(clip, cursor.frame))
                signs = np.where([cursor.flip_x, cursor.flip_y], -1, 1)
                arrays.flow[place] = signs[:, None, None] * flow
            cursor.frame += 1
            cursor.window = 0
            grids = None
            if cursor.frame == clip.frame_count:
                cursor.windows_left = 0
                return

    def _draw_cursor(self) -> _Cursor:
        rng = self._rng
        crop = self._data.crop
        lengths = np.array([clip.frame_count for clip in self._clips])
        index = int(rng.choice(len(lengths), p=lengths / lengths.sum()))
        clip = self._clips[index]
        return _Cursor(
            index,
            top=int(rng.integers(clip.height - crop + 1)),
            left=int(rng.integers(clip.width - crop + 1)),
            flip_y=bool(rng.integers(2)),
            flip_x=bool(rng.integers(2)),
            frame=int(rng.integers(1, max(2, clip.frame_count - self._data.windows))),
            windows_left=int(log_uniform(rng, *self._data.stream_s) / WINDOW_S),
        )

    def _cropped(self, cursor: _Cursor, planes: Floats) -> Floats:
        crop = self._data.crop
        cut = planes[..., cursor.top : cursor.top + crop, cursor.left : cursor.left + crop]
        y_step = -1 if cursor.flip_y else 1
        x_step = -1 if cursor.flip_x else 1
        return cut[..., ::y_step, ::x_step]
