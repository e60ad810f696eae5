"""Recognises the columns of events by the names that files give them, and converts their values.

A column's role is what it holds: t, x, y, p for polarity, or xy for both coordinates.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evsnn_core.errors import RecordingError

OFF_SENSOR = 0xFFFF
"""A coordinate beyond every sensor, so that its event is dropped and counted."""

_PREFIX = r"(?:(?:.*[_. ])?(?:events?[_. ]?|evs?_))?"
"""What may stand before a column's name, such as `events_` or `left.event_`."""
_NAMES = {
    "t": r"t|ts|times?|time[_ ]?stamps?|stamps?",
    "x": r"xs?|col|column|x_?(?:pos|addr|coord)[a-z]*",
    "y": r"ys?|row|y_?(?:pos|addr|coord)[a-z]*",
    "p": r"ps?|pols?|polarity|polarities|on|signs?",
    "xy": r"xys?",
}
_UNITS = {
    "ns": "ns|nsec|nanos",
    "us": "us|µs|μs|usec|micros",
    "ms": "ms|msec|millis",
    "s": "s|sec|secs|seconds",
}


def role_of(name: str) -> str:
    """Give the role of a name such as `events_ts`, `Time (µs)` or `x@640`, or "" if it has none."""
    for role, spellings in _NAMES.items():
        if re.match(rf"{_PREFIX}(?:{spellings})(?![a-z])", name.lower()):
            return role
    return ""


def unit_of(name: str) -> str | None:
    """Find the time unit in a name such as `t_ns` or `time [ms]`."""
    for unit, spellings in _UNITS.items():
        if re.search(rf"[\W_](?:{spellings})(?:econds?)?\b", name.lower()):
            return unit
    return None


def find_role(names: Sequence[str], role: str) -> int | None:
    """Find the index of the one name with this role. `t` and `t_us` go before `t_offset`."""
    found = [index for index, name in enumerate(names) if role_of(name) == role]
    if len(found) > 1:
        plain = rf"{_PREFIX}(?:{_NAMES[role]})"
        found = [
            index
            for index in found
            if re.fullmatch(plain, names[index].lower()) or unit_of(names[index])
        ]
    return found[0] if len(found) == 1 else None


def find_roles(names: Sequence[str]) -> list[int] | None:
    """Find the indices of t, x, y and polarity, or give None unless all four are named."""
    found = [index for role in "txyp" if (index := find_role(names, role)) is not None]
    return found if len(found) == 4 else None


def to_pixels(name: str, coordinates: ArrayLike) -> NDArray[np.uint16]:
    """Round to pixels. Rectified events have fractions, and may lie off the sensor."""
    values: NDArray[Any] = np.array(coordinates)
    if values.dtype.kind == "f":
        np.rint(values, out=values)
    if len(values) and not 0 <= float(values.min()) <= float(values.max()) <= OFF_SENSOR:
        strange = values[~np.isfinite(values)]
        if len(strange):
            raise RecordingError(f"{name} must be a number of pixels, not {strange[0]}")
        values = values.astype(float)
        values[(values < 0) | (values > OFF_SENSOR)] = OFF_SENSOR
    return values.astype(np.uint16, copy=False)


def to_signs(polarity: ArrayLike, *, counts_from_one: bool = False) -> NDArray[np.int8]:
    """Turn polarities of 0/1, -1/1 or bool into -1/+1. With `counts_from_one`, they are 1/2."""
    values = np.array(polarity)
    if values.dtype == bool:
        is_on = values
        is_known = np.True_
    elif counts_from_one:
        is_on = values == 2
        is_known = is_on | (values == 1)
    else:
        is_on = values == 1
        is_known = is_on | (values == 0) | (values == -1)
    if not is_known.all():
        wanted = "1/2 throughout" if counts_from_one else "0/1, -1/1 or bool"
        raise RecordingError(f"polarity must be {wanted}, but one is {values[~is_known][0]}")
    signs: NDArray[np.int8] = np.asarray(is_on).view(np.int8) * np.int8(2) - np.int8(1)
    return signs
