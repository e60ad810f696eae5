"""Reads NumPy's `.npy` and `.npz`, and folders of `.npy` files such as EVREAL's and EVIMO2's."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from evsnn_core.camera.columns import role_of
from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.array_tables import Arrays
from evsnn_core.io.readers.arrays import ArrayRecording
from evsnn_core.io.readers.size import Size
from evsnn_core.io.recording import Choices

_FRAME_NAMES = {"images": "images_ts"}


class _StoredArray:
    """Reads slices of an array, which `np.load` cannot do in a zip file.

    A mapped file would also keep every page that was read in the process's memory.
    """

    def __init__(self, path: Any, stack: ExitStack) -> None:
        self._path = path
        self._stack = stack
        self._files: dict[int, IO[bytes]] = {}
        with path.open("rb") as file:
            is_short = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
            shape, is_fortran, self.dtype = read_header(file)
            self._start = file.tell()
        # A table in Fortran's order is the same table on its side.
        self.shape = shape[::-1] if is_fortran and len(shape) == 2 else shape
        self._is_scattered = is_fortran and len(shape) > 2

    def __getitem__(self, key: slice | tuple[int, slice]) -> Any:
        if self.dtype.hasobject or self._is_scattered:
            raise RecordingError(f"{self._path.name} holds Python objects, or is in Fortran order")
        if isinstance(key, slice):
            start, stop, _ = key.indices(self.shape[0])
            row_shape = self.shape[1:]
            row_size = math.prod(row_shape)
            values = self._read(0, start * row_size, (stop - start) * row_size)
            return values.reshape(-1, *row_shape)
        line, part = key
        return self._read(line, line * self.shape[1] + part.start, part.stop - part.start)

    def _read(self, line: int, first: int, count: int) -> Any:
        # Each line has its own file, since a compressed one can only go forwards quickly.
        if line not in self._files:
            self._files[line] = self._stack.enter_context(self._path.open("rb"))
        file = self._files[line]
        file.seek(self._start + first * self.dtype.itemsize)
        data = file.read(count * self.dtype.itemsize)
        if len(data) < count * self.dtype.itemsize:
            raise RecordingError(f"{self._path.name} is cut short of its shape {self.shape}")
        return np.frombuffer(data, self.dtype)


class NpyRecording(ArrayRecording):
    _frame_names = _FRAME_NAMES

    def __init__(self, path: Path, choices: Choices) -> None:
        folder = path if path.is_dir() else path.parent
        columns = [one for one in sorted(folder.glob("*.npy")) if role_of(one.stem)]
        # A single column stands for its folder.
        self._is_folder = path.is_dir() or (path in columns and _is_column(path))
        self._files = [path]
        self._metadata = folder / "metadata.json"
        if self._is_folder:
            frames = (folder / f"{name}.npy" for pair in _FRAME_NAMES.items() for name in pair)
            self._files = [one for one in (*columns, *frames) if one.is_file()]
        super().__init__(path, choices)

    def files(self) -> Iterator[Path]:
        yield from self._files
        if self._is_folder:
            yield self._metadata

    @contextmanager
    def _arrays(self) -> Iterator[Arrays]:
        with ExitStack() as stack:
            yield {f"/{one.stem}": _StoredArray(one, stack) for one in self._files}

    def _declared_size(self, arrays: Arrays) -> tuple[Size | None, str]:
        if not (self._is_folder and self._metadata.exists()):
            return None, "file"
        shape = json.loads(self._metadata.read_bytes()).get("sensor_resolution")
        size = (shape[1], shape[0]) if shape else None
        return size, "file"


def _is_column(path: Path) -> bool:
    array = _StoredArray(path, ExitStack())
    return not array.dtype.names and (len(array.shape) == 1 or min(array.shape, default=0) <= 2)


class NpzRecording(ArrayRecording):
    _can_seek = False
    _frame_names = _FRAME_NAMES

    @contextmanager
    def _arrays(self) -> Iterator[Arrays]:
        with zipfile.ZipFile(self._path) as archive, ExitStack() as stack:
            arrays = {}
            for name in archive.namelist():
                if name.endswith(".npy") and not name.startswith("__MACOSX"):
                    member = zipfile.Path(archive, name)
                    arrays[f"/{name.removesuffix('.npy')}"] = _StoredArray(member, stack)
            yield arrays
