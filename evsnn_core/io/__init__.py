"""Opens recordings of any format. The packages below it read events and write frames."""

from __future__ import annotations

import importlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evsnn_core.arguments import check_type, describe_value
from evsnn_core.camera.time_units import check_unit
from evsnn_core.errors import RecordingError, SettingsError
from evsnn_core.io.readers import kinds
from evsnn_core.io.recording import Choices, Picture, Recording, reading
from evsnn_core.option_names import option_names

__all__ = ["Picture", "Recording", "find_recordings", "open_recording"]

_log = logging.getLogger(__name__)


def _expanded(path: Path | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path's own fails on "~take.csv".


def find_recordings(path: Path) -> list[Path]:
    """`path` itself, or the recordings in it and its folders that are of a kind with frames."""

    def search(folder: Path) -> Iterator[Path]:
        for entry in sorted(one for one in folder.iterdir() if not one.name.startswith(".")):
            # MVSEC keeps each sequence's ground truth in a second file, which has no events.
            is_ground_truth = entry.stem.endswith("_gt")
            if not entry.is_dir():
                if entry.suffix.lower() in kinds.MAY_HAVE_FRAMES and not is_ground_truth:
                    yield entry
            elif kinds.reader_of_folder(entry):
                yield entry
            else:
                yield from search(entry)

    path = _expanded(path)
    if not path.is_dir() or kinds.reader_of_folder(path):
        return [path]
    found = list(search(path))
    if not found:
        raise RecordingError(f"{path} holds no recording")
    return found


def open_recording(
    path: Path | str,
    *,
    topic: str | None = None,
    size: tuple[int, int] | None = None,
    side: str = "",
    columns: str | None = None,
    time_unit: str | None = None,
) -> Recording:
    """Open a recording of any format that `docs/formats.md` lists. See `Choices` for the rest."""
    check_type("path", path, str, os.PathLike)
    if size is not None and np.shape(size) != (2,):
        raise SettingsError(f"size must be (width, height), not {describe_value(size)}")
    path = _expanded(path)
    if not path.exists():
        raise RecordingError(f"{path} does not exist")
    if not (path.is_dir() or path.is_file()):
        raise RecordingError(f"{path} is a pipe or a device; save it as a file first")
    with reading(path):
        check_unit(time_unit)
        if path.is_dir():
            reader: str | None = kinds.reader_of_folder(path) or kinds.BAG
        else:
            reader = kinds.reader_of_file(path)
        if not reader:
            raise RecordingError(f"it is not of a known kind: {', '.join(kinds.BY_SUFFIX)}")
        module_name, class_name = reader.split(".")
        module = importlib.import_module(f"{__name__}.readers.{module_name}")
        choices = Choices(topic, size, side, columns, time_unit)
        recording: Recording = getattr(module, class_name)(path, choices)
    if (columns or time_unit) and not recording.is_table:
        options = f"{option_names().columns} and {option_names().time_unit}"
        _log.warning("%s is not a table, so %s have no effect on it", path, options)
    return recording
