"""Shows a frame with its events to the left and the camera's own picture to the right."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from evsnn_core.arrays import Bytes
from evsnn_core.io import Recording
from evsnn_core.pipeline.reconstructor import Frame, Reconstructor

_OFF_NONE_ON = np.array([0, 128, 255], np.uint8)


class Panels:
    def __init__(
        self, recording: Recording, reconstructor: Reconstructor, beside: Collection[str]
    ) -> None:
        self._reconstructor = reconstructor
        self._beside = beside
        self._references = recording.reference_frames() if "frames" in beside else iter(())
        self._coming = next(self._references, None)
        self._shown = self._coming

    def around(self, frame: Frame) -> Bytes:
        """Call this with each frame as it is made."""
        panels = [frame.image]
        if "events" in self._beside:
            signs = self._reconstructor.event_signs(frame)
            panels.insert(0, _OFF_NONE_ON.take(signs + 1))
        while self._coming and self._coming.t_ns <= frame.t_ns:
            self._shown = self._coming
            self._coming = next(self._references, None)
        if self._shown:
            panels.append(self._reconstructor.framing.apply_to_frame(self._shown.image))
        return np.hstack(panels) if len(panels) > 1 else frame.image
