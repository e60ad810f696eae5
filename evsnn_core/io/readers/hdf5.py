"""Reads a table of events from anywhere in an HDF5 file, and what known layouts keep beside it."""

from __future__ import annotations

import bisect
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  # Importing it registers DSEC's Blosc filter.
import numpy as np

from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import Events, check_sensor_size
from evsnn_core.camera.packets import Trigger
from evsnn_core.camera.sensor_sizes import KNOWN_SIZES
from evsnn_core.camera.time_units import to_ns
from evsnn_core.errors import RecordingError
from evsnn_core.io.calibration_files import from_kalibr
from evsnn_core.io.images import gray_array
from evsnn_core.io.readers.array_tables import Arrays, Table
from evsnn_core.io.readers.arrays import ArrayRecording
from evsnn_core.io.readers.ecf import EcfArray, is_ecf
from evsnn_core.io.readers.files import Chunk
from evsnn_core.io.readers.size import Size, stated_size
from evsnn_core.io.recording import ImuSample, Picture, readable_frames, reading

_MAX_DEPTH = 4
_MAX_MEMBERS = 256
"""A larger group is a series of frames or the like, and is not searched for events."""
_IMU_ROWS = 4096
_MVSEC_GROUPS = ("/davis/left", "/davis/right")
_M3ED_GROUPS = ("/prophesee/left", "/prophesee/right")
_METAVISION_GROUP = "/CD"
_METAVISION_TRIGGERS = "EXT_TRIGGER/events"
_SIZE_NAMES = ("geometry", "format", "width", "height")
"""The attributes that may state the sensor's size."""
_TO_LEFT = "T_to_prophesee_left"


def _datasets(file: h5py.File) -> dict[str, Any]:
    """Every dataset, by its path. Links to other files are not followed."""
    found = {}
    groups = {file["/"]: "/"}
    for depth in range(_MAX_DEPTH):
        for group, path in list(groups.items()):
            if path.rstrip("/").count("/") != depth:
                continue
            if depth and len(group) > _MAX_MEMBERS:
                continue
            for name in group:
                is_external = isinstance(group.get(name, getlink=True), h5py.ExternalLink)
                member = None if is_external else group.get(name)
                if isinstance(member, h5py.Group):
                    groups.setdefault(member, posixpath.join(path, name))
                elif isinstance(member, h5py.Dataset) and member.shape is not None:
                    found[posixpath.join(path, name)] = member
    return found


def _check_stored(dataset: h5py.Dataset) -> None:
    if dataset.is_virtual or dataset.external:
        raise RecordingError(f"{dataset.name} is stored in other files, which are not followed")
    if dataset.size and not dataset.id.get_storage_size():
        raise RecordingError(f"{dataset.name} claims {len(dataset)} events but holds none")


def _triggers(file: h5py.File) -> list[Trigger]:
    if _METAVISION_TRIGGERS not in file:
        return []
    edges = file[_METAVISION_TRIGGERS].fields(["t", "p"])[:]
    return sorted(Trigger(1000 * int(t_us), bool(is_rising)) for t_us, is_rising in edges)


def _kalibr_camera(group: h5py.Group) -> dict[str, Any]:
    """M3ED stores the fields of a Kalibr file."""
    lists = ("resolution", "intrinsics", "distortion_coeffs")
    model = group["distortion_model"].asstr()[()] if "distortion_model" in group else ""
    fields = {name: group[name][:].tolist() for name in lists}
    return fields | {"camera_model": "pinhole", "distortion_model": model}


