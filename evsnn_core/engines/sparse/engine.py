"""Steps a network on the processor, at a cost that follows its spikes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arguments import check_integer
from evsnn_core.arrays import Floats
from evsnn_core.engines.protocol import Output, Region
from evsnn_core.engines.regions import normalize_regions
from evsnn_core.engines.sparse.compiler import plan_peek, plan_step
from evsnn_core.engines.sparse.cropping import Cropper, can_crop
from evsnn_core.engines.sparse.plan import Plan
from evsnn_core.errors import SettingsError
from evsnn_core.lines import Pass, Program
from evsnn_core.network.graph import VOXELS
from evsnn_core.network.model import Model


def _check_shape(name: str, array: NDArray[Any], expected_shape: tuple[int, ...]) -> None:
    if array.shape != expected_shape:
        raise SettingsError(f"{name} must have shape {expected_shape}, not {array.shape}")


class _Run:
    """A program that takes voxels, on the whole picture or on regions."""

    def __init__(self, plan: Plan, passes: Sequence[Pass]) -> None:
        self._voxels = plan.outputs[VOXELS]
        self._shape = plan.shape(VOXELS)
        self._size_multiple = plan.graph.size_multiple
        self._program = Program(passes, plan.memory.threads)
        self._cropper = Cropper(plan, self._program) if can_crop(plan) else None

    def __call__(self, voxels: Floats, regions: Sequence[Region]) -> None:
        contiguous = np.ascontiguousarray(voxels, np.float32)
        _check_shape("voxels", contiguous, self._shape)
        if regions:
            regions = normalize_regions(regions, self._shape[:2], self._size_multiple)
        self._program.point(self._voxels.start, contiguous)
        if regions and self._cropper:
            for region in regions:
                self._cropper.run(region)
        else:
            self._program.run()


class SparseEngine:
    def __init__(self, model: Model, height: int, width: int, threads: int, *, exact: bool) -> None:
        multiple = model.graph.size_multiple
        height = check_integer("height", height, minimum=1)
        width = check_integer("width", width, minimum=1)
        if height % multiple or width % multiple:
            raise SettingsError(f"each side must be a multiple of {multiple}, not {width}x{height}")
        threads = check_integer("threads", threads, minimum=1)
        plan = plan_step(model, height, width, threads, exact=exact)
        peek_passes, untouched = plan_peek(plan)
        self._step = _Run(plan, plan.passes)
        self._peek = _Run(plan, peek_passes)
        self._state = {name: plane.view() for name, plane in plan.state.items()}
        self._changed_by_peek = [self._state[name] for name in self._state.keys() - untouched]
        self._marks: dict[str, dict[str, NDArray[Any]]] = {}
        self._image = plan.outputs[model.graph.rows[-1].name].view()[..., 0]
        self._inverse_taus = plan.inverse_taus
        by_thread = plan.counts._replace(height=threads, pitch=plan.counts.per_thread)
        self._counts = by_thread.view()[:, 0, : len(model.graph.spiking_layers)]

    def step(self, voxels: Floats, regions: Sequence[Region] = ()) -> Output:
        self._counts[...] = 0
        self._step(voxels, regions)
        return Output(self._image, self._counts.sum(0))

    def peek(self, voxels: Floats, regions: Sequence[Region] = ()) -> Output:
        before = [part.copy() for part in self._changed_by_peek]
        self._counts[...] = 0
        self._peek(voxels, regions)
        output = Output(self._image.copy(), self._counts.sum(0))
        for part, kept in zip(self._changed_by_peek, before, strict=True):
            part[...] = kept
        return output

    def inverse_taus(self) -> dict[str, float]:
        """Of each AMP layer, in the last step."""
        return {name: float(values[0]) for name, values in self._inverse_taus.items()}

    def reset(self) -> None:
        for part in self._state.values():
            part[...] = 0

    def mark(self, name: str) -> None:
        if name not in self._marks:
            self._marks[name] = {key: np.empty_like(part) for key, part in self._state.items()}
        for key, part in self._state.items():
            self._marks[name][key][...] = part

    def rewind(self, name: str) -> None:
        for key, part in self._state.items():
            part[...] = self._marks[name][key]

    def read(self, name: str) -> Floats:
        return self._get_state(name).astype(np.float32, copy=False)

    def write(self, name: str, values: Floats) -> None:
        part = self._get_state(name)
        values = np.asarray(values)
        _check_shape(name, values, part.shape)
        # The stride of an axis of length 1 is arbitrary, so such axes are left out.
        is_same_view = values.squeeze().__array_interface__ == part.squeeze().__array_interface__
        if not is_same_view:
            part[...] = values

    def _get_state(self, name: str) -> NDArray[Any]:
        if name not in self._state:
            raise SettingsError(f"the state must be one of {', '.join(self._state)}, not {name!r}")
        return self._state[name]
