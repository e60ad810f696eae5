"""Infers the unit of event times that a file stores without one, and converts them to ns."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evsnn_core.arrays import Integers
from evsnn_core.errors import RecordingError
from evsnn_core.option_names import option_names

MAX_TIME_NS = 2**62
NS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
BUSIEST_PIXEL_HZ = 150
"""A whole sensor seldom averages more events a second for each pixel."""
STRETCHES = 8
"""A sample of times may be made of so many equal stretches, from anywhere in a recording."""

_COARSEST_NS = 10**5
"""Floats that cannot tell times this far apart are refused."""
_FIRST_EPOCH_S = 10**9
_LAST_EPOCH_S = 4 * 10**9
"""A time that counts from 1970 lies between these two, which are in 2001 and 2096."""
_LEAST_USUAL_HZ = 10**4
_MOST_USUAL_HZ = 10**8
"""A whole camera usually gives between these two numbers of events a second."""
_SLOWEST_HZ = 10**3
_QUIET_PIXEL_HZ = 0.03
_FEWEST_PIXELS = 32 * 32
_ENOUGH_EVENTS = 100
_IF_ROUNDED = {"ns": "us", "ms": "s"}
"""Times that were rounded to milliseconds have the digits of the next finer unit."""


def likely_unit(times: NDArray[Any], pixels: int) -> str | None:
    """Infer the unit from a sample of a sensor's times, or give None if they leave doubt.

    Cameras count microseconds, so the digits suggest a unit, and so does the size of an epoch
    time. A suggestion is taken if it alone gives a rate of events that cameras have.
    """
    by_digits = _unit_of_digits(times)
    is_fractional = by_digits in ("s", "ms")
    by_size = _unit_of_epoch(float(np.median(times)), is_fractional)
    if by_size in (by_digits, "ns"):
        return by_size
    if is_fractional and len(times) < _ENOUGH_EVENTS:
        return "s"
    if by_digits == "s" and event_rate_hz(times, "s") >= _SLOWEST_HZ:
        return "s"

    pixels = max(pixels, _FEWEST_PIXELS)
    slowest_hz = min(_LEAST_USUAL_HZ, pixels)
    quickest_hz = min(_MOST_USUAL_HZ, BUSIEST_PIXEL_HZ * pixels)
    coarser = _IF_ROUNDED.get(by_digits)
    usual = [
        unit
        for unit in {by_digits, by_size, coarser}
        if unit and slowest_hz <= event_rate_hz(times, unit) <= quickest_hz
    ]
    if len(usual) != 1:
        return None

    # A very busy camera cannot be told from a quiet one whose times were rounded.
    quiet_hz = max(_SLOWEST_HZ, _QUIET_PIXEL_HZ * pixels)
    if coarser and usual == [by_digits] and event_rate_hz(times, coarser) >= quiet_hz:
        return None
    # Nor can the reverse: under a flickering lamp, a small sensor fires far more than is usual.
    if usual == [coarser] and event_rate_hz(times, by_digits) <= _MOST_USUAL_HZ / 2:
        return None
    return usual[0]


def event_rate_hz(times: NDArray[Any], unit: str) -> float:
    """Give the median rate of a few stretches, so that a jump or a silence does not count."""
    count = min(max(len(times) // 32, 1), STRETCHES)
    stretches = np.array_split(times, count)
    mean_gaps = [abs(float(one[-1]) - float(one[0])) / len(one) for one in stretches]
    gap_s = float(np.median(mean_gaps)) * NS_PER_UNIT[unit] / 1e9
    return 1 / gap_s if gap_s else np.inf


def _unit_of_epoch(typical: float, is_fractional: bool) -> str | None:
    """Find the unit in which this time would be a date of our age, if there is one."""
    for unit, ns in NS_PER_UNIT.items():
        is_date = _FIRST_EPOCH_S <= typical * ns / 1e9 < _LAST_EPOCH_S
        # Whole numbers of this size are a camera's microseconds, not seconds.
        if is_date and (unit != "s" or is_fractional):
            return unit
    return None


def _unit_of_digits(times: NDArray[Any]) -> str:
    """Find the unit in which the smallest step would be a microsecond."""
    if times.dtype == np.float32 and np.median(times) >= 2**24:
        return "s"  # Such floats cannot show a fraction, so it may have been lost.
    values = times.astype(float)
    rounding = 2 * np.spacing(abs(times)) if times.dtype.kind == "f" else 0
    for unit, step in (("s", 0.001), ("ms", 1)):
        remainders = abs(values - np.rint(values / step) * step)
        if (remainders > rounding + 1e-9 * step).any():
            return unit
    steps = np.diff(np.rint(values))
    steps = steps[steps != 0]
    steps_by_thousands = len(steps) and np.mean(steps % 1000 == 0) > 0.9
    return "ns" if steps_by_thousands else "us"


def check_unit(unit: str | None) -> None:
    if unit and unit not in NS_PER_UNIT:
        raise RecordingError(f"the time unit must be one of {', '.join(NS_PER_UNIT)}, not {unit!r}")


def to_ns(times: ArrayLike, unit: str) -> Integers:
    """Convert to whole ns. Floats that are coarser, as epoch seconds are, are rounded to us."""
    values: NDArray[Any] = np.array(times)
    scale = NS_PER_UNIT[unit]
    if not values.size:
        return np.zeros(values.shape, np.int64)
    largest = max(abs(float(values.min())), abs(float(values.max())))
    if not largest * scale < MAX_TIME_NS:
        raise RecordingError(
            f"{largest:g} cannot be a time in {unit}; pass {option_names().time_unit}"
        )
    if values.dtype.kind != "f":
        return values.astype(np.int64, copy=False) * scale
    step_ns = float(np.spacing(values.dtype.type(largest))) * scale
    if step_ns > _COARSEST_NS:
        raise RecordingError(
            f"its {values.dtype} times have steps of {step_ns / 1e9:g} s; use float64"
        )
    values = values.astype(np.promote_types(values.dtype, np.float64), copy=False)
    tick_ns = 1 if step_ns < 1 else min(scale, 1000)
    # Only the fraction is scaled as a float, so no digit of a large time is lost.
    whole = np.floor(values)
    ticks = np.rint((values - whole) * (scale // tick_ns)).astype(np.int64)
    return np.asarray(whole.astype(np.int64) * scale + ticks * tick_ns)
