"""How rows are connected: what a row reads, the shape of what it gives, and the checks on both."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evsnn_core.errors import ModelError
from evsnn_core.schema import Schema

VOXELS = "voxels"
"""The name under which rows read the network's input."""

Upsampling = Literal["nearest", "bilinear"]
Merge = Literal["concat", "add", "or", "iand"]
"""Table 3. `or` and `iand` take two spiking rows; `iand` is the first and not the second."""


class Source(Schema, frozen=True):
    """One input of a row: the output of the row with this name, or `VOXELS`."""

    name: str
    previous: bool = False
    """Read the output of the previous step, and not of this one."""
    pool: int = 1
    """Average it in square blocks of this many pixels each way."""


class Shape(NamedTuple):
    """An output's channel count, and how many input pixels one of its pixels spans each way."""

    channels: int
    scale: int


Shapes = Mapping[str, Shape]
"""The shape of each row's output, and of `VOXELS`."""
WeightShapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Wiring:
    """What one row needs to know of the others, to check that it fits among them."""

    row_name: str
    shapes: Shapes
    earlier: Collection[str]
    """The rows that run before this one."""
    spiking: Collection[str]
    """The rows whose output is spikes."""
    pictures: Collection[str]
    """The rows that update a picture in place."""

    def require(self, holds: bool, problem: str) -> None:
        """Refuse the row unless the condition holds. `problem` follows its name in the message."""
        if not holds:
            raise ModelError(f"row {self.row_name!r} {problem}")
