"""Writes a model as an ONNX graph, for TensorRT and other accelerators."""

from __future__ import annotations

import logging
from pathlib import Path

import array_api_compat.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evsnn_core.camera.events import check_sensor_size
from evsnn_core.camera.voxel import VoxelGrid, standardize
from evsnn_core.engines.folding import folded
from evsnn_core.network.model import Model
from evsnn_core.nn.network import Network

_OPSET = 18


class WholeWindow(nn.Module):
    """Takes one voxel grid of the sensor's size through all of a model's steps.

    ONNX has no dictionaries, so the state is passed as further arguments, in the order of `rest`.
    """

    def __init__(self, model: Model, width: int, height: int) -> None:
        super().__init__()
        check_sensor_size(width, height)
        self._standardizes = model.input.standardize
        self.network = Network.from_model(folded(model)).requires_grad_(False)
        grid = VoxelGrid(width, height, model.input.bins, model.graph.size_multiple)
        self._sensor = grid.sensor
        lines, columns = grid.sensor
        padded_height, padded_width = grid.net.shape
        self._padding = (
            columns.start,
            padded_width - columns.stop,
            lines.start,
            padded_height - lines.stop,
        )
        self.rest = self.network.rest(1, padded_height, padded_width)

    def forward(self, voxels: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
        if self._standardizes:
            voxels = standardize(array_api_compat.torch, voxels)
        state = dict(zip(self.rest, parts, strict=True))
        for bins in F.pad(voxels, self._padding).split(self.network.graph.input_channels, 1):
            image, state, _ = self.network(bins, state)
        lines, columns = self._sensor
        return image[:, :, lines, columns], *(state[name] for name in self.rest)


def export_onnx(model: Model, width: int, height: int, path: Path) -> None:
    """The inputs are `voxels` and the state; the outputs `image` and the next state, in order."""
    window = WholeWindow(model, width, height).eval()
    voxels = torch.zeros(1, model.input.bins, height, width)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists each operator it lacks.
    torch.onnx.export(
        window,
        (voxels, *(part.contiguous() for part in window.rest.values())),
        path,
        input_names=["voxels", *window.rest],
        output_names=["image", *(f"next.{name}" for name in window.rest)],
        opset_version=_OPSET,
        external_data=False,
        verbose=False,
    )
