"""Works out which column of a table of events is which, and what its numbers mean.

Text, HDF5, NumPy and MATLAB files, and arrays passed from Python, all follow these rules.
"""

from __future__ import annotations

import bisect
import itertools
import logging
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.camera.columns import OFF_SENSOR, find_roles, to_pixels, to_signs, unit_of
from evsnn_core.camera.sensor_sizes import known_size
from evsnn_core.camera.time_units import STRETCHES, likely_unit, to_ns
from evsnn_core.errors import RecordingError
from evsnn_core.option_names import option_names

Column = NDArray[Any]
Columns = Sequence[Column]
EventArrays = tuple[Column, Column, Column, Column]

_STRETCH_ROWS = 1 << 14
_NEARLY_ALL = 0.99
_MANY_ROWS = 10_000
_log = logging.getLogger(__name__)


class Layout(NamedTuple):
    """How to turn the rows of one table into events."""

    order: Sequence[int]
    """The indices of the columns of t, x, y and polarity."""
    unit: str
    """The unit of the times: s, ms, us or ns."""
    counts_from_one: bool
    """Whether polarity is 1 for OFF and 2 for ON."""

    def convert_table(self, columns: Columns) -> EventArrays:
        """Return the arrays of an `Events`, from all columns in the table's own order."""
        return self.convert_columns(*(columns[index] for index in self.order))

    def convert_columns(self, t: Column, x: Column, y: Column, polarity: Column) -> EventArrays:
        return (
            to_ns(t, self.unit),
            to_pixels("x", x),
            to_pixels("y", y),
            to_signs(polarity, counts_from_one=self.counts_from_one),
        )


