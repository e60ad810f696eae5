"""The row of image neurons: an MP neuron at every pixel, whose potential V is the picture.

With E the pixel's summed voxels, F = relu(convolve(inputs)) and c the controls:

    change = c.level + c.detail + sum(c.filter_gains * F) - gate(c.forget) * V
    V += max(c.event_gain, 0) * E + min(activity / full_activity, 1) * gate(c.rate) * change

Here gate(x) = clip(x, 0, 1)^2, and activity is the mean of |E| over the blocks around the pixel.
The picture thus changes with motion rather than time, and not at all without events.
"""

from __future__ import annotations

from enum import IntEnum
from typing import ClassVar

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

ACTIVITY_BLOCK = 8
"""Activity is measured in square blocks of this many pixels each way."""
ACTIVITY_REACH = 2
"""A pixel's activity is the mean over this many blocks to each side of its own."""
EVENT_STEP = 0.25
"""How far one event moves a log-brightness output, whatever the camera's threshold."""
IMAGE_LIMIT = 16.0
"""An image neuron is clamped to plus or minus this, so that no input can make it diverge."""

_OPERATIONS_PER_UPDATE = 10


class Control(IntEnum):
    """The channels of the half-size row that steers an `ImageLayer`."""

    EVENT_GAIN = 0
    RATE = 1
    FORGET = 2
    LEVEL = 3
    DETAIL = 4
    """The first of four channels, one for each pixel of the 2x2 block."""
    FILTER_GAINS = 8
    """The first of the remaining channels, one for each filter."""


class ImageLayer(Schema, frozen=True, tag="image"):
    """The image neurons, whose time constants are set by the spiking rows before them."""

    name: str
    inputs: tuple[Source, ...]
    """The voxels, then this row's own previous output."""
    controls: str
    """The row whose channels are the `Control`s."""
    channels: int
    """The number of filters F. The output has one channel."""
    kernel: int
    full_activity: float
    activity_upsampling: Upsampling = "nearest"
    """How activity is spread from blocks to pixels. Nearest shows the blocks in plain areas."""

    kind: ClassVar[str] = "image"
    merge: ClassVar[Merge] = "concat"
    fires: ClassVar[bool] = False
    keeps_picture: ClassVar[bool] = True
    needs_torch: ClassVar[bool] = False
    size_multiple: ClassVar[int] = ACTIVITY_BLOCK
    potential_name: ClassVar[None] = None
    """The potential is the output, which is remembered as any row's previous output is."""

    @property
    def currents(self) -> int:
        return self.channels

    def output_shape(self, shapes: Shapes) -> Shape:
        return Shape(channels=1, scale=1)

    def weight_shapes(self, fan_in: int) -> WeightShapes:
        return {"weight": (self.channels, fan_in, self.kernel, self.kernel)}

    def other_operations(self, shapes: Shapes, fan_in: int) -> int:
        """Count the operations at one pixel, apart from the convolution's."""
        return self.channels + shapes[VOXELS].channels + _OPERATIONS_PER_UPDATE

    def check_wiring(self, wiring: Wiring) -> None:
        wanted = Shape(Control.FILTER_GAINS + self.channels, scale=2)
        has_real_controls = self.controls in wiring.earlier and self.controls not in wiring.spiking
        wiring.require(
            has_real_controls and wiring.shapes[self.controls] == wanted,
            f"needs real-valued controls of {wanted.channels} channels at half size",
        )
        wiring.require(self.kernel % 2 == 1, "needs an odd kernel")
        wiring.require(self.full_activity > 1e-6, "needs a full_activity above zero")
        wiring.require(
            self.inputs == (Source(VOXELS), Source(self.name, previous=True)),
            "must read the voxels and its own previous output",
        )
