"""One rule for columns, units and values, whatever holds the table."""

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core import Events, open_recording
from evsnn_core.camera.time_units import NS_PER_UNIT, likely_unit
from evsnn_core.errors import RecordingError
from file_writers import columns
from support import EPOCH_NS, all_events, assert_same_events, evsnn, random_events, shifted

CONTAINERS = ("csv", "h5", "npz", "mat", "folder")


def camera_events(seed=0, count=3000, size=(90, 60), rate_hz=40_000):
    events = random_events(seed, count, *size, span_ns=count * 10**6 // rate_hz)
    return Events(events.t_ns * 1000, *events.arrays[1:])


def saved(folder, container, arrays):
    path = folder / f"table.{container}"
    if container == "csv":
        rows = zip(*(one.tolist() for one in arrays.values()), strict=True)
        path.write_text("\n".join(",".join(map(str, row)) for row in [arrays, *rows]))
    elif container == "h5":
        with h5py.File(path, "w") as file:
            file.create_group("take/one").update(arrays)
    elif container == "npz":
        np.savez(path, **arrays)
    elif container == "mat":
        scipy.io.savemat(path, arrays)
    else:
        path.mkdir()
        for name, values in arrays.items():
            np.save(path / name, values)
    return path


def named(events, **changes):
    return dict(zip("txyp", columns(events), strict=True)) | changes


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("unit", "kind", "start_ns"),
    [
        ("s", float, 0),
        ("s", float, EPOCH_NS),
        ("ms", float, 7 * 10**9),
        ("ms", float, EPOCH_NS),
        ("us", float, 0),
        ("us", int, 2 * 10**12),  # As large as epoch seconds.
        ("ns", int, 2 * 10**12),  # As large as epoch milliseconds.
        ("ns", int, EPOCH_NS),
    ],
)
def test_a_cameras_times_are_read_in_any_unit_and_container(
    tmp_path, container, unit, kind, start_ns
):
    events = shifted(camera_events(count=600), start_ns)
    t = events.t_ns / NS_PER_UNIT[unit] if kind is float else events.t_ns // NS_PER_UNIT[unit]
    assert_same_events(all_events(saved(tmp_path, container, named(events, t=t))), events)


@given(
    seed=st.integers(0, 99),
    size=st.sampled_from([(34, 34), (240, 180), (640, 480), (1280, 720)]),
    pixel_hz=st.sampled_from([0.2, 1, 5, 20]),
    start_s=st.sampled_from([0, 3, 2000, 2 * 10**6, 1.7e9]),
)
def test_a_unit_is_right_or_left_open_for_any_tick(seed, size, pixel_hz, start_s):
    pixels = size[0] * size[1]
    span_ns = round(20_000 / (pixel_hz * pixels) * 1e9)
    t_ns = random_events(seed, 20_000, span_ns=span_ns, start_ns=int(start_s * 1e9)).t_ns
    for tick_ns in (1000, 10**6):
        for unit, ns in NS_PER_UNIT.items():
            ticks = t_ns // tick_ns * tick_ns
            times = ticks // ns if tick_ns >= ns else ticks / ns
            assert likely_unit(times, pixels) in (unit, None)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("unit", "tick_ns"), [("ms", 10**6), ("ns", 1), ("us", 1)])
def test_doubtful_times_name_the_option_and_a_named_unit_settles_them(
    tmp_path, container, unit, tick_ns
):
    events = random_events(1, 3000)
    events = Events(events.t_ns // tick_ns * tick_ns, *events.arrays[1:])
    times = events.t_ns / NS_PER_UNIT[unit]
    with pytest.raises(RecordingError, match="--time-unit"):
        open_recording(path := saved(tmp_path, container, named(events, t=times)))
    assert_same_events(all_events(path, time_unit=unit), events)
    arrays = named(events, **{f"time_{unit}": times})
    del arrays["t"]
    (tmp_path / "named").mkdir()
    assert_same_events(all_events(saved(tmp_path / "named", container, arrays)), events)


def test_a_burst_at_the_start_does_not_hide_the_unit(tmp_path):
    events = camera_events(count=600_000)
    events.t_ns[:140_000] = 0
    assert_same_events(all_events(saved(tmp_path, "h5", named(events))), events)


@pytest.mark.parametrize("container", CONTAINERS)
def test_rectified_places_and_polarity_from_one(tmp_path, container):
    events = camera_events()
    _, x, y, on = columns(events)
    x = x + np.random.default_rng(0).uniform(-0.49, 0.49, len(x))
    x[7] = -3.2
    path = saved(tmp_path, container, named(events, x=x, y=y - 0.3, p=on + 1))
    assert (open_recording(path).width, open_recording(path).height) == (90, 60)
    is_inside = np.arange(len(x)) != 7
    assert_same_events(all_events(path)[is_inside], events[is_inside])
    assert all_events(path).x[7] > 4096


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (lambda t, x, y, p: {"p": np.where(np.arange(3000) == 77, 3, p)}, "row 77,.* one is 3"),
        (lambda t, x, y, p: {"x": np.where(np.arange(3000) == 9, np.nan, x)}, "row 9,.* not nan"),
        (lambda t, x, y, p: {"x": x / 90, "y": y / 60}, "must be pixels"),
        (lambda t, x, y, p: {"x": x * 500 + 5000}, "not pixels"),
        (lambda t, x, y, p: {"y": y[:-1]}, "differ in length"),
    ],
)
def test_bad_arrays_are_refused_by_cause(tmp_path, changes, cause):
    events = camera_events()
    with pytest.raises(RecordingError, match=cause):
        all_events(saved(tmp_path, "npz", named(events, **changes(*columns(events)))))


def test_bare_columns_with_y_first_are_not_turned_on_their_side(tmp_path):
    events = camera_events(size=(240, 180))
    t, x, y, on = columns(events)
    np.save(path := tmp_path / "events.npy", np.column_stack([y, x, t, on]))
    with pytest.raises(RecordingError, match="--columns"):
        open_recording(path)
    assert_same_events(all_events(path, columns="y,x,t,p"), events)


def test_of_two_tables_the_user_chooses(tmp_path):
    first = camera_events(1)
    second = camera_events(2)
    scipy.io.savemat(path := tmp_path / "atis.mat", {"TD": named(first), "EM": named(second)})
    with pytest.raises(RecordingError, match="--topic from /EM, /TD"):
        open_recording(path)
    assert_same_events(all_events(path, topic="TD"), first)


def test_one_column_stands_for_its_folder_and_a_whole_table_for_itself(tmp_path):
    events = camera_events()
    folder = saved(tmp_path, "folder", named(events))
    np.save(folder / "t_sorted.npy", np.column_stack(columns(events[:900])))
    assert_same_events(all_events(folder / "x.npy"), events)
    assert_same_events(all_events(folder / "t_sorted.npy"), events[:900])


def test_pickles_are_never_loaded(tmp_path):
    rows = np.zeros(9, [("t", "O"), ("x", "i2"), ("y", "i2"), ("p", "i2")])
    np.save(tmp_path / "events.npy", rows)
    with pytest.raises(RecordingError, match="Python objects"):
        open_recording(tmp_path / "events.npy")


def test_a_unit_for_a_format_that_has_its_own_is_not_ignored_in_silence(bag):
    assert "no effect" in evsnn("info", bag, "--time-unit", "ms").stderr
