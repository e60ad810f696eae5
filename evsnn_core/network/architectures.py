"""Lists the rows of the three networks: the paper's EVSNN and PA-EVSNN, and `pa-evsnn-rt`.

Training builds a network from these. A saved model carries its own rows, and does not need them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from evsnn_core.camera.voxel import InputSpec
from evsnn_core.network.graph import (
    VOXELS,
    Control,
    Graph,
    ImageLayer,
    Layer,
    Merge,
    Neuron,
    PotentialKind,
    Reset,
    Residual,
    Row,
    Source,
    SpikingKind,
)
from evsnn_core.schema import Schema


@dataclass(frozen=True)
class Architecture:
    """A network without weights."""

    graph: Graph
    input: InputSpec


def _sources(*names: str) -> tuple[Source, ...]:
    return tuple(Source(name) for name in names)


def _distinct(*names: str) -> list[str]:
    return list(dict.fromkeys(names))


class PaperOptions(Schema, frozen=True):
    """The choices of Tables 2 to 4. The defaults are the networks that the authors released."""

    neuron: Literal[SpikingKind, "relu"] = "lif"
    mp_neuron: PotentialKind | msgspec.UnsetType | None = msgspec.UNSET
    """Unless set, `mp_lif` in EVSNN and `amp` in PA-EVSNN. None leaves those rows no memory."""
    skip: Merge = "concat"
    encoders: Annotated[int, Meta(ge=2, le=4)] = 3
    residual_blocks: Annotated[int, Meta(ge=0, le=2)] = 1
    channels: Annotated[int, Meta(ge=1, le=128)] = 32
    reset: Reset = "subtract"
    shared_membrane: bool = True
    """Both layers of a residual block charge one membrane."""
    conv_lstm: bool = False
    """A ConvLSTM after each encoder, as in E2VID."""

    def potential_neuron(self, default: PotentialKind) -> Neuron | None:
        kind = default if self.mp_neuron is msgspec.UNSET else self.mp_neuron
        return Neuron(kind) if kind else None


class _Backbone(NamedTuple):
    """The spiking U-Net of Fig. 3, which both of the paper's networks start with."""

    rows: list[Layer]
    encoded: list[str]
    """The row that gives the encoder's output at each scale, from the finest."""
    decoded: list[str]
    """The row that gives the decoder's output at each scale, from the finest."""


def _paper_backbone(options: PaperOptions) -> _Backbone:
    layer = partial(Layer, norm=True, neuron=Neuron(options.neuron, reset=options.reset))

    # Each encoder halves the size and doubles the channels.
    channels = options.channels
    rows = [layer("head", _sources(VOXELS), channels, kernel=5)]
    encoded = ["head"]
    for level in range(1, options.encoders + 1):
        channels *= 2
        rows.append(layer(f"down{level}", _sources(encoded[-1]), channels, kernel=5, stride=2))
        if options.conv_lstm:
            name = f"lstm{level}"
            recurrent = Source(rows[-1].name), Source(name, previous=True)
            rows.append(
                Layer(name, recurrent, channels, kernel=3, bias=True, neuron=Neuron("lstm"))
            )
        encoded.append(rows[-1].name)

    is_shared = options.shared_membrane and options.neuron != "relu"
    for block in range(options.residual_blocks):
        entry = rows[-1].name
        first = layer(f"res{2 * block + 1}", _sources(entry), channels, kernel=3)
        second = layer(
            f"res{2 * block + 2}",
            _sources(first.name),
            channels,
            kernel=3,
            residual=Residual(entry),
            shares_membrane_of=first.name if is_shared else None,
        )
        rows += [first, second]

    # Each decoder undoes an encoder, and reads that encoder's output too.
    decoded = [rows[-1].name]
    for level, skip in enumerate(reversed(encoded[1:]), 1):
        channels //= 2
        # Without a residual block, the first decoder's two inputs are one row.
        inputs = _sources(*_distinct(decoded[0], skip))
        merge = options.skip if len(inputs) > 1 else "concat"
        name = f"up{level}"
        rows.append(layer(name, inputs, channels, kernel=5, merge=merge, upsample="bilinear"))
        decoded.insert(0, name)
    return _Backbone(rows, encoded, decoded)


_PAPER_INPUT = InputSpec(bins=5, standardize=True)


def evsnn(**choices: Any) -> Architecture:
    """The U-Net with one MP neuron at each pixel. `choices` are fields of `PaperOptions`."""
    options = msgspec.convert(choices, PaperOptions)
    rows, encoded, decoded = _paper_backbone(options)
    predict = Layer(
        "predict",
        _sources(decoded[0], encoded[0]),
        channels=1,
        kernel=1,
        merge=options.skip,
        norm=True,
        neuron=options.potential_neuron("mp_lif"),
    )
    return Architecture(Graph(input_channels=1, rows=(*rows, predict)), _PAPER_INPUT)


