"""The simulator's access to arrays, so that the same code runs on NumPy and on torch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import array_api_compat.numpy
import numpy as np
from numpy.typing import ArrayLike

from evsnn_core.arrays import Array

Function = Callable[..., Any]


class Backend:
    """NumPy, with the things that the array API leaves out. Training has one for torch."""

    xp: Any = array_api_compat.numpy
    device: Any = "cpu"

    def floats(self, values: ArrayLike) -> Array:
        """The values as float32, on this backend's device."""
        return np.asarray(values, np.float32)

    def uniform(self, shape: tuple[int, ...], seed: int) -> Array:
        """Random float32 numbers in [0, 1)."""
        return np.random.default_rng(seed).random(shape, np.float32)

    def fused(self, function: Function) -> Function:
        """The same function, perhaps compiled into a few loops."""
        return function

    def replayed(self, function: Function) -> Function:
        """The same function, perhaps recorded so that a call launches all its work at once."""
        return function


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A random number between `low` and `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
