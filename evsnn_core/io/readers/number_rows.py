"""Parses lines of numbers that are apart by blanks, without losing a digit of a long time.

`np.loadtxt` does the same, but needs a string for each line and takes several times as long.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Bytes, Integers
from evsnn_core.jit import kernel

_BLANK, _LINE_END, _COMMENT, _PLUS, _MINUS, _POINT, _EXPONENT, _ZERO, _NINE = b" \n#+-.e09"
_ROOM_FOR_A_DIGIT = 2**63 // 10
"""Past this, another digit might overflow int64. Those that follow are too fine to matter."""
_EXACT_IN_FLOAT64 = 2**53
_ENDLESS = 309
"""A power of ten that is beyond float64, and stands for infinity."""
_SPELLED_OUT = {"infinity": "1e999", "inf": "1e999", "nan": "0e999"}
"""Zero times infinity is not a number."""
_TENS = np.append(np.longdouble(10) ** np.arange(_ENDLESS), np.inf)


class NumberRows(NamedTuple):
    """Each number is its `digits` times ten to its `powers`. Both are [columns, rows]."""

    digits: Integers
    powers: NDArray[np.int16]
    bad_line_count: int
    """Lines that are neither a row, nor blank, nor a comment. They are left out."""

    def column(self, index: int, float_type: type = np.float64) -> NDArray[Any]:
        """As int64 if all are written as whole numbers, and else as `float_type`."""
        digits: Integers = self.digits[index]
        powers = self.powers[index]
        if not powers.any():
            return digits
        has_many_digits = abs(digits).max() > _EXACT_IN_FLOAT64
        tens: NDArray[Any] = _TENS.astype(np.longdouble if has_many_digits else float_type)
        # Dividing by ten rounds only once, which multiplying by a tenth would not.
        values: NDArray[Any] = digits / tens.take(-powers, mode="clip")
        with np.errstate(over="ignore", invalid="ignore"):
            if powers.max() > 0:
                values *= tens.take(powers, mode="clip")
            return values.astype(float_type, copy=False)


def parse_rows(text: str, column_count: int) -> NumberRows:
    """The lines of `text`, which is in lower case, that have `column_count` numbers."""
    if "n" in text:
        for word, number in _SPELLED_OUT.items():
            # Only a whole cell counts. A pattern that starts with the word is found far sooner.
            text = re.sub(rf"{word}(?<![\w.]{word})\b", number, text)
    data = np.frombuffer(text.encode() + b"\n", np.uint8)
    # A number and the blank after it take two bytes or more. A bad line may fill one further row.
    most_rows = len(data) // (2 * column_count) + 1
    digits = np.empty((column_count, most_rows), np.int64)
    powers = np.empty((column_count, most_rows), np.int16)
    rows, bad_lines = _parse_lines(data, digits, powers)
    return NumberRows(digits[:, :rows], powers[:, :rows], bad_lines)


@kernel
def _parse_lines(data: Bytes, digits: Integers, powers: Any) -> tuple[int, int]:
    """Gives the counts of rows and of bad lines. `data` must end with a line end."""

    # These are nested so that numba inlines them. A call that takes an array is far slower.
    def byte(at: int) -> Any:
        return np.int64(data[np.uint64(at)])

    def read_sign(at: int) -> tuple[int, int]:
        """The position after the sign, if there is one, and 1 or -1."""
        is_negative = byte(at) == _MINUS
        has_sign = is_negative | (byte(at) == _PLUS)
        return at + has_sign, -1 if is_negative else 1

    def read_digits(at: int, value: int) -> tuple[int, int, int]:
        """Append digits to `value`. Gives the position after them, the value, and how many fit."""
        taken = 0
        while (byte(at) >= _ZERO) & (byte(at) <= _NINE):
            if value < _ROOM_FOR_A_DIGIT:
                value = 10 * value + (byte(at) - _ZERO)
                taken += 1
            at += 1
        return at, value, taken

    column_count = len(digits)
    rows = 0
    bad_lines = 0
    cells = 0
    is_sound = True
    at = 0
    while at < len(data):
        if byte(at) == _BLANK:
            at += 1
        elif byte(at) == _LINE_END:
            is_row = is_sound and cells == column_count
            rows += is_row
            bad_lines += cells > 0 and not is_row
            cells = 0
            is_sound = True
            at += 1
        elif byte(at) == _COMMENT or not is_sound:
            while byte(at) != _LINE_END:
                at += 1
        else:
            start, sign = read_sign(at)
            at, value, whole_digits = read_digits(start, 0)
            power = at - start - whole_digits  # It is 0 unless some digits did not fit.
            decimals = 0
            if byte(at) == _POINT:
                at, value, decimals = read_digits(at + 1, value)
                power -= decimals
            is_number = whole_digits + decimals > 0
            if byte(at) == _EXPONENT:
                at, exponent_sign = read_sign(at + 1)
                at, exponent, exponent_digits = read_digits(at, 0)
                power += exponent_sign * min(exponent, 2**32)
                is_number &= exponent_digits > 0
            ends_here = (byte(at) == _BLANK) | (byte(at) == _LINE_END) | (byte(at) == _COMMENT)
            is_sound = is_number and ends_here and cells < column_count
            if is_sound:
                digits[cells, rows] = sign * value
                powers[cells, rows] = max(-_ENDLESS, min(power, _ENDLESS))
            cells += 1
    return rows, bad_lines
