"""Chooses the reader for a file: by its signature, or by its name where it has none."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

from evsnn_core.camera.columns import role_of
from evsnn_core.io.readers.prophesee_header import Header

# Each is a module and its class, so that only the one in use is imported.
BAG = "bag.BagRecording"
_AEDAT2 = "aedat2.Aedat2Recording"
_AEDAT4 = "aedat4.Aedat4Recording"
_DAT = "dat.DatRecording"
_EVENT_STREAM = "event_stream.EventStreamRecording"
_HDF5 = "hdf5.Hdf5Recording"
_MATLAB = "matlab.MatlabRecording"
_NMNIST = "nmnist.NmnistRecording"
_NPY = "numpy_files.NpyRecording"
_NPZ = "numpy_files.NpzRecording"
_RAW = "raw.RawRecording"
_TEXT = "text.TextRecording"

_BY_SIGNATURE = {
    b"#ROSBAG": BAG,
    b"\x89MCAP": BAG,
    b"SQLite format 3": BAG,
    b"#!AER-DAT4": _AEDAT4,
    b"#!AER-DAT": _AEDAT2,
    b"Event Stream\x01": _EVENT_STREAM,
    b"Event Stream\x02": _EVENT_STREAM,
    b"\x89HDF": _HDF5,
    b"MATLAB 7.3": _HDF5,
    b"MATLAB 5.0": _MATLAB,
    b"\x93NUMPY": _NPY,
    b"\x1f\x8b\x08": _TEXT,
}
BY_SUFFIX = {
    **dict.fromkeys([".bag", ".mcap", ".db3"], BAG),
    **dict.fromkeys([".h5", ".hdf5"], _HDF5),
    ".aedat": _AEDAT2,
    ".aedat4": _AEDAT4,
    ".raw": _RAW,
    ".es": _EVENT_STREAM,
    ".bin": _NMNIST,
    ".npy": _NPY,
    ".npz": _NPZ,
    ".mat": _MATLAB,
    **dict.fromkeys([".txt", ".csv", ".tsv", ".dat", ".zip", ".gz"], _TEXT),
}
MAY_HAVE_FRAMES = (".bag", ".mcap", ".db3", ".active", ".h5", ".hdf5", ".aedat4")
"""The suffixes that a search of a folder for recordings with frames takes."""
_BY_MEMBER = {"metadata.yaml": BAG, "*_0.mcap": BAG, "*_0.db3": BAG, "events.txt": _TEXT}


def reader_of_folder(folder: Path) -> str | None:
    for name, reader in _BY_MEMBER.items():
        if any(folder.glob(name)):
            return reader
    roles = {role_of(one.stem) for one in folder.glob("*.npy")}
    return _NPY if {"t", "p"} <= roles else None


def reader_of_file(path: Path) -> str | None:
    header = Header(path)
    suffix = path.suffix.lower()
    is_binary = re.search(rb"[\x00-\x08]", header.following)  # Text may have `%` lines too.
    if header.length and is_binary:
        states_dat_record_size = header.following[1:2] == b"\x08"
        is_dat = suffix == ".dat" or (suffix != ".raw" and states_dat_record_size)
        return _DAT if is_dat and not header.stated_encoding else _RAW
    if header.following.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            is_npz = all(name.endswith(".npy") for name in archive.namelist())
        return _NPZ if is_npz else _TEXT
    for signature, reader in _BY_SIGNATURE.items():
        if header.following.startswith(signature):
            return reader
    return BAG if path.name == "metadata.yaml" else BY_SUFFIX.get(suffix)
