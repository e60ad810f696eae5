"""The ordinary kind of row: a convolution, with optional steps before and after it."""

from __future__ import annotations

from typing import ClassVar

from evsnn_core.network.rows.neuron import Neuron, NeuronKind
from evsnn_core.network.rows.wiring import (
    VOXELS,
    Merge,
    Shape,
    Shapes,
    Source,
    Upsampling,
    WeightShapes,
    Wiring,
)
from evsnn_core.schema import Schema

NORM_EPSILON = 1e-5
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
"""The arrays of a batch norm, under torch's names."""

_POOL_SIZES = (1, 2, 4, 8, 16, 32)
_OPERATIONS_PER_NEURON = 2
_OPERATIONS_PER_UPSAMPLED_VALUE = {None: 0, "nearest": 0, "bilinear": 4}


class Residual(Schema, frozen=True):
    """A row's output, at twice its size if `upsample` is set, added to the first channels."""

    name: str
    upsample: Upsampling | None = None


class Layer(Schema, frozen=True, tag="layer"):
    """Merge inputs -> [upsample] -> convolve -> [norm] -> [+ residual] -> [neuron]."""

    name: str
    inputs: tuple[Source, ...]
    channels: int
    kernel: int
    stride: int = 1
    merge: Merge = "concat"
    upsample: Upsampling | None = None
    bias: bool = False
    norm: bool = False
    residual: Residual | None = None
    neuron: Neuron | None = None
    shares_membrane_of: str | None = None
    """An earlier spiking row, whose potentials this one charges in place of its own."""

    keeps_picture: ClassVar[bool] = False
    size_multiple: ClassVar[int] = 1

    @property
    def kind(self) -> NeuronKind | None:
        return self.neuron.kind if self.neuron else None

    @property
    def fires(self) -> bool:
        return self.neuron is not None and self.neuron.fires

    @property
    def needs_torch(self) -> bool:
        return self.neuron is not None and self.neuron.needs_torch

    @property
    def currents(self) -> int:
        return self.channels * (self.neuron.currents_per_channel if self.neuron else 1)

    @property
    def membrane(self) -> str:
        """The name of the row that owns this one's potentials."""
        return self.shares_membrane_of or self.name

    @property
    def potential_name(self) -> str | None:
        if self.neuron is None or not self.neuron.has_potential:
            return None
        return f"{self.membrane}.potential"

    def output_shape(self, shapes: Shapes) -> Shape:
        source = next(source for source in self.inputs if not source.previous)
        scale = shapes[source.name].scale * source.pool * self.stride
        return Shape(self.channels, scale // 2 if self.upsample else scale)

    def weight_shapes(self, fan_in: int) -> WeightShapes:
        shapes: WeightShapes = {"weight": (self.currents, fan_in, self.kernel, self.kernel)}
        if self.bias:
            shapes["bias"] = (self.currents,)
        if self.norm:
            shapes |= {f"norm.{part}": (self.currents,) for part in NORM_PARTS}
        if self.neuron:
            shapes |= self.neuron.weight_shapes(self.channels, fan_in)
        return shapes

    def other_operations(self, shapes: Shapes, fan_in: int) -> int:
        """Count the operations at one output pixel, apart from the convolution's."""
        count = fan_in * _OPERATIONS_PER_UPSAMPLED_VALUE[self.upsample]
        if self.neuron:
            count += self.channels * _OPERATIONS_PER_NEURON
        if self.residual:
            per_value = 1 + _OPERATIONS_PER_UPSAMPLED_VALUE[self.residual.upsample]
            count += shapes[self.residual.name].channels * per_value
        return count

    def check_wiring(self, wiring: Wiring) -> None:
        require = wiring.require
        scale = wiring.shapes[self.name].scale
        require(scale > 0 and self.stride in (1, 2), "needs a stride of 1 or 2")
        require(self.stride == 2 or self.kernel % 2 == 1, "needs an odd kernel at stride 1")
        require(not self.upsample or self.stride == 1, "cannot both upsample and stride")
        for source in self.inputs:
            self._check_source(source, wiring)
        if self.merge in ("or", "iand"):
            are_spikes = [source.name in wiring.spiking for source in self.inputs]
            require(
                are_spikes == [True, True], f"needs two spiking inputs to merge by {self.merge}"
            )
        if self.residual:
            self._check_residual(self.residual, wiring)
        if self.neuron:
            self._check_neuron(self.neuron, wiring)
        if self.shares_membrane_of:
            self._check_shared_membrane(wiring)

    def _check_source(self, source: Source, wiring: Wiring) -> None:
        require = wiring.require
        shapes = wiring.shapes
        require(source.name in shapes, f"reads {source.name!r}, which does not exist")
        require(source.name != VOXELS or not source.previous, "reads the previous input")

        read = shapes[source.name]
        strided_scale = read.scale * source.pool * self.stride
        size_fits = strided_scale == shapes[self.name].scale * (2 if self.upsample else 1)
        first_channels = shapes[self.inputs[0].name].channels
        channels_fit = self.merge == "concat" or read.channels == first_channels
        require(
            source.pool in _POOL_SIZES and size_fits and channels_fit,
            f"reads {source.name!r}, whose shape does not fit",
        )
        require(source.pool == 1 or source.name not in wiring.spiking, "pools spikes")

        is_overwritten = source.name in wiring.pictures and source.name in wiring.earlier
        require(
            not (source.previous and is_overwritten),
            "reads an image's previous output after it has been updated",
        )

    def _check_residual(self, residual: Residual, wiring: Wiring) -> None:
        wiring.require(
            residual.name in wiring.earlier, "adds a residual that has not been computed"
        )
        own = wiring.shapes[self.name]
        added = wiring.shapes[residual.name]
        size_fits = added.scale == own.scale * (2 if residual.upsample else 1)
        wiring.require(
            size_fits and added.channels <= own.channels,
            "adds a residual whose shape does not fit",
        )

    def _check_neuron(self, neuron: Neuron, wiring: Wiring) -> None:
        wiring.require(neuron.tau > 1 and neuron.threshold > 0, "needs tau > 1, threshold > 0")
        is_resized = self.stride > 1 or self.upsample is not None
        wiring.require(not (neuron.adapts_tau and is_resized), "cannot resize into AMP neurons")

    def _check_shared_membrane(self, wiring: Wiring) -> None:
        owner = self.membrane
        can_be_shared = owner in wiring.earlier and owner in wiring.spiking
        wiring.require(
            self.fires and can_be_shared and wiring.shapes[owner] == wiring.shapes[self.name],
            "can only share the membrane of an earlier spiking row of its own shape",
        )
