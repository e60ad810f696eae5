"""Writes frames to an MP4 video, in which each is shown until the time of the next."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from evsnn_core.arrays import Bytes
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.errors import OutputError

_NOMINAL_HZ = 30
_TICKS_PER_S = 90_000
_LONGEST_STILL_NS = 120 * NS_PER_S
"""More than the gap at the lowest rate. MP4 cannot hold a frame that lasts for hours."""


class VideoWriter:
    """With `play_at_hz`, it shows so many frames a second, whatever their own times."""

    def __init__(self, container: Any, play_at_hz: float | None) -> None:
        rate_hz = Fraction(play_at_hz or _NOMINAL_HZ).limit_denominator(1001)
        tick_s = Fraction(1, _TICKS_PER_S)
        self._container = container
        self._stream = container.add_stream("h264", rate_hz, {"crf": "18", "preset": "veryfast"})
        self._stream.time_base = tick_s
        self._codec = self._stream.codec_context
        self._codec.time_base = tick_s
        self._is_steady = bool(play_at_hz)
        self._period_ns = NS_PER_S / float(rate_hz)
        self._previous_ns: int | None = None
        self._elapsed_ns = 0.0
        self._ticks = -1

    def write(self, t_ns: int, image: Bytes) -> None:
        # Players need 4:2:0 colour, which needs even sides.
        image = np.pad(image, [(0, side % 2) for side in image.shape], "edge")
        if self._previous_ns is None:
            self._codec.height, self._codec.width = image.shape
        elif image.shape != (self._codec.height, self._codec.width):
            raise OutputError("the sensor size changes, which a video cannot; write a folder")
        else:
            self._elapsed_ns += self._shown_for_ns(t_ns - self._previous_ns)
        self._previous_ns = t_ns
        due_ticks = round(self._elapsed_ns * _TICKS_PER_S / NS_PER_S)
        self._ticks = max(due_ticks, self._ticks + 1)  # No two frames may share a tick.
        frame = av.VideoFrame.from_ndarray(image, "gray")
        frame.pts = self._ticks
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        """Write the frames that the encoder still holds."""
        if self._previous_ns is None:
            raise OutputError("there were no frames to make a video of")
        self._container.mux(self._stream.encode())

    def _shown_for_ns(self, gap_ns: int) -> float:
        is_jump = not 0 <= gap_ns <= _LONGEST_STILL_NS
        return self._period_ns if self._is_steady or is_jump else gap_ns


@contextmanager
def write_video(path: Path, play_at_hz: float | None) -> Iterator[VideoWriter]:
    with av.open(str(path), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        video = VideoWriter(container, play_at_hz)
        yield video
        video.finish()
