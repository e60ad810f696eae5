"""The chunk: the windows and references that one training step learns from."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from torch import Tensor

from evsnn_core.pipeline.schedule import TRAINED_RATE_HZ

WINDOW_S = 1 / TRAINED_RATE_HZ


class Chunk(NamedTuple):
    """The next T windows of B streams. A stream goes on from chunk to chunk for some seconds."""

    voxels: Tensor
    """[T, B, bins, H, W]"""
    log_frames: Tensor
    """[T, B, 1, H, W]: log brightness at the end of each window."""
    flow: Tensor
    """[T, B, 2, H, W]: offset to the same surface in the previous frame; empty if not asked for."""
    has_frame: Tensor
    """[T, B]: false where a recording has no frame for the window's end."""
    threshold: Tensor
    """[1, B]: log brightness for each event."""
    is_fresh: Tensor
    """[1, B]: a new stream starts here, so the network starts from rest."""


class Streams(Protocol):
    """An endless source of chunks, whose place a checkpoint can save and restore."""

    def next_chunk(self) -> Chunk: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
