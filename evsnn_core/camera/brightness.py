"""Turns gray levels into the log brightness that an event camera's pixel senses."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from evsnn_core.arrays import Floats

DARK_LEVEL = 0.04
"""Added to brightness (0 to 1) before the logarithm, as a photodiode's dark current is."""


def log_brightness(gray_levels: ArrayLike) -> Floats:
    return np.log(np.asarray(gray_levels, np.float32) / 255 + DARK_LEVEL, dtype=np.float32)
