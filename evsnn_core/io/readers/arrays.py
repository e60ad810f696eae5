"""The base of containers that hold named arrays: HDF5, NumPy's files and MATLAB's."""

from __future__ import annotations

import bisect
import math
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from evsnn_core.camera.events import Events, check_sensor_size
from evsnn_core.camera.table import find_layout, first_fault, sample_rows
from evsnn_core.camera.time_units import to_ns
from evsnn_core.errors import RecordingError
from evsnn_core.io.images import gray_array
from evsnn_core.io.messages.topics import choose_topic
from evsnn_core.io.readers.array_tables import Arrays, Table, find_tables
from evsnn_core.io.readers.files import CHUNK_EVENTS, Chunk, FileRecording
from evsnn_core.io.readers.size import Size
from evsnn_core.io.recording import Choices, Picture


class ArrayRecording(FileRecording):
    """A subclass gives `_arrays`."""

    is_table = True
    _can_seek = True
    _frame_names: Mapping[str, str] = {}
    """The arrays that may hold frames, and those of their stamps, from the events' group."""

    def __init__(self, path: Path, choices: Choices) -> None:
        super().__init__(path, choices)
        with self._arrays() as arrays:
            tables = find_tables(arrays)
            self._group = "/"
            if list(tables) != ["/"]:
                self._group = choose_topic(tables, choices.topic, choices.side)
                self.topic = self._group
            self._members = tables[self._group]
            table = self._table(arrays)
            self.packet_count = math.ceil(table.length / CHUNK_EVENTS)
            sample = sample_rows(table.read, table.length, can_seek=self._can_seek)
            names = self._column_names(table)
            self._layout = find_layout(names, sample, choices.columns, choices.time_unit)
            size, source = self._declared_size(arrays)
            images, stamps = self._frame_stack(arrays)
            if not size and stamps is not None:
                height, width = images.shape[1:3]
                size = width, height
                source = "frames"
        self._settle_size(size, source)

    def _arrays(self) -> AbstractContextManager[Arrays]:
        raise NotImplementedError

    def _table(self, arrays: Arrays) -> Table:
        return Table({name: arrays[name] for name in self._members})

    def _column_names(self, table: Table) -> Sequence[str]:
        return table.names

    def _declared_size(self, arrays: Arrays) -> tuple[Size | None, str]:
        return None, "file"

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        with self._arrays() as arrays:
            table = self._table(arrays)
            starts = range(0, table.length, CHUNK_EVENTS)
            if start_ns is not None and self._can_seek:
                later = bisect.bisect_left(
                    starts, start_ns, key=lambda row: int(self._events(table, row, 1).t_ns[0])
                )
                # One chunk early, since times may be a little out of order.
                starts = starts[max(later - 2, 0) :]
            for row in starts:
                yield Chunk(self._events(table, row, CHUNK_EVENTS))

    def _events(self, table: Table, first_row: int, count: int) -> Events:
        columns = table.read(slice(first_row, first_row + count))
        try:
            return Events(*self._layout.convert_table(columns))
        except RecordingError:
            bad, error = first_fault(
                len(columns[0]),
                lambda rows: self._layout.convert_table([one[rows] for one in columns]),
            )
            raise RecordingError(f"row {first_row + bad}, counted from 0: {error}") from None

    def _frame_stack(self, arrays: Arrays) -> tuple[Any, Any]:
        """The array of frames and that of their stamps. Each is None if there is none."""
        for images_name, stamps_name in self._frame_names.items():
            images = arrays.get(posixpath.join(self._group, images_name))
            if images is not None and len(images.shape) >= 3:
                return images, arrays.get(posixpath.join(self._group, stamps_name))
        return None, None

    def _frames(self) -> Iterator[Picture]:
        with self._arrays() as arrays:
            images, stamps = self._frame_stack(arrays)
            if images is None:
                return
            count, height, width = images.shape[:3]
            check_sensor_size(width, height)
            stamps_ns = to_ns([] if stamps is None else stamps[:], self._layout.unit).ravel()
            if len(stamps_ns) != count:
                raise RecordingError(
                    f"it has {len(stamps_ns)} stamps for {count} frames, so they cannot be paired"
                )
            for index, t_ns in enumerate(stamps_ns):
                yield Picture(int(t_ns), gray_array(images[index : index + 1][0]))
