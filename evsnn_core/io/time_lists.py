"""Reads and writes times as seconds in text, one a line, exact to the nanosecond."""

from __future__ import annotations

import re
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.errors import SettingsError
from evsnn_core.io.text_files import FAILED_CELL, as_text

_LIMIT_S = 4 * 10**9


def format_seconds(t_ns: int) -> str:
    return f"{Decimal(t_ns).scaleb(-9):.9f}"


def parse_seconds(text: str) -> int:
    with suppress(ArithmeticError):
        seconds = Decimal(text)
        if abs(seconds) < _LIMIT_S:
            return round(seconds * NS_PER_S)
    raise ValueError(f"{text[:40]!r} is not a time in seconds, such as 12.034")


def without_row_number(line: str) -> str:
    return re.sub(r"^\d+\s+(?=\d+\.\d+(\s|$|[eE]))", "", line)


def read_stamps(path: Path) -> list[int]:
    """Blank lines and lines that start with # are skipped. A frame number may come first."""
    stamps: list[int] = []
    with path.open("rb") as file:
        lines = as_text(file).read().split("\n")
    for number, line in enumerate(lines, 1):
        text = line.strip(" \t\"',;\x1a\ufeff")
        is_comment = text.startswith("#") and not re.fullmatch(FAILED_CELL, text)
        if not text or is_comment:
            continue
        try:
            stamps.append(parse_seconds(without_row_number(text)))
        except ValueError as error:
            raise SettingsError(f"{path}, line {number}: {error}; give one time a line") from None
        if len(stamps) > 1 and stamps[-1] <= stamps[-2]:
            raise SettingsError(f"{path}, line {number}: {text} is not later than the time before")
    if not stamps:
        raise SettingsError(f"{path} holds no times")
    return stamps
