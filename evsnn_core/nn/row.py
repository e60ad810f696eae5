"""What every kind of row has in torch: a convolution, and the methods that the network calls."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evsnn_core.network.graph import NORM_EPSILON, Row

State = dict[str, Tensor]
"""Arrays [B, C, H, W] under the names that `Graph.state_shapes` gives."""
Outputs = Mapping[str, Tensor]
"""The voxels, and the output [B, C, H, W] of each row that has run so far in this step."""


class RowModule(nn.Module, ABC):
    """One row, with its parameters under the names that `Graph.weight_shapes` gives."""

    def __init__(
        self, row: Row, fan_in: int, *, stride: int = 1, bias: bool = False, norm: bool = False
    ) -> None:
        super().__init__()
        self.kernel = row.kernel
        self.stride = stride
        # A matrix rather than [out, in, k, k], because Muon takes only matrices.
        self.weight = nn.Parameter(torch.empty(row.currents, fan_in * row.kernel**2))
        nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        self.bias = nn.Parameter(torch.zeros(row.currents)) if bias else None
        self.norm = nn.BatchNorm2d(row.currents, NORM_EPSILON) if norm else None

    @abstractmethod
    def forward(self, inputs: list[Tensor], outputs: Outputs, state: State) -> Tensor:
        """Return the row's output for its `inputs`, and put any new potential into `state`."""

    @abstractmethod
    def initialize(self, rows: Mapping[str, RowModule], *, is_hidden: bool) -> None:
        """Set the weights from which training starts. `rows` are all those of the network."""

    def convolve(self, planes: Tensor) -> Tensor:
        """Apply the convolution, and the norm if there is one."""
        weight = self.weight.view(len(self.weight), -1, self.kernel, self.kernel)
        planes = planes.contiguous(memory_format=torch.channels_last)
        padding = (self.kernel - 1) // 2
        current = F.conv2d(planes, weight, self.bias, self.stride, padding)
        return current if self.norm is None else self.norm(current)

    def narrow_synapses(self, dtype: torch.dtype) -> None:
        """Cast once what autocast would cast at every step. Time constants keep their precision."""
        for name, parameter in self.named_parameters():
            if name.endswith(("weight", "bias")):
                parameter.data = parameter.data.to(dtype)
