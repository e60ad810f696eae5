"""A network as plain data: its rows in order, and what follows from them.

The torch network, the sparse engine, the energy count and the model file all read a `Graph`.
They import the parts of a row from here too; `rows/` defines them.
"""

from __future__ import annotations

import math
from functools import cached_property

from evsnn_core.errors import ModelError
from evsnn_core.network.rows import Row
from evsnn_core.network.rows.image_layer import (
    ACTIVITY_BLOCK,
    ACTIVITY_REACH,
    EVENT_STEP,
    IMAGE_LIMIT,
    Control,
    ImageLayer,
)
from evsnn_core.network.rows.layer import NORM_EPSILON, NORM_PARTS, Layer, Residual
from evsnn_core.network.rows.neuron import (
    AMP_HIDDEN_UNITS,
    Neuron,
    PotentialKind,
    Reset,
    SpikingKind,
)
from evsnn_core.network.rows.wiring import (
    VOXELS,
    Merge,
    Shape,
    Source,
    Upsampling,
    WeightShapes,
    Wiring,
)
from evsnn_core.schema import Schema

__all__ = [
    "ACTIVITY_BLOCK",
    "ACTIVITY_REACH",
    "AMP_HIDDEN_UNITS",
    "EVENT_STEP",
    "IMAGE_LIMIT",
    "NORM_EPSILON",
    "NORM_PARTS",
    "VOXELS",
    "Control",
    "Graph",
    "ImageLayer",
    "Layer",
    "Merge",
    "Neuron",
    "PotentialKind",
    "Reset",
    "Residual",
    "Row",
    "Shape",
    "Source",
    "SpikingKind",
    "Upsampling",
]


class Graph(Schema, frozen=True, dict=True):
    """Rows in the order they run. The last one gives the picture."""

    input_channels: int
    rows: tuple[Row, ...]

    def __post_init__(self) -> None:
        self._check_wiring()
        last = self.rows[-1] if self.rows else None
        if last is None or last.fires or self.shapes[last.name] != Shape(channels=1, scale=1):
            raise ModelError("a graph must end in one real channel at the input's size")

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """The shape of each row's output, and of `VOXELS`."""
        shapes = {VOXELS: Shape(self.input_channels, scale=1)}
        for row in self.rows:
            read_now = {source.name for source in row.inputs if not source.previous}
            if row.name in shapes or not read_now or not read_now <= shapes.keys():
                raise ModelError(f"row {row.name!r} needs a new name and inputs from earlier rows")
            shapes[row.name] = row.output_shape(shapes)
        return shapes

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """The rows of the ordinary kind."""
        return tuple(row for row in self.rows if isinstance(row, Layer))

    @cached_property
    def spiking_layers(self) -> tuple[Layer, ...]:
        return tuple(layer for layer in self.layers if layer.fires)

    @cached_property
    def remembered(self) -> tuple[str, ...]:
        """The names of the rows whose output the next step reads."""
        names = (source.name for row in self.rows for source in row.inputs if source.previous)
        return tuple(dict.fromkeys(names))

    @cached_property
    def size_multiple(self) -> int:
        """The input's height and width must be multiples of this."""
        scales = [shape.scale for shape in self.shapes.values()]
        return math.lcm(*scales, *(row.size_multiple for row in self.rows))

    @property
    def parameters(self) -> int:
        """The number of learnt values, which leaves out the statistics that norms keep."""
        shapes = self.weight_shapes().items()
        return sum(math.prod(shape) for name, shape in shapes if ".running_" not in name)

    @property
    def needs_torch(self) -> bool:
        """Whether only the dense engine can run this graph."""
        return any(row.needs_torch for row in self.rows)

    def fires(self, name: str) -> bool:
        """Whether the output with this name is spikes."""
        return any(layer.name == name for layer in self.spiking_layers)

    def fan_in(self, row: Row) -> int:
        """The number of channels that the row's convolution reads."""
        counts = [self.shapes[source.name].channels for source in row.inputs]
        return sum(counts) if row.merge == "concat" else counts[0]

    def neuron_counts(self, height: int, width: int) -> list[int]:
        """The number of neurons in each spiking layer."""
        shapes = (self.shapes[layer.name] for layer in self.spiking_layers)
        return [shape.channels * height * width // shape.scale**2 for shape in shapes]

    def state_shapes(self, height: int, width: int) -> dict[str, tuple[int, int, int]]:
        """The name and [height, width, channels] of all that one step leaves for the next."""

        def array_shape(row_name: str) -> tuple[int, int, int]:
            channels, scale = self.shapes[row_name]
            return height // scale, width // scale, channels

        potentials = {
            row.potential_name: array_shape(row.name) for row in self.rows if row.potential_name
        }
        outputs = {f"{name}.output": array_shape(name) for name in self.remembered}
        return potentials | outputs

    def weight_shapes(self) -> WeightShapes:
        """The name and shape of every array that a model of this graph holds."""
        return {
            f"{row.name}.{part}": shape
            for row in self.rows
            for part, shape in row.weight_shapes(self.fan_in(row)).items()
        }

    def _check_wiring(self) -> None:
        """The compiled engine does no bounds checks, so a model file must not pass bad shapes."""
        names = [row.name for row in self.rows]
        spiking = {row.name for row in self.rows if row.fires}
        pictures = {row.name for row in self.rows if row.keeps_picture}
        for index, row in enumerate(self.rows):
            wiring = Wiring(row.name, self.shapes, names[:index], spiking, pictures)
            wiring.require(
                row.channels > 0 and 0 < row.kernel <= 7, "needs channels and a kernel of 1 to 7"
            )
            row.check_wiring(wiring)
