"""Reads MATLAB's `.mat` files before version 7.3, which is HDF5. They can only be loaded whole."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from evsnn_core.io.readers.array_tables import Arrays
from evsnn_core.io.readers.arrays import ArrayRecording
from evsnn_core.io.recording import Choices


def _numeric_arrays(struct: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _numeric_arrays(value, f"{path}/{name}")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            yield f"{path}/{name}", value


class MatlabRecording(ArrayRecording):
    def __init__(self, path: Path, choices: Choices) -> None:
        with path.open("rb") as file:
            variables = scipy.io.loadmat(file, simplify_cells=True)
        self._loaded = dict(_numeric_arrays(variables))
        super().__init__(path, choices)

    def _arrays(self) -> AbstractContextManager[Arrays]:
        return nullcontext(self._loaded)
