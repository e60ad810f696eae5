"""Turns weights into int16, and lays them out as the operations read them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Floats
from evsnn_core.engines.sparse.operations.real_synapses import FIXED_POINT_ONE
from evsnn_core.errors import ModelError

_LARGEST_SUM = np.iinfo(np.int16).max


def quantize(sums: Floats) -> tuple[NDArray[np.int16], Floats]:
    """Int16 levels and a scale for each lane of [sums, synapses, lanes].

    No set of spikes can overflow a sum, because all its positive levels together fit, and so do all
    its negative ones. Rounding adds at most half a level to each.
    """
    reach = np.maximum(sums.clip(0).sum(1, float), (-sums).clip(0).sum(1, float)).max(0)
    room = _LARGEST_SUM - sums.shape[1] / 2 - 1
    if room < _LARGEST_SUM / 2:
        raise ModelError("a layer is too wide for int16 sums; use the precision float32")
    scales = np.maximum(reach / room, 1e-30).astype(np.float32)
    return np.rint(sums / scales).astype(np.int16), scales


def lookup_tables(levels: NDArray[np.int16], entries: int) -> NDArray[np.int16]:
    """[tables, entries, lanes], in which entry n sums the `levels` [tables, bits, lanes] of n."""
    has_bit = np.arange(entries)[:, None] >> np.arange(levels.shape[1]) & 1
    return np.asarray(has_bit.astype(np.int16) @ levels)


def for_real_values(weights: Floats, *, in_pairs: bool) -> tuple[NDArray[Any], Floats]:
    """What `real_synapses` takes for weights of [..., values, lanes], and a scale for each lane.

    Paired levels sum to so little that no values in fixed point can overflow an int32.
    """
    *taps, values, lanes = weights.shape
    if not in_pairs:
        return weights, np.ones(lanes, np.float32)
    magnitudes = abs(weights).reshape(1, -1, lanes)
    _, steps = quantize(magnitudes)
    levels = np.rint(weights / steps).astype(np.int16)
    by_pair = levels.reshape(*taps, values // 2, 2, lanes).swapaxes(-1, -2)
    pairs = np.ascontiguousarray(by_pair).view(np.int32)[..., 0]
    return pairs, steps / np.float32(FIXED_POINT_ONE)
