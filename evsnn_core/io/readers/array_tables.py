"""Finds the arrays that make a table of events, and reads them as columns."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from evsnn_core.camera.columns import find_role, role_of
from evsnn_core.camera.table import Columns
from evsnn_core.errors import RecordingError

Arrays = Mapping[str, Any]
"""By paths such as `/events/x`. Each has a `shape` and a `dtype`, and slices read from disk."""

_MAX_EVENTS = 1 << 40
_MAX_COLUMNS = 16
_LISTED_NAMES = 12


def find_tables(arrays: Arrays) -> dict[str, list[str]]:
    """The arrays of each table, by its group. Named columns go before bare ones."""
    groups = defaultdict(list)
    for path, array in arrays.items():
        if 1 <= len(array.shape) <= 2:
            groups[posixpath.dirname(path)].append(path)
    tables = {}
    for group, paths in groups.items():
        if columns := _named_arrays(paths):
            tables[group] = columns
    whole = [path for paths in groups.values() for path in paths if _is_table(arrays[path])]
    # Poses and the like have four columns too, so a table needs some sign of holding events.
    chosen = [path for path in whole if _has_event_fields(arrays[path])]
    if not (tables or chosen):
        called_events = [path for path in whole if "event" in path.lower()]
        long = [path for path in whole if max(arrays[path].shape) > _MAX_COLUMNS]
        chosen = called_events or long
    chosen_by_group = Counter(map(posixpath.dirname, chosen))
    for path in chosen:
        group = posixpath.dirname(path)
        is_alone = chosen_by_group[group] == 1 and group not in tables
        tables[group if is_alone else path] = [path]
    if not tables:
        held = ", ".join(
            f"{path[1:]} {arrays[path].shape}" for path in list(arrays)[:_LISTED_NAMES]
        )
        raise RecordingError(
            f"it has no table of t, x, y and polarity; it holds {held or 'no arrays'}"
        )
    return tables


def _has_event_fields(array: Any) -> bool:
    roles = {role_of(name) for name in array.dtype.names or ()}
    return {"t", "x", "y"} <= roles


def _named_arrays(paths: list[str]) -> list[str]:
    """Those of the arrays whose names make them the columns of events; empty if one is missing."""
    names = list(map(posixpath.basename, paths))
    for roles in (("t", "x", "y", "p"), ("t", "xy", "p")):
        found = [paths[index] for role in roles if (index := find_role(names, role)) is not None]
        if len(found) == len(roles):
            return found
    return []


def _is_table(array: Any) -> bool:
    if array.dtype.names:
        return len(array.dtype.names) >= 4 and len(array.shape) == 1
    is_matrix = len(array.shape) == 2 and array.dtype.kind in "iuf"
    return is_matrix and (4 in array.shape or 4 < min(array.shape) <= _MAX_COLUMNS)


class _Part:
    """An array of one or more columns. MATLAB and NumPy often store a table on its side."""

    def __init__(self, path: str, array: Any, is_whole_table: bool) -> None:
        name = posixpath.basename(path)
        self._array = array
        if is_whole_table:
            self.names = list(array.dtype.names or ())
            self._width = 4 if 4 in array.shape else min(array.shape)
        else:
            self.names = ["x", "y"] if role_of(name) == "xy" else [name]
            self._width = len(self.names)
        self._is_on_side = len(array.shape) == 2 and array.shape[1] != self._width
        shape = array.shape[::-1] if self._is_on_side else array.shape
        self.length: int = shape[0]
        held_columns = shape[1] if len(shape) == 2 else 1
        if not array.dtype.names and held_columns != self._width:
            raise RecordingError(f"{name} has the shape {array.shape}, which is not a column's")

    def read(self, rows: slice) -> Columns:
        if self._is_on_side:
            return [self._array[index, rows] for index in range(self._width)]
        block = self._array[rows]
        if self._array.dtype.names:
            return [block[name] for name in self.names]
        return list(np.reshape(block, (-1, self._width)).T)


class Table:
    """The columns of one or more arrays of the same length, side by side."""

    def __init__(self, arrays: Arrays) -> None:
        self._parts = [_Part(path, array, len(arrays) == 1) for path, array in arrays.items()]
        self.names = [name for part in self._parts for name in part.names]
        lengths = sorted({part.length for part in self._parts})
        if len(lengths) > 1:
            raise RecordingError(f"its event arrays differ in length: {lengths}")
        self.length = lengths[0]
        if self.length > _MAX_EVENTS:
            raise RecordingError(f"it claims {self.length} events; the limit is 2^40")
        if not self.length:
            raise RecordingError("it has no events")

    def read(self, rows: slice) -> Columns:
        rows = slice(*rows.indices(self.length))
        return [column for part in self._parts for column in part.read(rows)]
