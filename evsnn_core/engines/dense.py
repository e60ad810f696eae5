"""The dense engine, which runs the torch network. On a GPU it is compiled and replayed."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from evsnn_core.arrays import Floats
from evsnn_core.engines.folding import folded
from evsnn_core.engines.protocol import Output, Region
from evsnn_core.network.model import Model
from evsnn_core.nn.cuda_graph import replayed
from evsnn_core.nn.device import find_device
from evsnn_core.nn.network import Network
from evsnn_core.nn.row import State


class DenseEngine:
    """An `Engine` that always steps the whole picture, whatever regions it is given."""

    def __init__(self, model: Model, height: int, width: int, device: str, *, exact: bool) -> None:
        self._device = find_device(device)
        self._network = Network.from_model(folded(model)).eval().requires_grad_(False)
        self._network.to(self._device)
        is_gpu = self._device.type == "cuda"
        self._half = is_gpu and not exact
        if self._half:
            for row in self._network.rows.values():
                row.narrow_synapses(torch.float16)
        self._state = self._network.rest(1, height, width)
        self._marks: dict[str, State] = {}
        self._forward = torch.compile(self._network.forward, dynamic=False, disable=not is_gpu)
        self._replay = replayed(self._advance, self._device)

    @torch.no_grad()
    def step(self, voxels: Floats, regions: Sequence[Region] = ()) -> Output:
        batch = torch.from_numpy(voxels)[None].to(self._device)
        image, counts = self._replay(batch.permute(0, 3, 1, 2))
        return Output(image.cpu().numpy(), counts.cpu().numpy())

    def peek(self, voxels: Floats, regions: Sequence[Region] = ()) -> Output:
        self.mark("peek")
        image, counts = self.step(voxels)
        output = Output(image.copy(), counts)
        self.rewind("peek")
        return output

    def reset(self) -> None:
        for part in self._state.values():
            part.zero_()

    def mark(self, name: str) -> None:
        self._marks[name] = {key: part.clone() for key, part in self._state.items()}

    def rewind(self, name: str) -> None:
        for key, part in self._state.items():
            part.copy_(self._marks[name][key])

    def read(self, name: str) -> Floats:
        return self._state[name][0].permute(1, 2, 0).cpu().numpy()

    def write(self, name: str, values: Floats) -> None:
        self._state[name][0].copy_(torch.tensor(values).permute(2, 0, 1))

    def _advance(self, voxels: Tensor) -> tuple[Tensor, Tensor]:
        """Step, and update the state in place, since a CUDA graph reads fixed addresses."""
        with torch.autocast(self._device.type, torch.float16, enabled=self._half):
            image, state, counts = self._forward(voxels, self._state)
        for name, part in state.items():
            self._state[name].copy_(part)
        return image[0, 0], counts[0].long()
