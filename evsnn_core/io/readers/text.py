"""Reads events from text or CSV, which may be zipped or gzipped.

The folders of the Event Camera Dataset (ECD) and of UZH-FPV are read here too. Beside `events.txt`
they list frames, IMU samples and a calibration.
"""

from __future__ import annotations

import gzip
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from evsnn_core.camera.calibration import Calibration, pinhole
from evsnn_core.camera.table import first_fault
from evsnn_core.errors import RecordingError
from evsnn_core.io.images import read_gray
from evsnn_core.io.readers.files import Chunk, FileRecording
from evsnn_core.io.readers.records import warn_of_cut
from evsnn_core.io.readers.text_layout import cells_of, find_text_layout, plain
from evsnn_core.io.recording import Choices, ImuSample, Picture, readable_frames, reading
from evsnn_core.io.text_files import as_text
from evsnn_core.io.time_lists import parse_seconds, without_row_number

_BLOCK_CHARACTERS = 1 << 20
_MAX_LINE_CHARACTERS = 1 << 16
_ECD_EVENTS = "events.txt"
_ECD_LISTS = ("images.txt", "imu.txt", "calib.txt")
_SAMPLED_LINES = 20_000


def _starts_with(path: Any, signature: bytes) -> bool:
    with path.open("rb") as file:
        return bool(file.read(len(signature)) == signature)


def _events_file(path: Path) -> Any:
    """The file that holds the events, as a `Path` or, inside a zip file, a `zipfile.Path`."""
    if path.is_dir():
        return path / _ECD_EVENTS
    if not _starts_with(path, b"PK\x03\x04") and path.suffix.lower() != ".zip":
        return path
    archive = zipfile.ZipFile(path)
    members = [zipfile.Path(archive, name) for name in archive.namelist() if name[-1] != "/"]
    members = [one for one in members if not one.name.startswith(".")]
    tables = [one for one in members if one.name.lower().endswith((".txt", ".csv", ".tsv"))]
    chosen = [one for one in members if one.name == _ECD_EVENTS] or tables or members
    if len(chosen) != 1:
        raise RecordingError(f"it must hold one table, or {_ECD_EVENTS}; it has {len(chosen)}")
    return chosen[0]


def _blocks(path: Any) -> Generator[str, None, None]:
    """Whole lines, a megabyte at a time. Only the last block can lack its line end."""
    is_gzip = _starts_with(path, b"\x1f\x8b")
    with path.open("rb") as file:
        unpacked: Any = gzip.GzipFile(fileobj=file) if is_gzip else file
        with as_text(unpacked) as text:
            while block := text.read(_BLOCK_CHARACTERS):
                rest = "" if block.endswith("\n") else text.readline(_MAX_LINE_CHARACTERS)
                if len(rest) == _MAX_LINE_CHARACTERS:
                    raise RecordingError(f"a line has over {_MAX_LINE_CHARACTERS} characters")
                yield block + rest


class TextRecording(FileRecording):
    is_table = True

    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        self._file = _events_file(path)
        with closing(_blocks(self._file)) as blocks:
            lines = next(blocks, "").split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES]
        self._layout = find_text_layout(lines, choices)
        self._settle_size(self._layout.size)

    def files(self) -> Iterator[Path]:
        if not isinstance(self._file, Path):
            yield self._path
            return
        yield self._file
        if self._file.name == _ECD_EVENTS:
            yield from (self._file.parent / name for name in _ECD_LISTS)
            with reading(self._path):
                yield from (self._listed(line)[1] for line in self._lines_beside("images.txt"))

    def calibration(self) -> Calibration | None:
        with reading(self._path):
            for line in self._lines_beside("calib.txt"):
                fx, fy, cx, cy, *d = map(float, plain(line).split())
                return Calibration.of((self.width, self.height), pinhole(fx, fy, cx, cy), d=d)
        return None

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        lines_done = 0
        for block in _blocks(self._file):
            if not lines_done:
                lines_done = self._layout.first_line
                block = block.split("\n", lines_done)[-1]
            text = self._layout.plain(block)
            line_count = np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n"))
            last_line_start = text.rfind("\n") + 1
            if self._is_cut(text[last_line_start:]):
                warn_of_cut(self._path, f"line {lines_done + line_count + 1}")
                text = text[:last_line_start]
            try:
                events = self._layout.parse(text)
            except RecordingError:
                raise self._error_in(block, text, lines_done) from None
            lines_done += int(line_count)
            yield Chunk(events)

    def _is_cut(self, last_line: str) -> bool:
        cells = cells_of(last_line)
        return bool(cells) and (len(cells) < self._layout.column_count or cells[-1] == "-")

    def _error_in(self, block: str, plain_text: str, lines_before: int) -> RecordingError:
        """An error that quotes the block's first bad line, and says what is wrong with it."""
        lines = plain_text.split("\n")
        bad, error = first_fault(
            len(lines), lambda part: self._layout.parse("\n".join(lines[part]))
        )
        quoted = block.split("\n")[bad][:60]
        return RecordingError(f"line {lines_before + bad + 1}, {quoted!r}: {error}")

    def _lines_beside(self, name: str) -> Iterator[str]:
        """The lines of one of the ECD's lists, if it is there, without blanks and comments."""
        path = self._file.parent / name
        if self._file.name != _ECD_EVENTS or not path.exists():
            return
        for block in _blocks(path):
            lines = (line.strip(" \ufeff") for line in block.split("\n"))
            yield from (line for line in lines if line and not line.startswith("#"))

    def _listed(self, line: str) -> tuple[str, Any]:
        """The seconds and the path in a line of `images.txt`."""
        seconds, *name = without_row_number(line).split(maxsplit=1)
        return seconds, self._file.parent / "".join(name).replace("\\", "/")

    def _picture(self, line: str) -> Picture:
        seconds, path = self._listed(line)
        return Picture(parse_seconds(seconds), read_gray(path))

    def _frames(self) -> Iterator[Picture]:
        return readable_frames(self._path, self._lines_beside("images.txt"), self._picture)

    def _imu(self) -> Iterator[ImuSample]:
        for line in self._lines_beside("imu.txt"):
            cells = plain(line).split()
            if len(cells) == 8:  # UZH-FPV numbers its rows, and gives the turn rate first.
                _, seconds, *values = cells
                turn, force = np.array(values, float).reshape(2, 3)
            else:
                seconds, *values = cells
                force, turn = np.array(values, float).reshape(2, 3)
            yield ImuSample.of(parse_seconds(seconds), turn, force)
