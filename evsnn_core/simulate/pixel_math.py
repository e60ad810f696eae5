"""The array API's functions for one float32 number, so that a compiled loop can be their `xp`.

Each rounds its argument to float32, as an array would, so both give the same result to the bit.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from evsnn_core.jit import helper

int32 = np.int32


@helper
def astype(value: Any, dtype: Any) -> Any:
    return dtype(value)


@helper
def abs(value: Any) -> Any:
    return np.abs(np.float32(value))


@helper
def round(value: Any) -> Any:
    return np.rint(np.float32(value))


@helper
def floor(value: Any) -> Any:
    return np.floor(np.float32(value))


@helper
def sqrt(value: Any) -> Any:
    return np.sqrt(np.float32(value))


@helper
def maximum(first: Any, second: Any) -> Any:
    return np.float32(first if first > second else second)


@helper
def clip(value: Any, low: float, high: float) -> Any:
    raised = maximum(np.float32(value), np.float32(low))
    return raised if raised < np.float32(high) else np.float32(high)
