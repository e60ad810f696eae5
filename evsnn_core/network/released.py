"""Reads the weights that the paper's authors released (LinZhu111/EVSNN), under our names."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.errors import ModelError
from evsnn_core.network.architectures import Architecture, evsnn, pa_evsnn
from evsnn_core.network.legacy_checkpoint import read_legacy_state_dict

_ZIP_SIGNATURE = b"PK\x03\x04"
_CONVOLUTIONS_AND_NORMS = {
    "head": ("static_conv.0", "static_conv.1"),
    "res1": ("residualBlock.0.conv1", "residualBlock.0.bn1"),
    "res2": ("residualBlock.0.conv2", "residualBlock.0.bn2"),
    "image": ("final.0", ""),
}
"""The authors' names for the convolution and the norm of each of these rows."""
_MODULES = {
    **{f"down{level}": f"down{level}.conv" for level in (1, 2, 3)},
    **{f"up{level}": f"up{level}" for level in (1, 2, 3)},
    **{f"aggregate{level}": f"aggregation{level}" for level in (1, 2, 3)},
    **{f"down{level}_mp": f"skip{level}.conv" for level in (1, 2, 3)},
    "head_mp": "skip0.conv",
    "res2_mp": "up1mp.conv",
    "up1_mp": "up2mp.conv",
    "up2_mp": "up3mp.conv",
    "predict": "temporalflat",
}
"""The authors' module for each other row. All of those name their parts alike."""


def released_key(name: str) -> str:
    """Give the authors' key for one of our weights, such as `head.weight` or `head.norm.bias`."""
    owner, _, array = name.rpartition(".")
    row, _, part = owner.partition(".")
    module = _MODULES.get(row)
    usual_names = (f"{module}.conv2d", f"{module}.norm_layer")
    convolution, norm = _CONVOLUTIONS_AND_NORMS.get(row, usual_names)
    released_parts = {
        "": convolution,
        "norm": norm,
        "tau_hidden": f"{module}.get_theta.fc3",
        "tau_output": f"{module}.get_theta.fc2",
    }
    return f"{released_parts[part]}.{array}"


def read_state_dict(path: Path) -> dict[str, Any]:
    """Read the tensors of a torch file. Nothing in it is executed."""
    try:
        import torch
    except ModuleNotFoundError as error:
        raise ModelError(
            f"{path} is a torch file, which needs the `train` extra; where that is installed, "
            "`evsnn convert` writes a file that does not"
        ) from error
    try:
        data = path.read_bytes()
        if data.startswith(_ZIP_SIGNATURE):
            contents = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
            tensors = contents.get("state_dict", contents)
        else:
            arrays = read_legacy_state_dict(data)
            tensors = {key: torch.from_numpy(array) for key, array in arrays.items()}
        # DataParallel puts "module." before every key.
        return {
            key.removeprefix("module."): value.detach().float() for key, value in tensors.items()
        }
    except Exception as error:  # A damaged pickle can fail in any way.
        raise ModelError(f"{path} is not a whole torch file of plain tensors") from error


def from_released(state_dict: Mapping[str, Any]) -> tuple[Architecture, dict[str, Floats]]:
    """Tell whether a released state dict holds EVSNN or PA-EVSNN, and give its weights."""
    architecture = pa_evsnn() if "final.0.weight" in state_dict else evsnn()
    try:
        weights = {
            name: np.asarray(state_dict[released_key(name)], np.float32)
            for name in architecture.graph.weight_shapes()
        }
    except KeyError as error:
        raise ModelError(
            f"not a released EVSNN or PA-EVSNN state dict: {error} is missing"
        ) from None
    return architecture, weights
