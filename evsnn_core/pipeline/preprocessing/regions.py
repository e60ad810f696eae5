"""Finds the boxes of tiles that hold all motion, so that the network can skip the rest."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evsnn_core.engines import Region
from evsnn_core.pipeline.motion.analysis import TILE, dilate_mask

_MOST_COVERED = 0.6
"""If the boxes cover more than this, the whole picture is about as quick."""


def find_active_regions(is_active: np.ndarray) -> list[Region]:
    """Give boxes around these tiles, with a margin of one. No boxes mean the whole picture."""
    if np.count_nonzero(is_active) > _MOST_COVERED * is_active.size:
        return []
    regions = list(_boxes(dilate_mask(is_active, 1), 0, 0))
    most_pixels = _MOST_COVERED * is_active.size * TILE**2
    return regions if count_pixels(regions) <= most_pixels else []


def count_pixels(regions: Sequence[Region]) -> int:
    return sum(
        (rows.stop - rows.start) * (columns.stop - columns.start) for rows, columns in regions
    )


def _boxes(tiles: np.ndarray, top: int, left: int) -> Iterator[Region]:
    """Cut the tiles along empty rows and columns until none is left, and give the pieces."""
    row_runs = _runs(tiles.any(1))
    column_runs = _runs(tiles.any(0))
    for rows, columns in itertools.product(row_runs, column_runs):
        part = tiles[rows, columns]
        if part.shape == tiles.shape:
            bottom = top + part.shape[0]
            right = left + part.shape[1]
            yield slice(top * TILE, bottom * TILE), slice(left * TILE, right * TILE)
        else:
            yield from _boxes(part, top + rows.start, left + columns.start)


def _runs(is_set: Any) -> list[slice]:
    """Give a slice for each unbroken series of true values."""
    return [slice(*run.span()) for run in re.finditer(b"\x01+", is_set.tobytes())]
