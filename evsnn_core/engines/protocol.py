"""What every engine offers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from evsnn_core.arrays import Floats, Integers

Region = tuple[slice, slice]
"""Lines and columns, from and to multiples of the network's `size_multiple`."""


class Output(NamedTuple):
    image: Floats
    """[H, W]; valid until the next step."""
    spike_counts: Integers
    """One for each spiking layer."""


class Engine(Protocol):
    def step(self, voxels: Floats, regions: Sequence[Region] = ()) -> Output:
        """Advance by one step on `voxels` [H, W, input channels].

        If `regions` are given, they do not overlap, and there are no events outside them. An
        engine may then step each as a picture of its own, and leave the other neurons as they are.
        """

    def peek(self, voxels: Floats, regions: Sequence[Region] = ()) -> Output:
        """What `step` would give, leaving the state as it is."""

    def reset(self) -> None: ...

    def mark(self, name: str) -> None:
        """Keep the state under this name. It stays in the engine's own memory."""

    def rewind(self, name: str) -> None:
        """Go back to a marked state."""

    def read(self, name: str) -> Floats:
        """[H, W, C] under a name from `Graph.state_shapes`; valid until the next step."""

    def write(self, name: str, values: Floats) -> None: ...
