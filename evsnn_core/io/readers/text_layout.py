"""Finds a text file's rows among its titles and comments, and the names of its columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Doubles
from evsnn_core.camera.columns import role_of
from evsnn_core.camera.events import Events
from evsnn_core.camera.table import Layout, find_layout
from evsnn_core.camera.time_units import NS_PER_UNIT
from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.column_picker import ColumnPicker, find_picker
from evsnn_core.io.readers.number_rows import parse_rows
from evsnn_core.io.readers.size import Size, stated_size
from evsnn_core.io.recording import Choices
from evsnn_core.io.text_files import FAILED_CELL

_SEPARATORS = b",;|\"'\t\v\f\x1a\x1c\x1d\x1e\x1f"
"""With the mark that DOS puts at the end of a file, and ASCII's own separators."""
_TO_PLAIN = bytes.maketrans(b"%" + _SEPARATORS, b"#" + b" " * len(_SEPARATORS)).lower()
_UNICODE_SPACE = re.compile(r"[^\S\n ]|\ufeff")
_DIGITS = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(_DIGITS)
_NO_NUMBER = rf"(?:{FAILED_CELL}|###+)"
_FAILED_ROW = re.compile(rf"^ *{_NO_NUMBER}(?=(?: +(?:{_DIGITS}|{_NO_NUMBER})){{3,}} *$)", re.M)
"""The first cell of a row in which a spreadsheet's formula failed. It looks like a comment."""
_WITH_NANOSECONDS = re.compile(r"\d+\.\d{8,9}")
"""Seven decimals, or very many, are only what a float64 prints."""
_EXACT_NS_IN_FLOAT64 = 2**51


class TextLayout(NamedTuple):
    first_line: int
    """The index of the first row of events."""
    has_decimal_comma: bool
    column_count: int
    time_type: type
    """The float type that keeps every digit of the times."""
    table: Layout
    size: Size | None
    picker: ColumnPicker | None

    def plain(self, text: str) -> str:
        """Lines of this file in the form that `parse` takes. No line is added or removed."""
        if self.picker:
            text = "\n".join(self.picker.pick(text.split("\n")))
        return plain(text, has_decimal_comma=self.has_decimal_comma)

    def parse(self, plain_text: str) -> Events:
        rows = parse_rows(plain_text, self.column_count)
        if rows.bad_line_count:
            raise RecordingError(f"it is not {self.column_count} numbers")
        t, x, y, polarity = self.table.order
        times = rows.column(t, self.time_type)
        x_y_polarity = map(rows.column, (x, y, polarity))
        return Events(*self.table.convert_columns(times, *x_y_polarity))


def plain(text: str, *, has_decimal_comma: bool = False) -> str:
    """The text in lower case, with blanks between the numbers, and `#` only before comments."""
    if has_decimal_comma:
        text = text.replace(",", ".")
    if not text.isascii():
        text = _UNICODE_SPACE.sub(" ", text)
    text = text.encode().translate(_TO_PLAIN).decode()  # Bytes translate several times as quickly.
    # Looking for one character is far quicker than looking for a pattern or a word.
    if "#" in text:
        text = _FAILED_ROW.sub("?", text)
    if "e" in text:
        text = text.replace("true", "1").replace("false", "0")
    return text


def cells_of(plain_line: str) -> list[str]:
    return plain_line.partition("#")[0].split()


def _has_decimal_comma(line: str) -> bool:
    """Whether the line has commas inside its cells, which something else separates."""
    if "," not in line:
        return False
    cells = line.replace(";", " ").split()
    return len(cells) >= 4 and not any(one.endswith(",") for one in cells)


def _names(line: str) -> list[str]:
    """The cells of a header, or none if the line is not one."""
    line = line.strip("#% \ufeff\n").rstrip(",;\t")
    cells = re.split(r"[,;\t|]", line)
    if len(cells) < 4:
        cells = re.split(r"\s+(?![\[(])", line)  # A unit in brackets stays with its name.
    names = [one.strip(" \"'") for one in cells]
    return names if set("txyp") <= set(map(role_of, names)) else []


def find_text_layout(lines: Sequence[str], choices: Choices) -> TextLayout:
    """Work out the layout from the first lines of a file."""
    picker = None if choices.columns else find_picker(lines)
    if picker:
        lines = [*lines[: picker.header_line], *picker.pick(lines[picker.header_line :])]
    first_line, names, size = _read_preamble(lines)
    body = lines[first_line:]
    has_decimal_comma = any(_has_decimal_comma(one) for one in body if "#" not in one)
    text = plain("\n".join(body), has_decimal_comma=has_decimal_comma)
    column_count = len(cells_of(text.partition("\n")[0]))
    sample = _sound_rows(text, column_count) if column_count >= 4 else np.empty(0)
    if not sample.size:
        raise RecordingError(
            f"line {first_line + 1} and those after it do not have the same columns"
        )
    table = find_layout(names, list(sample), choices.columns, choices.time_unit)
    time_column = table.order[0]
    is_late = abs(sample[time_column, -1]) * NS_PER_UNIT[table.unit] > _EXACT_NS_IN_FLOAT64
    needs_more_digits = is_late and _has_nanoseconds(text, time_column, column_count)
    time_type = np.longdouble if needs_more_digits else np.float64
    return TextLayout(first_line, has_decimal_comma, column_count, time_type, table, size, picker)


def _sound_rows(plain_text: str, column_count: int) -> Doubles:
    """[columns, rows], without the bad lines, which are reported when the events are read."""
    rows = parse_rows(plain_text, column_count)
    values = np.array([rows.column(index) for index in range(column_count)], float)
    return np.asarray(values[:, np.isfinite(values).all(0)])


def _has_nanoseconds(plain_text: str, time_column: int, column_count: int) -> bool:
    rows = map(cells_of, plain_text.split("\n"))
    times = (row[time_column] for row in rows if len(row) == column_count)
    return any(map(_WITH_NANOSECONDS.fullmatch, times))


def _read_preamble(lines: Sequence[str]) -> tuple[int, list[str], Size | None]:
    """The index of the first row, and the names and the sensor size that come before it."""
    names: list[str] = []
    size = None
    bad_rows: list[int] = []
    for index, line in enumerate(lines):
        cells = cells_of(plain(line, has_decimal_comma=_has_decimal_comma(line)))
        numbers = sum(bool(_NUMBER.fullmatch(one)) for one in cells)
        is_all_numbers = 0 < numbers == len(cells)
        # Before a header, a line with fewer numbers or more words than this is a title.
        fewest_in_a_row = 2 if names else max(3, len(cells) - 1)
        if is_all_numbers and numbers >= 4:
            if bad_rows:
                break
            return index, names, size or stated_size("\n".join(lines[:index]))
        if is_all_numbers:
            is_size = numbers == 2 and not size and all(map(str.isdecimal, cells))
            if not is_size:
                raise RecordingError(
                    f"line {index + 1} has {numbers} numbers, not t, x, y and polarity"
                )
            size = int(cells[0]), int(cells[1])
        elif header := _names(line):
            names = header
            bad_rows.clear()
        elif numbers >= fewest_in_a_row or cells[:1] == ["?"]:
            bad_rows.append(index)
    if bad_rows:
        bad = bad_rows[0]
        raise RecordingError(f"line {bad + 1}, {lines[bad][:60]!r}: it is not all numbers")
    raise RecordingError("it has no lines of t, x, y and polarity")
