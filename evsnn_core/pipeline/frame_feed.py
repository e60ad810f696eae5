"""Brings a recording's own frames to the reconstructor, for fusing."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator

from evsnn_core.arrays import Bytes
from evsnn_core.errors import RecordingError

_log = logging.getLogger(__name__)


class FrameFeed:
    """Reads frames from a recording no sooner than they are needed, so that memory stays flat."""

    def __init__(self, frames: Iterable[tuple[int, Bytes]] = ()) -> None:
        self._frames = iter(frames)
        self._coming = self._next()

    def up_to(self, stamp_ns: int) -> Iterator[tuple[int, Bytes]]:
        """Give the stamp and image of each unread frame from before this stamp."""
        while self._coming and self._coming[0] < stamp_ns:
            yield self._coming
            self._coming = self._next()

    def _next(self) -> tuple[int, Bytes] | None:
        try:
            return next(self._frames, None)
        except RecordingError as error:
            _log.warning("going on without the camera's own frames: %s", error)
            return None