def pa_evsnn(**choices: Any) -> Architecture:
    """The U-Net with MP neurons beside every scale. `choices` are fields of `PaperOptions`."""
    options = msgspec.convert(choices, PaperOptions)
    rows, encoded, decoded = _paper_backbone(options)
    normed = partial(Layer, channels=options.channels, norm=True)
    potential = partial(normed, kernel=1, neuron=options.potential_neuron("amp"))
    for name in _distinct(*encoded, *reversed(decoded[1:])):
        rows.append(potential(f"{name}_mp", _sources(name)))

    # From the coarsest scale up, each scale's potentials are added to the sum so far.
    sum_so_far: list[str] = []
    for level in range(1, options.encoders + 1):
        potentials = [f"{name}_mp" for name in _distinct(encoded[-level], decoded[-level])]
        inputs = _sources(*sum_so_far, *potentials)
        name = f"aggregate{level}"
        rows.append(normed(name, inputs, kernel=5, merge="add", upsample="bilinear"))
        sum_so_far = [name]

    rows.append(potential("predict", _sources(decoded[0], encoded[0]), merge=options.skip))
    terms = _sources("predict", *sum_so_far, "head_mp")
    rows.append(Layer("image", terms, channels=1, kernel=1, merge="add"))
    return Architecture(Graph(input_channels=1, rows=tuple(rows)), _PAPER_INPUT)


def pa_evsnn_rt(
    widths: tuple[int, int, int, int] = (32, 48, 64, 64),
    filters: int = 16,
    fine_kernel: int = 3,
    bins: int = 3,
    full_activity: float = 0.25,
) -> Architecture:
    """A spiking U-Net from 1/2 to 1/16 size that steers one image neuron at each pixel.

    `widths` are the channels at those four sizes, and `fine_kernel` is the last decoder's kernel.
    """
    half, quarter, eighth, sixteenth = widths
    spiking = partial(Layer, kernel=3, bias=True, neuron=Neuron("plif"))

    def events_and_picture(pool: int) -> tuple[Source, ...]:
        return Source(VOXELS, pool=pool), Source("image", previous=True, pool=pool)

    def decoder(
        name: str, skip: str, below: str, channels: int, kernel: int = 3
    ) -> tuple[Layer, Layer]:
        """The row `below` is convolved at its own size, and only then upsampled and added."""
        lift = Layer(f"{name}_lift", _sources(below), channels, kernel=3)
        residual = Residual(lift.name, "nearest")
        return lift, spiking(name, _sources(skip), channels, kernel=kernel, residual=residual)

    def coarse_controls(name: str, source: str, coarser: str | None) -> Layer:
        """The coarse scales add only to the controls that come before the detail."""
        residual = Residual(coarser, "bilinear") if coarser else None
        return Layer(name, _sources(source), int(Control.DETAIL), kernel=1, residual=residual)

    rows: tuple[Row, ...] = (
        spiking("head", events_and_picture(pool=1), half, kernel=4, stride=2),
        spiking("down1", (Source("head"), *events_and_picture(pool=2)), quarter, stride=2),
        spiking("down2", (Source("down1"), *events_and_picture(pool=4)), eighth, stride=2),
        spiking("down3", (Source("down2"), *events_and_picture(pool=8)), sixteenth, stride=2),
        spiking("memory", (Source("down3"), Source("memory", previous=True)), sixteenth),
        *decoder("up1", skip="down2", below="memory", channels=eighth),
        *decoder("up2", skip="down1", below="up1", channels=quarter),
        *decoder("up3", skip="head", below="up2", channels=half, kernel=fine_kernel),
        coarse_controls("controls16", "memory", coarser=None),
        coarse_controls("controls8", "up1", coarser="controls16"),
        coarse_controls("controls4", "up2", coarser="controls8"),
        Layer(
            "controls",
            _sources("up3"),
            channels=Control.FILTER_GAINS + filters,
            kernel=1,
            bias=True,
            residual=Residual("controls4", "bilinear"),
        ),
        ImageLayer(
            "image",
            events_and_picture(pool=1),
            controls="controls",
            channels=filters,
            kernel=3,
            full_activity=full_activity,
            activity_upsampling="bilinear",
        ),
    )
    return Architecture(Graph(input_channels=bins, rows=rows), InputSpec(bins, standardize=False))


ARCHITECTURES: dict[str, Callable[..., Architecture]] = {
    "pa-evsnn-rt": pa_evsnn_rt,
    "evsnn": evsnn,
    "pa-evsnn": pa_evsnn,
}