def sample_rows(read: Callable[[slice], Columns], row_count: int, *, can_seek: bool) -> Columns:
    """Sample the whole length of a table, since a camera may start with a burst or at rest."""
    sample_count = STRETCHES * _STRETCH_ROWS
    if row_count <= sample_count or not can_seek:
        return read(slice(sample_count))
    starts = (row_count // STRETCHES * index for index in range(STRETCHES))
    stretches = [read(slice(row, row + _STRETCH_ROWS)) for row in starts]
    return [np.concatenate(parts) for parts in zip(*stretches, strict=True)]


def split_matrix(matrix: NDArray[Any]) -> Columns:
    """Return the four columns of an N x 4 or 4 x N array. A 4 x 4 array has one event per row."""
    return list(matrix.T if matrix.shape[1] == 4 else matrix)


def is_event_matrix(array: NDArray[Any]) -> bool:
    return array.ndim == 2 and 4 in array.shape and array.dtype.kind in "iuf"


def infer_matrix_layout(table: Columns, columns: str | None, time_unit: str | None) -> Layout:
    """Infer the layout of an in-memory table by the rules for a `.npy` file."""
    sample = sample_rows(lambda rows: [one[rows] for one in table], len(table[0]), can_seek=True)
    try:
        return find_layout([], sample, columns, time_unit)
    except RecordingError as error:
        raise RecordingError(
            f"cannot infer the layout of the {len(table[0])} x 4 array: {error}. "
            "In Python, use Events.of(array, columns='t,x,y,p', time_unit='us') with its own values"
        ) from None


def find_layout(
    names: Sequence[str], sample: Columns, columns: str | None, time_unit: str | None
) -> Layout:
    """Use the caller's `columns` and `time_unit`, then the table's `names`, then the `sample`."""
    if columns:
        is_letters = re.fullmatch("[txyp_]+", columns)
        names = list(columns) if is_letters else re.split(r"\s*[,\s]\s*", columns)
    order = find_roles(names) if names else _order_of_values(sample)
    if order is None or (names and len(names) != len(sample)):
        raise RecordingError(
            f"it has {len(sample)} columns, which {','.join(names)[:200]!r} does not name; "
            f"pass {option_names().columns} such as t,x,y,p with _ for any other"
        )
    # Rows with NaN or a vast number are left out here, and reported when the events are read.
    is_sound = np.logical_and.reduce([abs(sample[index]) < 2.0**63 for index in order])
    if not is_sound.any():
        raise RecordingError("it has no events")
    t, x, y, polarity = (sample[index][is_sound] for index in order)
    if max(x.max(), y.max()) < 2 and (x % 1).any():
        raise RecordingError("its x and y are shares of the picture; they must be pixels")
    named_unit = unit_of(names[order[0]]) if names else None
    unit = time_unit or _unit_of_values(named_unit, t, x, y)
    counts_from_one = np.count_nonzero(polarity == 2) > np.count_nonzero(polarity < 1)
    return Layout(order, unit, bool(counts_from_one))


def first_fault(count: int, convert: Callable[[slice], object]) -> tuple[int, RecordingError]:
    """The first of `count` rows that `convert` fails on, and its error. There must be one."""
    errors: dict[int, RecordingError] = {}

    def fails(last_row: int) -> bool:
        try:
            convert(slice(last_row + 1))
        except RecordingError as error:
            errors[last_row] = error
        return last_row in errors

    row = bisect.bisect_left(range(count), True, key=fails)
    return row, errors[row]


def _extent(x: Column, y: Column) -> tuple[int, int]:
    """The width and the height that the events span, without the rare strays."""
    coordinates = np.nan_to_num(np.array([x, y], float))
    last_x, last_y = np.quantile(coordinates, 0.999, axis=1)
    return int(last_x) + 1, int(last_y) + 1


def _unit_of_values(named: str | None, t: Column, x: Column, y: Column) -> str:
    """The unit that the time column is `named` with, or else the one that its values suggest."""
    width, height = _extent(x, y)
    unit = likely_unit(t, width * height)
    if named in ("us", "ns") and unit == "ms" and (t % 1).any():
        raise RecordingError(
            f"times such as {t[-1]} {named} seem to have a thousands separator; "
            f"remove it, or pass {option_names().time_unit}"
        )
    if named:
        return named
    if len(t) > _MANY_ROWS and (t == t[0]).all():
        raise RecordingError(
            f"{len(t)} of its times are all {t[0]:g}; a spreadsheet may have rounded them. "
            f"If they are right, pass {option_names().time_unit}"
        )
    if not unit:
        raise RecordingError(
            f"times such as {t[-1]} could be in several units; pass {option_names().time_unit}"
        )
    if unit != "s":
        _log.info("took the times to be in %s; %s overrides it", unit, option_names().time_unit)
    return unit


def _rises(values: Column) -> bool:
    """Whether the values could be times, which may be a little out of order."""
    falls = np.count_nonzero(values[1:] < values[:-1])
    if falls <= 0.02 * len(values):
        return True
    rises = np.count_nonzero(values[1:] > values[:-1])
    return bool(falls < 0.2 * rises)


def _order_of_values(sample: Columns) -> list[int]:
    """Find t, x, y and polarity without names: t rises, polarity has two values, y follows x."""
    values = np.nan_to_num(np.array(sample, float))
    is_polarity = np.isin(values, (-1, 0, 1, 2)).mean(1) > _NEARLY_ALL
    is_place = (abs(values) < OFF_SENSOR).mean(1) > _NEARLY_ALL
    is_whole = (values % 1 == 0).mean(1) > _NEARLY_ALL

    def fits(t: int, x: int, y: int, p: int) -> bool:
        are_places = y == x + 1 and is_place[x] and is_place[y]
        return bool(are_places and is_polarity[p] and _rises(values[t]))

    orders = itertools.permutations(range(4)) if len(values) == 4 else ()
    fitting = [list(order) for order in orders if fits(*order)]
    with_whole_pixels = [order for order in fitting if is_whole[order[1:3]].all()]
    fitting = with_whole_pixels or fitting
    if len(fitting) != 1:
        raise RecordingError(
            "the order of its columns is not clear (times must rise, and polarity be 0/1, -1/1 "
            f"or 1/2); pass {option_names().columns} such as t,x,y,p"
        )
    _, x, y, _ = values[fitting[0]]
    width, height = _extent(x, y)
    if not known_size((width, height)) and known_size((height, width)):
        raise RecordingError(
            f"its events span {width}x{height}, so y may come before x; "
            f"pass {option_names().columns} such as t,y,x,p"
        )
    return fitting[0]
