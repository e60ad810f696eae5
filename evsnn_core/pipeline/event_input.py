"""Converts the batches that a caller pushes into validated `Events`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsnn_core.camera.events import Events, to_array
from evsnn_core.camera.table import Layout, infer_matrix_layout, is_event_matrix, split_matrix

_MIN_INFERENCE_ROWS = 1000
"""Fewer rows do not reliably show the column order and the time unit."""


class EventInput:
    """Infers the layout of N x 4 arrays once per stream, so that all batches are read alike."""

    def __init__(self) -> None:
        self._layout: Layout | None = None
        self._is_transposed = False
        self._pending: list[NDArray[Any]] = []
        self._pending_count = 0

    def convert_batch(self, batch: Events | NDArray[Any]) -> Events:
        """Return the events that are ready. The first rows are buffered for the inference."""
        if isinstance(batch, Events):
            batch.validate()
            return self._append_to_pending(batch)
        array = to_array("events", batch)
        if not is_event_matrix(array):
            return self._append_to_pending(Events.of(array))
        if array.shape != (4, 4):  # A square batch has the orientation of the one before it.
            self._is_transposed = array.shape[1] != 4
        rows = array.T if self._is_transposed else array
        if self._layout:
            return Events(*self._layout.convert_table(split_matrix(rows)))
        if len(rows):
            self._pending.append(rows.copy())
            self._pending_count += len(rows)
        is_ready = self._pending_count >= _MIN_INFERENCE_ROWS
        return self.take_pending() if is_ready else Events.allocate()

    def take_pending(self) -> Events:
        """Return the buffered rows as events, however few they are."""
        if not self._pending:
            return Events.allocate()
        table = split_matrix(np.concatenate(self._pending))
        self._pending = []
        self._pending_count = 0
        self._layout = infer_matrix_layout(table, columns=None, time_unit=None)
        return Events(*self._layout.convert_table(table))

    def _append_to_pending(self, events: Events) -> Events:
        return Events.join([self.take_pending(), events]) if self._pending else events
