"""Validates the arguments of public calls before they reach a kernel."""

from __future__ import annotations

import math
import numbers
import reprlib

from evsnn_core.errors import SettingsError


def describe_value(value: object) -> str:
    """Return the type and an abbreviated repr, for an error message."""
    return f"{type(value).__name__} {reprlib.repr(value)}"


def check_type(name: str, value: object, *expected_types: type) -> None:
    if not isinstance(value, expected_types):
        expected = " or ".join(expected_type.__name__ for expected_type in expected_types)
        raise SettingsError(f"{name} must be of type {expected}, not {describe_value(value)}")


def check_integer(name: str, value: object, minimum: float = -math.inf) -> int:
    """Return `value` as a Python int, whose arithmetic cannot overflow as NumPy's does."""
    if not isinstance(value, numbers.Integral):
        raise SettingsError(f"{name} must be an integer, not {describe_value(value)}")
    if int(value) < minimum:
        raise SettingsError(f"{name} must be at least {minimum}, not {value}")
    return int(value)


def check_time_ns(name: str, value: object, limit_ns: float = math.inf) -> int:
    """Return a time whose magnitude is below `limit_ns` as a Python int. Floats are truncated."""
    if not isinstance(value, numbers.Real) or not abs(float(value)) < limit_ns:
        bound = f" within +-{limit_ns}" if math.isfinite(limit_ns) else ""
        raise SettingsError(
            f"{name} must be a finite number of nanoseconds{bound}, not {describe_value(value)}"
        )
    return int(value)  # type: ignore[call-overload, no-any-return]