class Hdf5Recording(ArrayRecording):
    _frame_names = {
        "image_raw": "image_raw_ts",  # MVSEC
        "frame": "frame_ts",  # v2e
        "/frames/image": "/frames/t_ns",  # Our extracted sets
    }

    def calibration(self) -> Calibration | None:
        with reading(self._path), h5py.File(self._path) as file:
            own = file.get(posixpath.join(self._group, "calib"))
            if own is None:
                return None
            pair = [file.get(f"{group}/calib") for group in _M3ED_GROUPS]
            is_stereo = own in pair and all(one and _TO_LEFT in one for one in pair)
            if not is_stereo:
                return from_kalibr({"cam0": _kalibr_camera(own)}, "cam0")
            left, right = pair
            chain = {"cam0": _kalibr_camera(left), "cam1": _kalibr_camera(right)}
            chain["cam1"]["T_cn_cnm1"] = np.linalg.solve(right[_TO_LEFT], left[_TO_LEFT])
            return from_kalibr(chain, f"cam{pair.index(own)}")

    @contextmanager
    def _arrays(self) -> Iterator[Arrays]:
        with h5py.File(self._path) as file:
            yield _datasets(file)

    def _table(self, arrays: Arrays) -> Table:
        members = {name: arrays[name] for name in self._members}
        for dataset in members.values():
            _check_stored(dataset)
        return Table({name: EcfArray(one) if is_ecf(one) else one for name, one in members.items()})

    def _column_names(self, table: Table) -> Sequence[str]:
        if self._group == _METAVISION_GROUP:
            return ["t_us" if name == "t" else name for name in table.names]
        return table.names or (list("xytp") if self._group in _MVSEC_GROUPS else [])

    def _declared_size(self, arrays: Arrays) -> tuple[Size | None, str]:
        dataset = arrays[self._members[0]]
        for holder in (dataset, dataset.parent, dataset.file):
            attributes = holder.attrs
            lines = [f"{name} {attributes[name]}" for name in _SIZE_NAMES if name in attributes]
            if size := stated_size("\n".join(lines)):
                return size, "file"
        # Given no frames, event_utils writes the largest coordinates there, and in either order.
        shape = tuple(dataset.file.attrs.get("sensor_resolution", ()))
        if len(shape) >= 2 and (shape[1], shape[0]) in KNOWN_SIZES:
            return (shape[1], shape[0]), "file"
        sides = arrays.get(f"{self._group}/calib/resolution")
        size = None if sides is None else (sides[0], sides[1])
        return size, "calibration"

    def _chunks(self, start_ns: int | None) -> Iterator[Chunk]:
        with h5py.File(self._path) as file:
            offset_ns = to_ns(file.get("t_offset", 0), self._layout.unit).item()
            triggers = _triggers(file)
        stored_start_ns = None if start_ns is None else start_ns - offset_ns
        given = 0
        for events, _ in super()._chunks(stored_start_ns):
            events.t_ns[:] += offset_ns
            last_ns = int(events.t_ns[-1])
            due = bisect.bisect_right(triggers, last_ns, given, key=lambda edge: edge.t_ns)
            yield Chunk(events, triggers[given:due])
            given = due
        if given < len(triggers):
            yield Chunk(Events.allocate(), triggers[given:])

    def _frames(self) -> Iterator[Picture]:
        yield from super()._frames()
        with h5py.File(self._path) as file:
            series = file.get("images")
            if isinstance(series, h5py.Group):
                names = sorted(series, key=lambda name: (len(name), name))  # 9, then 10.
                images = (series[name] for name in names)
                yield from readable_frames(self._path, images, self._stamped_frame)

    def _stamped_frame(self, image: h5py.Dataset) -> Picture:
        """A frame as event_utils stores it: a dataset, with its time as an attribute."""
        height, width = image.shape[:2]
        check_sensor_size(width, height)
        gray = gray_array(image[:], is_bgr=image.attrs.get("type") == "color_bgr")
        return Picture(to_ns(image.attrs["timestamp"], self._layout.unit).item(), gray)

    def _imu(self) -> Iterator[ImuSample]:
        with h5py.File(self._path) as file:
            if f"{self._group}/imu_ts" in file:
                times = file[f"{self._group}/imu_ts"]
                arrays = [file[f"{self._group}/imu"]]
            elif "ovc/imu/ts" in file:
                times = file["ovc/imu/ts"]
                arrays = [file["ovc/imu/accel"], file["ovc/imu/omega"]]
            else:
                return
            for at in range(0, len(times), _IMU_ROWS):
                part = slice(at, at + _IMU_ROWS)
                rows = np.hstack([array[part] for array in arrays]).reshape(-1, 2, 3)
                is_sound = np.isfinite(rows).all((1, 2))
                stamps = to_ns(times[part][is_sound], self._layout.unit).tolist()
                for t_ns, (force, turn) in zip(stamps, rows[is_sound], strict=True):
                    yield ImuSample.of(t_ns, turn, force)
