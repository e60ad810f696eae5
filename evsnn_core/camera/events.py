"""Holds events in the one form that every reader gives and every stage takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evsnn_core.camera.columns import find_roles, to_pixels, to_signs, unit_of
from evsnn_core.camera.table import infer_matrix_layout, is_event_matrix, split_matrix
from evsnn_core.camera.time_units import MAX_TIME_NS as MAX_TIME_NS
from evsnn_core.camera.time_units import check_unit, to_ns
from evsnn_core.errors import RecordingError

MAX_SENSOR_SIDE = 4096
NS_PER_S = 10**9
NS_PER_MS = 10**6
_FIELD_NAMES = ("t_ns", "x", "y", "polarity")
_DTYPES = tuple(map(np.dtype, (np.int64, np.uint16, np.uint16, np.int8)))


def check_sensor_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SENSOR_SIDE and 0 < height <= MAX_SENSOR_SIDE):
        raise RecordingError(
            f"the sensor is said to be {width}x{height}; each side must be 1 to {MAX_SENSOR_SIDE}"
        )


@dataclass(frozen=True, eq=False)
class Events:
    """Parallel arrays, which may be empty. `Events.of` converts other types and checks them."""

    t_ns: NDArray[np.int64]
    x: NDArray[np.uint16]
    y: NDArray[np.uint16]
    polarity: NDArray[np.int8]
    """+1 for ON, and -1 for OFF."""

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        """Check the dtypes, shapes and polarities, which kernels rely on.

        The arrays are mutable, so every entry point that takes a caller's events repeats this.
        """
        for name, array, dtype in zip(_FIELD_NAMES, self.arrays, _DTYPES, strict=True):
            if not isinstance(array, np.ndarray) or array.dtype != dtype:
                found = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
                raise RecordingError(
                    f"{name} must be an array of {dtype}, not {found}; Events.of converts it"
                )
            if array.ndim != 1 or array.shape != self.t_ns.shape:
                raise RecordingError(
                    "events need 1-D arrays of one length, "
                    f"but t_ns has shape {self.t_ns.shape} and {name} has {array.shape}"
                )
        is_invalid = np.abs(self.polarity) != 1
        if np.count_nonzero(is_invalid):
            raise RecordingError(
                f"polarity must be -1 or 1, not {self.polarity[is_invalid][0]}; "
                "Events.of converts 0/1 and bool"
            )

    @classmethod
    def _create_unchecked(cls, arrays: Iterable[NDArray[Any]]) -> Events:
        events = object.__new__(cls)
        vars(events).update(zip(_FIELD_NAMES, arrays, strict=True))
        return events

    @classmethod
    def of(
        cls,
        t_ns: ArrayLike,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        polarity: ArrayLike | None = None,
        *,
        columns: str | None = None,
        time_unit: str | None = None,
    ) -> Events:
        """Convert four arrays, one structured array, or one N x 4 or 4 x N array.

        Without a `time_unit`, four arrays count whole nanoseconds and a structured array counts
        microseconds. The `columns` and `time_unit` of an N x 4 array are inferred as for a `.npy`
        file unless they are given. Polarity may be 0/1, -1/1 or bool.
        """
        check_unit(time_unit)
        if x is None and y is None and polarity is None:
            table = to_array("events", t_ns)
            if is_event_matrix(table):
                return cls._convert_matrix(table, columns, time_unit)
        if columns:
            raise RecordingError(f"columns={columns!r} applies only to a numeric N x 4 array")
        if x is None and y is None and polarity is None:
            return cls._of_rows(table, time_unit)
        t_ns, x, y, polarity = map(_to_column, _FIELD_NAMES, (t_ns, x, y, polarity))
        return cls(
            to_ns(t_ns, time_unit) if time_unit else _whole_numbers("t_ns", t_ns, np.int64),
            _whole_numbers("x", x, np.uint16),
            _whole_numbers("y", y, np.uint16),
            to_signs(polarity),
        )

    @classmethod
    def _convert_matrix(
        cls, matrix: NDArray[Any], columns: str | None, time_unit: str | None
    ) -> Events:
        if not matrix.size:
            return cls.allocate()
        table = split_matrix(matrix)
        return cls(*infer_matrix_layout(table, columns, time_unit).convert_table(table))

    @classmethod
    def _of_rows(cls, rows: NDArray[Any], time_unit: str | None) -> Events:
        names = rows.dtype.names or ()
        order = find_roles(names)
        if not order:
            found = f"fields {', '.join(names)}" if names else f"{rows.dtype} of shape {rows.shape}"
            raise RecordingError(
                "events must be four arrays, a structured array of t, x, y and p, "
                f"or a numeric N x 4 array; found {found}"
            )
        t, x, y, polarity = (
            _to_column(names[index], rows[names[index]].ravel()) for index in order
        )
        unit = time_unit or unit_of(names[order[0]])
        if not unit and t.dtype.kind == "f" and (t % 1).any():
            raise RecordingError("times with fractions need a unit: Events.of(rows, time_unit='s')")
        return cls(to_ns(t, unit or "us"), to_pixels("x", x), to_pixels("y", y), to_signs(polarity))

    @classmethod
    def allocate(cls, count: int = 0) -> Events:
        """Make room for `count` events, which are not yet filled in."""
        return cls._create_unchecked(np.empty(count, dtype) for dtype in _DTYPES)

    @classmethod
    def join(cls, parts: Sequence[Events]) -> Events:
        if len(parts) <= 1:
            return parts[0] if parts else cls.allocate()
        columns = zip(*(part.arrays for part in parts), strict=True)
        return cls._create_unchecked(map(np.concatenate, columns))

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.t_ns, self.x, self.y, self.polarity

    def inverted(self) -> Events:
        """Give the same events with ON and OFF swapped."""
        return Events(self.t_ns, self.x, self.y, -self.polarity)

    def __len__(self) -> int:
        return len(self.t_ns)

    def __getitem__(self, which: slice | NDArray[Any]) -> Events:
        if not isinstance(which, slice):
            if np.ndim(which) != 1:
                raise RecordingError(
                    f"events take a slice, a 1-D mask or 1-D indices, not {which!r}; "
                    "one event's values are in t_ns, x, y and polarity"
                )
            return Events(*(array[which] for array in self.arrays))
        # A slice of valid events is valid, and slicing is on the hot path.
        part = object.__new__(Events)
        vars(part).update(
            t_ns=self.t_ns[which], x=self.x[which], y=self.y[which], polarity=self.polarity[which]
        )
        return part


def to_array(name: str, values: Any) -> NDArray[Any]:
    """Convert a caller's array-like. Object arrays, as from pandas, get their natural dtype."""
    try:
        array = np.asarray(values)
        return np.array(array.tolist()) if array.dtype == object else array
    except ValueError as error:
        raise RecordingError(f"{name} must be a rectangular array: {error}") from None


def _to_column(name: str, values: Any) -> NDArray[Any]:
    column = to_array(name, values)
    if column.ndim != 1 or column.dtype.kind not in "biuf":
        found = "None" if values is None else f"{column.dtype} of shape {column.shape}"
        raise RecordingError(f"{name} must be a 1-D array of real numbers, not {found}")
    return column


def _whole_numbers(name: str, values: ArrayLike, dtype: type[np.integer[Any]]) -> NDArray[Any]:
    given = np.asarray(values)
    with np.errstate(invalid="ignore"):
        converted = given.astype(dtype)
    changed = given[converted != given]
    if len(changed):
        raise RecordingError(f"{name} must hold whole {dtype.__name__} values, not {changed[0]}")
    return converted
