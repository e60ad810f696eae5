"""Validates the regions of a step, from which the sparse engine computes raw addresses."""

from __future__ import annotations

import numbers
from collections.abc import Sequence

import numpy as np

from evsnn_core.engines.protocol import Region
from evsnn_core.errors import SettingsError


def normalize_regions(
    regions: Sequence[Region], shape: tuple[int, int], multiple: int
) -> list[Region]:
    """Return the regions with explicit bounds. They must be aligned, disjoint and in `shape`."""
    is_covered = np.zeros((shape[0] // multiple, shape[1] // multiple), bool)
    normalized = []
    for region in regions:
        if not isinstance(region, Sequence) or len(region) != 2:
            raise SettingsError(f"a region must be a pair of slices, not {region!r}")
        rows = _normalize_slice("rows", region[0], shape[0], multiple)
        columns = _normalize_slice("columns", region[1], shape[1], multiple)
        tiles = is_covered[
            rows.start // multiple : rows.stop // multiple,
            columns.start // multiple : columns.stop // multiple,
        ]
        if np.count_nonzero(tiles):
            raise SettingsError(f"regions must be disjoint, but {region} overlaps an earlier one")
        tiles[...] = True
        normalized.append((rows, columns))
    return normalized


def _normalize_slice(axis_name: str, span: object, length: int, multiple: int) -> slice:
    if isinstance(span, slice) and span.step in (None, 1):
        start = 0 if span.start is None else span.start
        stop = length if span.stop is None else span.stop
        is_aligned = all(
            isinstance(bound, numbers.Integral) and int(bound) % multiple == 0
            for bound in (start, stop)
        )
        if is_aligned and 0 <= start < stop <= length:
            return slice(int(start), int(stop))
    raise SettingsError(
        f"a region's {axis_name} must be a non-empty slice between multiples of {multiple} "
        f"from 0 to {length}, not {span!r}"
    )
