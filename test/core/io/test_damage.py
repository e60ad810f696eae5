"""Each parser of ours, on files that are cut or corrupted anywhere.

`test_bounds_checks.py` runs these again with bounds checks in the kernels.
"""

import traceback

import numpy as np
import pytest

from evsnn_core import Events, open_recording
from evsnn_core.errors import EvsnnError, RecordingError
from evsnn_core.io.readers import salvage
from support import assert_same_events, random_events
from writers import write

PARSED_HERE = [
    *("ros1-None", "ros1-LZ4", "evt3", "libcaer_cmp", "raw-2", "raw-21", "raw-3", "dat", "aedat2"),
    *("aedat4", "aedat4-lz4", "es", "es-atis", "nmnist", "ecd", "zip", "evreal", "npy-wide"),
    *("npz-columns", "ros1-BZ2", "evt2", "libcaer", "mono", "aedat4-zstd", "gzip"),
]
CUT_IN_SILENCE = {"raw-2": 4, "raw-21": 8, "raw-3": 2, "dat": 8, "aedat2": 8, "nmnist": 5}
"""A cut between records of these sizes cannot be seen."""
PARSER_LIBRARIES = (
    "rosbags",
    "zipfile",
    "gzip",
    "json",
    "ruamel.yaml",
    "numpy.lib._format_impl",
    "numpy.lib.format",
)
"""They parse bytes for us, and report damage with exceptions of any type."""


@pytest.fixture(scope="module")
def events():
    made = random_events(3, 1700, span_ns=40_000)
    return Events(made.t_ns * 1000, *made.arrays[1:])


def stored(name, folder, events):
    """The recording, its largest file, and that file's bytes."""
    path = write(name, folder, events)
    file = max(path.iterdir(), key=lambda one: one.stat().st_size) if path.is_dir() else path
    return path, file, file.read_bytes()


def is_deliberate(error):
    """Whether a check of ours or a parser library raised `error`, and not a bug in our code."""
    modules = [frame.f_globals["__name__"] for frame, _ in traceback.walk_tb(error.__traceback__)]
    own_indices = [index for index, name in enumerate(modules) if name.startswith("evsnn_core")]
    callees = modules[own_indices[-1] + 1 :]
    return isinstance(error, EvsnnError) or (callees and callees[0].startswith(PARSER_LIBRARIES))


def read(path):
    """Return None for a one-line rejection. Raise any exception that was not deliberate."""
    try:
        recording = open_recording(path)
        return Events.join(list(recording.events()))
    except RecordingError as error:
        assert "\n" not in str(error)
        # The readers wrap every exception, so the wrapper's type proves nothing.
        if error.__cause__ and not is_deliberate(error.__cause__):
            raise error.__cause__ from None
        return None


@pytest.mark.parametrize("name", PARSED_HERE)
def test_a_cut_file_gives_its_first_events_and_a_warning_or_an_error(
    name, events, tmp_path, caplog
):
    path, file, whole = stored(name, tmp_path, events)
    rng = np.random.default_rng(0)
    for length in [0, *rng.integers(200, size=6), *rng.integers(len(whole), size=10)]:
        file.write_bytes(whole[:length])
        caplog.clear()
        if (found := read(path)) is None or not len(found):
            continue
        assert_same_events(found, events[: len(found)])
        if name in CUT_IN_SILENCE:
            is_visible = (len(whole) - length) % CUT_IN_SILENCE[name] > 0
            assert ("cut short" in caplog.text) == is_visible
        elif name not in ("ecd", "es", "es-atis"):
            assert "cut short" in caplog.text


@pytest.mark.parametrize("name", PARSED_HERE)
def test_corrupted_bytes_give_our_error_or_valid_events(name, events, tmp_path):
    path, file, whole = stored(name, tmp_path, events[:200])
    rng = np.random.default_rng(0)
    signs = set()
    for turn in range(40):
        damaged = np.frombuffer(whole, np.uint8).copy()
        reach = len(whole) if turn % 2 else min(len(whole), 600)  # Headers matter most.
        damaged[rng.integers(reach, size=3)] = rng.integers(256, size=3)
        file.write_bytes(damaged.tobytes())
        found = read(path)
        signs |= {"refused"} if found is None else set(found.polarity.tolist())
    assert signs and signs <= {-1, 1, "refused"}


@pytest.fixture(params=["ros1-None", "evt3"])
def unindexed_bag(request, events, tmp_path):
    """A ROS 1 or MCAP bag that lacks its last bytes: its path, its file and that file's bytes."""
    path, file, complete = stored(request.param, tmp_path, events)
    file.write_bytes(complete[:-200])
    return path, file, complete[:-200]


def test_zero_filled_tail_is_a_truncation(unindexed_bag, events, caplog):
    path, file, contents = unindexed_bag
    file.write_bytes(contents + bytes(100_000))
    assert_same_events(read(path), events)
    assert "cut short" in caplog.text


@pytest.mark.parametrize("name", ["ros1-LZ4", "ros1-None", "mcap-compressed"])
def test_damage_in_mid_file_is_not_reported_as_a_truncation(name, events, tmp_path, caplog):
    path, file, complete = stored(name, tmp_path, events)
    marker = {"ros1-LZ4": b"\x04\x22\x4d\x18", "ros1-None": b"op=\x02"}.get(
        name, b"\x28\xb5\x2f\xfd"
    )
    offset = complete.rindex(marker)  # A compressed frame's magic number, or a message's opcode.
    file.write_bytes(complete[:offset] + b"?" + complete[offset + 1 : -9])
    with pytest.raises(RecordingError, match=r"damaged before byte \d+"):
        list(open_recording(path).events())
    assert "cut short" not in caplog.text


def test_bug_in_bag_recovery_is_not_reported_as_a_truncation(unindexed_bag, monkeypatch):
    monkeypatch.setattr(salvage, "Connection", None)
    with pytest.raises(TypeError, match="not callable"):
        read(unindexed_bag[0])
