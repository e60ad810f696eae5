"""Takes the events' four columns from a CSV file that has others, which may be words or empty."""

from __future__ import annotations

import csv
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from evsnn_core.camera.columns import find_roles

_MAX_TITLE_LINES = 200
_DELIMITERS = ",;\t|"
_ROW_START = re.compile(r'[\s"]*[^#%\s",;\x1a]')
"""Matches a line that is neither empty nor a comment."""
_WORD_OR_GAP = re.compile(r"^[^#%\n]*?(?:[^\W\de]|\d[,;\t|]{2,}\d)", re.MULTILINE)
"""Outside a comment: any letter but an exponent's e, or an empty cell between two numbers."""


class ColumnPicker(NamedTuple):
    header_line: int
    delimiter: str
    cell_count: int
    wanted: Sequence[int]

    def pick(self, lines: Iterable[str]) -> Iterator[str]:
        """Each line with only its wanted cells. A row that is not whole starts with `?`."""
        wanted_of = operator.itemgetter(*self.wanted)
        delimiter = self.delimiter
        for line in lines:
            cells = _split(line, delimiter)
            if len(cells) == self.cell_count:
                yield delimiter.join(wanted_of(cells))
            elif _ROW_START.match(line):
                # With a cell too few or too many, nothing says which is which.
                yield f"? {line}"
            else:
                yield line


def _split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split(delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def find_picker(lines: Sequence[str]) -> ColumnPicker | None:
    """A picker is needed if a header names further columns, and the rows have words or gaps.

    Rows of nothing but numbers are read far more quickly as they are.
    """
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            names = [one.strip("#% '\ufeff") for one in _split(line, delimiter)]
            wanted = find_roles(names) if len(names) > 4 else None
            if wanted and _WORD_OR_GAP.search("\n".join(lines[number + 1 :])):
                return ColumnPicker(number, delimiter, len(names), sorted(wanted))
    return None
