"""Runs a program that was planned for a whole picture on one region of it.

Only the voxels and the state keep their place. Every other plane is made anew in each step, so the
region uses its upper left corner.
"""

from __future__ import annotations

import numpy as np

from evsnn_core.engines.protocol import Region
from evsnn_core.engines.sparse.operations.adaptive import AdaptTau
from evsnn_core.engines.sparse.plan import Plan
from evsnn_core.lines import Plane, Program
from evsnn_core.lines.crew import own_crew
from evsnn_core.network.graph import VOXELS

_START, _HEIGHT, _WIDTH = map(Plane._fields.index, ("start", "height", "width"))


def can_crop(plan: Plan) -> bool:
    """Not with an adaptive time constant, which looks at the whole picture."""
    operations = (operation for one in plan.passes for operation in one.operations)
    return not any(isinstance(operation, AdaptTau) for operation in operations)


class Cropper:
    def __init__(self, plan: Plan, program: Program) -> None:
        self._program = program
        voxels = plan.outputs[VOXELS]
        self._size = voxels.height, voxels.width
        in_place = {id(plane) for plane in (voxels, *plan.state.values())}
        planes = program.planes.values()
        self._places = np.array(list(program.planes))
        self._heights = np.array([plane.height for plane in planes])
        self._widths = np.array([plane.width for plane in planes])
        element_bytes = np.array([(id(one) in in_place) * one.start.itemsize for one in planes])
        self._line_bytes = element_bytes * [plane.pitch for plane in planes]
        self._pixel_bytes = element_bytes * [plane.pixel for plane in planes]

    def run(self, region: Region) -> None:
        rows, columns = region
        height, width = self._size
        passes = self._program.passes.copy()
        passes["lines"] = passes["lines"] * (rows.stop - rows.start) // height
        table = self._program.table.copy()
        words = table.reshape(len(table), -1)
        tops = self._heights * rows.start // height
        lefts = self._widths * columns.start // width
        words[:, self._places + _START] += tops * self._line_bytes + lefts * self._pixel_bytes
        words[:, self._places + _HEIGHT] = self._heights * (rows.stop - rows.start) // height
        words[:, self._places + _WIDTH] = self._widths * (columns.stop - columns.start) // width
        own_crew(len(table)).run(table, passes)
