"""Local means of a plane."""

from __future__ import annotations

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.jit import helper, kernel


@helper
def blur_line(plane: Floats, y: int, reach: int, scratch: Floats, out: Floats) -> None:
    """One line of `box_blur`. `scratch` is longer than a line by twice the reach."""
    height, width = plane.shape
    inner = scratch[reach : reach + width]
    share = np.float32(1 / (2 * reach + 1) ** 2)
    inner[:] = 0
    for row in range(y - reach, y + reach + 1):
        line = plane[min(max(row, 0), height - 1)]
        for x in range(width):
            inner[x] += line[x] * share
    scratch[:reach] = inner[0]
    scratch[reach + width :] = inner[-1]
    out[:] = 0
    for shift in range(2 * reach + 1):
        shifted = scratch[shift : shift + width]
        for x in range(width):
            out[x] += shifted[x]


@kernel
def box_blur(plane: Floats, reach: int) -> Floats:
    """The mean over `reach` pixels to each side. Beyond the border, its pixels are repeated."""
    height, width = plane.shape
    blurred = np.empty((height, width), np.float32)
    scratch = np.empty(width + 2 * reach, np.float32)
    for y in range(height):
        blur_line(plane, y, reach, scratch, blurred[y])
    return blurred
