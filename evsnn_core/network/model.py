"""A model is a network with its weights. This module saves and loads its safetensors file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from evsnn_core.arguments import check_type
from evsnn_core.arrays import Floats
from evsnn_core.atomic import staged
from evsnn_core.camera.voxel import InputSpec
from evsnn_core.errors import ModelError
from evsnn_core.network.graph import Graph
from evsnn_core.network.released import from_released, read_state_dict
from evsnn_core.schema import Schema
from evsnn_core.settings import DEFAULT_MODEL

FORMAT_VERSION = 2
"""Format 2 added `activity_upsampling`, whose default is what the models of format 1 did."""
_MAX_ROWS = 512
_MAX_SIZE_MULTIPLE = 256
_SHIPPED = Path(__file__).parent / "weights"

OutputScale = Literal["intensity", "log"]


class _Description(Schema, frozen=True):
    """All of a model but its weights, which the file holds as JSON in its metadata."""

    graph: Graph
    input: InputSpec
    output: OutputScale
    training: dict[str, Any]


class _Rows(msgspec.Struct):
    rows: list[msgspec.Raw]


class _Outline(msgspec.Struct):
    """A description with its rows left undecoded, so that they can be counted first."""

    graph: _Rows


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Everything that is needed to run a network. `training` records how it was made."""

    graph: Graph
    input: InputSpec
    weights: Mapping[str, Floats]
    output: OutputScale = "intensity"
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.graph.size_multiple > _MAX_SIZE_MULTIPLE:
            raise ModelError(
                f"its network shrinks the picture {self.graph.size_multiple} times; "
                f"the limit is {_MAX_SIZE_MULTIPLE}"
            )
        if self.graph.input_channels < 1 or self.input.bins % self.graph.input_channels:
            raise ModelError(f"{self.input.bins} bins do not divide among the network's steps")
        # Kernels take their pointer types from the arrays, and are written for float32.
        with np.errstate(over="ignore"):
            weights = {name: np.asarray(array, np.float32) for name, array in self.weights.items()}
        object.__setattr__(self, "weights", weights)
        for name, shape in self.graph.weight_shapes().items():
            array = weights.get(name)
            if array is None or array.shape != shape:
                found = "missing" if array is None else f"of shape {array.shape}"
            elif not np.isfinite(array).all():
                found = f"holding {array[~np.isfinite(array)][0]}"
            else:
                continue
            raise ModelError(
                f"weight {name!r} must be a finite array of shape {shape}, not {found}"
            )

    def __repr__(self) -> str:
        return (
            f"Model(rows={len(self.graph.rows)}, parameters={self.graph.parameters}, "
            f"bins={self.input.bins}, output={self.output!r})"
        )

    @property
    def steps_per_window(self) -> int:
        return self.input.bins // self.graph.input_channels

    @property
    def redraws(self) -> bool:
        """Whether each window draws the picture anew, rather than adding to it."""
        return not self.graph.rows[-1].keeps_picture

    @property
    def keeps_log_brightness(self) -> bool:
        """Whether events and frames can be added straight to its image neurons."""
        return not self.redraws and self.output == "log"

    def save(self, path: Path | str, *, half: bool = False, overwrite: bool = False) -> None:
        """Write the model file. `half` stores convolution weights in half precision."""
        largest_half = np.finfo(np.float16).max
        arrays = {}
        for name, array in self.weights.items():
            is_halved = half and array.ndim == 4 and abs(array).max() < largest_half
            arrays[name] = np.ascontiguousarray(array, np.float16 if is_halved else np.float32)
        description = msgspec.json.encode(
            _Description(self.graph, self.input, self.output, self.training)
        )
        metadata = {"evsnn_format": str(FORMAT_VERSION), "description": description.decode()}
        with staged(Path(path), overwrite=overwrite) as draft:
            draft.write_bytes(safetensors.numpy.save(arrays, metadata))


def shipped_models() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.safetensors"))


def _load_released(path: Path) -> Model:
    state_dict = read_state_dict(path)
    try:
        architecture, weights = from_released(state_dict)
        return Model(architecture.graph, architecture.input, weights, training={"from": path.name})
    except ModelError as error:
        raise ModelError(f"cannot use {path} as a model: {error}") from error


def _decode_description(description: str) -> _Description:
    try:
        rows = len(msgspec.json.decode(description, type=_Outline).graph.rows)
        if rows > _MAX_ROWS:
            raise ModelError(f"its network has {rows} rows; the limit is {_MAX_ROWS}")
        return msgspec.json.decode(description, type=_Description)
    except RecursionError:
        raise ModelError("its description is nested too deeply") from None


def model_file(name_or_path: Path | str) -> Path:
    """Give the file that a shipped model's name or a path stands for. It may not exist."""
    if str(name_or_path) in shipped_models():
        return _SHIPPED / f"{name_or_path}.safetensors"
    # Path.expanduser raises on a name such as "~x.pth".
    return Path(os.path.expanduser(name_or_path))  # noqa: PTH111


def load_model(name_or_path: Path | str = DEFAULT_MODEL) -> Model:
    """Load a shipped model by name, a model file, or the authors' .pth. No file is executed."""
    check_type("name_or_path", name_or_path, str, os.PathLike)
    path = model_file(name_or_path)
    if not path.is_file():
        names = ", ".join(shipped_models())
        raise ModelError(f"no model {str(name_or_path)!r}; give a model file or one of: {names}")
    if path.suffix.lower() in (".pth", ".pt"):
        return _load_released(path)
    return _load_safetensors(path)


def _load_safetensors(path: Path) -> Model:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = int(metadata["evsnn_format"])
            if version > FORMAT_VERSION:
                raise ModelError(f"it has format {version}; upgrade evsnn_ros to read it")
            described = _decode_description(metadata["description"])
            names_held = file.keys()
            weights = {name: file.get_tensor(name).astype(np.float32) for name in names_held}
        return Model(
            described.graph, described.input, weights, described.output, described.training
        )
    except KeyError:
        raise ModelError(f"{path} is a safetensors file, but not an evsnn model") from None
    except (safetensors.SafetensorError, ModelError, ValueError, TypeError) as error:
        raise ModelError(f"cannot use {path} as a model: {error}") from error
