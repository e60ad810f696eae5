"""Writes and reads an extracted set, the HDF5 file whose layout docs/formats.md gives."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from evsnn_core.arrays import Bytes, Floats, Integers
from evsnn_core.camera.events import Events
from evsnn_core.camera.packets import Packet
from evsnn_core.camera.voxel import VoxelGrid
from evsnn_core.errors import RecordingError
from evsnn_core.io import Picture
from evsnn_core.io.writers.hdf5 import write_hdf5
from evsnn_core.pipeline.event_order import EventOrder, Losses, Run
from evsnn_core.pipeline.schedule import cut_gap
from evsnn_core.pipeline.sensor_size import validate_packets

FORMAT_VERSION = 1
_EVENT_FIELDS = ("t_ns", "x", "y", "polarity")
_EVENTS_PER_CHUNK = 32_768
_EVENTS_PER_WRITE = 4 * _EVENTS_PER_CHUNK


class _Column:
    """A dataset that grows along its first axis."""

    def __init__(self, file: h5py.File, name: str, like: Any, rows_per_chunk: int) -> None:
        row = like.shape[1:]
        self._dataset = file.create_dataset(
            name,
            (0, *row),
            like.dtype,
            maxshape=(None, *row),
            chunks=(rows_per_chunk, *row),
            compression="lzf",
            shuffle=True,
        )

    def extend(self, rows: ArrayLike) -> None:
        values = np.asarray(rows)
        start = len(self._dataset)
        self._dataset.resize(start + len(values), 0)
        self._dataset[start:] = values


def write_extracted(
    path: Path, packets: Iterable[Packet], frames: Iterable[Picture], width: int, height: int
) -> tuple[int, int, Losses]:
    """Write the file. Give the numbers of events and frames in it, and what was left out."""
    losses = Losses()
    packets = validate_packets(packets, width, height)
    with write_hdf5(path) as (file, check_disk):
        file.attrs.update(evsnn_format=FORMAT_VERSION, width=width, height=height)
        frame_ns = _write_frames(file, frames, (height, width), check_disk)
        columns = [
            _Column(file, f"events/{name}", like, _EVENTS_PER_CHUNK)
            for name, like in zip(_EVENT_FIELDS, Events.allocate().arrays, strict=True)
        ]
        events_before_frame = np.zeros(len(frame_ns), np.int64)
        count = 0
        for events in _batches(_ordered_runs(packets, EventOrder(width, height, losses))):
            events_before_frame += np.searchsorted(events.t_ns, frame_ns)
            count += len(events)
            for column, array in zip(columns, events.arrays, strict=True):
                column.extend(array)
                check_disk()
        if events_before_frame[-1] == events_before_frame[0]:
            raise RecordingError("no events lie between the frames; are they on different clocks?")
        file["frames/event_index"] = events_before_frame
    return count, len(frame_ns), losses


def _write_frames(
    file: h5py.File,
    frames: Iterable[Picture],
    shape: tuple[int, int],
    check_disk: Callable[[], None],
) -> Integers:
    """Write the frames and their times, and give those times."""
    images = _Column(file, "frames/image", np.empty((0, *shape), np.uint8), rows_per_chunk=1)
    times_ns = []
    for frame in frames:
        images.extend(frame.image[None])
        check_disk()
        times_ns.append(frame.t_ns)
    frame_ns = np.array(times_ns, np.int64)
    file["frames/t_ns"] = frame_ns
    return frame_ns


def _ordered_runs(packets: Iterable[Packet], order: EventOrder) -> Iterator[Run]:
    for packet in packets:
        yield from order.push(packet.events)
    yield from order.flush()


def _batches(runs: Iterable[Run]) -> Iterator[Events]:
    """Join the runs into batches that are worth a write. A jump in time is refused."""
    waiting = []
    waiting_count = 0
    for events, starts_epoch in runs:
        if starts_epoch:
            raise RecordingError(
                f"event times jump to {events.t_ns[0] / 1e9:.3f} s; cut the recording there"
            )
        waiting.append(events)
        waiting_count += len(events)
        if waiting_count >= _EVENTS_PER_WRITE:
            yield Events.join(waiting)
            waiting = []
            waiting_count = 0
    yield Events.join(waiting)


class ExtractedClip:
    """An extracted set as a `Clip`."""

    def __init__(self, path: Path, bins: int) -> None:
        self.name = str(path)
        try:
            file = h5py.File(path)
            if file.attrs["evsnn_format"] > FORMAT_VERSION:
                raise RecordingError(
                    f"{path} is from a newer release; upgrade evsnn_ros to read it"
                )
            self._images = file["frames/image"]
            self._frame_ns = file["frames/t_ns"][:]
            self._events_before_frame = file["frames/event_index"][:]
            self._columns = [file[f"events/{name}"] for name in _EVENT_FIELDS]
        except (OSError, KeyError) as error:
            raise RecordingError(
                f"{path} is not a whole file from `evsnn extract`: {error}"
            ) from error
        self.frame_count, self.height, self.width = self._images.shape
        self._grid = VoxelGrid(self.width, self.height, bins)

    def frame(self, index: int) -> Bytes:
        return np.asarray(self._images[index])

    def windows_before(self, index: int) -> list[Floats]:
        span = slice(self._events_before_frame[index - 1], self._events_before_frame[index])
        events = Events(*(column[span] for column in self._columns))
        events = events[(events.x < self.width) & (events.y < self.height)]
        start_ns, end_ns = self._frame_ns[index - 1 : index + 1].tolist()
        window_ends = np.searchsorted(events.t_ns, cut_gap(start_ns, end_ns))
        grids = []
        for start, end in itertools.pairwise([0, *window_ends]):
            self._grid.fill(events[start:end])
            grids.append(self._grid.voxels.transpose(2, 0, 1).copy())
        return grids

    def true_flow(self, index: int) -> Floats | None:
        return None
