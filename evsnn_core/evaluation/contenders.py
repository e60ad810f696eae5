"""A contender is what gets scored: a model that runs now, or frames that a peer has written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Bytes, Integers
from evsnn_core.errors import RecordingError
from evsnn_core.evaluation.protocols import Schedule
from evsnn_core.io import Recording
from evsnn_core.io.images import PICTURE_SUFFIXES, read_gray
from evsnn_core.io.time_lists import read_stamps
from evsnn_core.network.activity import Activity
from evsnn_core.network.model import Model
from evsnn_core.pipeline import offline
from evsnn_core.pipeline.reconstructor import Reconstructor
from evsnn_core.settings import Settings

_MAX_OFFSET_NS = 1_000_000
"""A peer's picture counts for a reference frame if their times are this close."""


class Entry(NamedTuple):
    """What one contender hands in for one sequence."""

    images: Iterator[Bytes | None]
    """One for each frame that the schedule shows. Only an unscored one may be missing."""
    activity: Activity | None = None
    """A model's spike rates, which are complete once all the images have been taken."""


@dataclass(frozen=True)
class ModelContender:
    name: str
    model: Model
    settings: Settings
    disabled_stages: tuple[str, ...] = ()

    def enter(self, sequence: str, recording: Recording, schedule: Schedule) -> Entry:
        size = recording.width, recording.height
        reconstructor = Reconstructor(
            *size,
            self.model,
            self.settings,
            at_ns=schedule.ends_ns,
            steps_at_frames=True,
            disabled_stages=self.disabled_stages,
        )
        activity = Activity(self.model, *size)
        wanted = set(schedule.frames_ns)
        if self.settings.fuse_frames:
            numbered = enumerate(recording.reference_frames())
            reconstructor.fuse_from(frame for index, frame in numbered if index in schedule.given)

        def images() -> Iterator[Bytes]:
            packets = recording.packets_between(schedule.start_ns, schedule.ends_ns[-1])
            for frame in offline.reconstruct(reconstructor, packets):
                activity.add(frame.steps, frame.spike_rates)
                if frame.t_ns in wanted:
                    yield frame.image

        return Entry(images(), activity)


@dataclass(frozen=True)
class FolderContender:
    """The folder holds the pictures, or a folder for each sequence. `{sequence}` is its name."""

    name: str
    folder: Path

    def enter(self, sequence: str, recording: Recording, schedule: Schedule) -> Entry:
        folder = Path(str(self.folder).replace("{sequence}", sequence))
        if (folder / sequence).is_dir():
            folder /= sequence
        if not folder.is_dir():
            raise RecordingError(f"there is no folder {folder}")
        paths = _match_pictures(folder, schedule)
        if missing := [index for index in schedule.scored if index not in paths]:
            raise RecordingError(
                f"{folder} has no picture within {_MAX_OFFSET_NS / 1e6:g} ms of {len(missing)} of "
                f"the frames to score, the first at {schedule.frames_ns[missing[0]] / 1e9:.6f} s"
            )

        def read(path: Path) -> Bytes:
            image = read_gray(path)
            if image.shape != (recording.height, recording.width):
                raise RecordingError(
                    f"{path} is {image.shape[1]}x{image.shape[0]}, "
                    f"but {sequence} is {recording.width}x{recording.height}"
                )
            return image

        return Entry(read(paths[index]) if index in paths else None for index in schedule.shown)


Contender = ModelContender | FolderContender


def _by_numbers(path: Path) -> list[str]:
    """A key by which frame_9 sorts before frame_10."""
    return [part.rjust(30, "0") for part in re.split(r"(\d+)", path.name)]


def _match_pictures(folder: Path, schedule: Schedule) -> dict[int, Path]:
    """Find the picture for each reference frame that has one, by the frame's index."""
    found = (one for one in folder.iterdir() if one.suffix.lower() in PICTURE_SUFFIXES)
    paths = sorted((one for one in found if not one.name.startswith(".")), key=_by_numbers)
    frames_ns = schedule.frames_ns
    stamps = folder / "timestamps.txt"
    if not stamps.exists():
        # Tools that cut windows between frames have no picture for the first.
        skipped = len(frames_ns) - len(paths)
        if skipped not in (0, 1):
            raise RecordingError(
                f"{folder} has {len(paths)} pictures for {len(frames_ns)} frames; "
                "give one for each frame, or their times in timestamps.txt"
            )
        return dict(enumerate(paths, skipped))
    times_ns = np.array(read_stamps(stamps))
    if len(times_ns) != len(paths):
        raise RecordingError(f"{folder} has {len(paths)} pictures but {len(times_ns)} times")
    in_event_time = _nearest_pictures(paths, times_ns, frames_ns)
    # EVREAL counts from the recording's start.
    from_the_start = _nearest_pictures(paths, times_ns + schedule.origin_ns, frames_ns)
    return max(in_event_time, from_the_start, key=len)


def _nearest_pictures(
    paths: list[Path], times_ns: Integers, frames_ns: list[int]
) -> dict[int, Path]:
    midpoints_ns = times_ns[:-1] + np.diff(times_ns) // 2
    nearest = np.searchsorted(midpoints_ns, frames_ns)
    is_close = abs(times_ns[nearest] - frames_ns) <= _MAX_OFFSET_NS
    return {index: paths[nearest[index]] for index in np.flatnonzero(is_close).tolist()}
