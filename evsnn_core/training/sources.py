"""Mixes simulated and recorded training streams in the shares that a recipe names."""

from __future__ import annotations

from typing import Any

import torch
from msgspec.structs import replace

from evsnn_core.simulate.backend import Backend
from evsnn_core.training.chunk import Chunk, Streams
from evsnn_core.training.clip_streams import ClipStreams
from evsnn_core.training.recipe import Data
from evsnn_core.training.simulated_streams import SimulatedStreams


class MixedStreams:
    """A batch in which a fixed share of the streams is recorded and the rest simulated."""

    def __init__(
        self, data: Data, bins: int, backend: Backend, seed: list[int], *, with_flow: bool
    ) -> None:
        recorded = 0
        if data.recordings and data.recorded_share:
            recorded = max(1, round(data.batch * data.recorded_share))
        simulated = data.batch - recorded
        self._parts: list[Streams] = []
        if simulated:
            share = replace(data, batch=simulated)
            self._parts.append(SimulatedStreams(share, bins, backend, seed, with_flow=with_flow))
        if recorded:
            share = replace(data, batch=recorded)
            self._parts.append(ClipStreams(share, bins, backend, seed, with_flow=with_flow))

    def next_chunk(self) -> Chunk:
        chunks = [part.next_chunk() for part in self._parts]
        # Every field of a chunk has the streams on its second axis.
        fields = [torch.cat(parts, 1) for parts in zip(*chunks, strict=True)]
        return Chunk(*fields)

    def state_dict(self) -> dict[str, Any]:
        return {"parts": [part.state_dict() for part in self._parts]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)
