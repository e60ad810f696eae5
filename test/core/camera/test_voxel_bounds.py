"""The voxel grid on invalid input. `test_bounds_checks.py` runs these again behind guard pages."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core import Events, EvsnnError
from evsnn_core.camera.framing import Framing
from evsnn_core.camera.voxel import VoxelGrid, Weights, bin_shares
from support import random_events

WIDTH = 11
HEIGHT = 6
coordinates = st.one_of(st.integers(0, 17), st.sampled_from([4095, 32768, 65535]))
times = st.integers(-(2**62), 2**62 - 1)
event_lists = st.lists(st.tuples(times, coordinates, coordinates, st.booleans()), min_size=1)


def create_events(rows):
    return Events.of(*zip(*rows, strict=True))


def select_on_sensor(events):
    return events[(events.x < WIDTH) & (events.y < HEIGHT)]


def create_grids(multiple, threads):
    return [VoxelGrid(WIDTH, HEIGHT, 3, multiple, threads) for _ in range(2)]


@given(event_lists, st.booleans(), st.sampled_from([1, 8]), st.integers(1, 3))
def test_fill_drops_off_sensor_events(rows, is_sorted, multiple, threads):
    events = create_events(sorted(rows) if is_sorted else rows)
    kept = select_on_sensor(events)
    actual, expected = create_grids(multiple, threads)
    actual.fill(events)
    expected.fill(kept)
    np.testing.assert_array_equal(actual.voxels, expected.voxels)
    polarity_sum = np.zeros_like(actual.net)
    np.add.at(polarity_sum[actual.sensor], (kept.y, kept.x), kept.polarity)
    np.testing.assert_allclose(actual.net, polarity_sum, atol=1e-4)


@given(event_lists, times, times, st.integers(1, 5), st.sampled_from([1, 8]))
def test_fill_by_table_drops_off_sensor_events(rows, start_ns, end_ns, row_count, multiple):
    events = create_events(rows)
    kept = select_on_sensor(events)
    shares = bin_shares(np.linspace(0, 1, row_count), 3)
    actual, expected = create_grids(multiple, threads=2)
    actual.fill_by_table([events[:1], events[1:]], (start_ns, end_ns), shares, Weights())
    expected.fill_by_table([kept], (start_ns, end_ns), shares, Weights())
    np.testing.assert_array_equal(actual.voxels, expected.voxels)
    assert actual.net.sum() == pytest.approx(kept.polarity.sum(dtype=int), abs=1e-3)


def test_off_sensor_endpoints_do_not_set_the_time_range():
    grid = VoxelGrid(WIDTH, HEIGHT, 3)
    grid.fill(Events.of([0, 50, 60, 900], [65535, 1, 2, 0], [0, 0, 0, HEIGHT], [1, 1, 0, 1]))
    assert grid.voxels[0, 1:3].tolist() == [[1, 0, 0], [0, 0, -1]]
    assert np.count_nonzero(grid.voxels) == 2


def test_bin_shares_clamps_non_finite_phases():
    shares = bin_shares(np.array([np.nan, -np.inf, np.inf]), 3)
    assert shares.tolist() == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]


def test_time_range_beyond_int64_is_rejected():
    events = Events.of([-(2**63), 2**63 - 1], [0, 0], [0, 0], [1, 1])
    with pytest.raises(EvsnnError, match="less than 2\\^63"):
        VoxelGrid(WIDTH, HEIGHT, 3).fill(events)


@pytest.mark.parametrize(
    ("name", "value"),
    [("bins", 1), ("bins", 2.0), ("width", 0), ("height", -3), ("multiple", 0), ("threads", 0)],
)
def test_invalid_grid_argument_is_rejected(name, value):
    with pytest.raises(EvsnnError, match=f"{name} must .* {value}"):
        VoxelGrid(**{"width": WIDTH, "height": HEIGHT, "bins": 3, name: value})


@pytest.mark.parametrize("shape", [(0, 3), (4, 2), (3,), (2, 3, 1)])
def test_table_of_wrong_shape_is_rejected(shape):
    events = random_events(0, 9, WIDTH, HEIGHT)
    with pytest.raises(EvsnnError, match="shares must have shape"):
        VoxelGrid(WIDTH, HEIGHT, 3).fill_by_table([events], (0, 9), np.ones(shape), Weights())


def test_fewer_than_two_bins_are_rejected():
    with pytest.raises(EvsnnError, match="bins must be at least 2, not 1"):
        bin_shares(np.zeros(3), 1)


@pytest.mark.parametrize("consumer", ["fill", "fill_by_table", "crop"])
def test_array_that_shrank_after_construction_is_rejected(consumer):
    events = random_events(0, 5000, WIDTH, HEIGHT)
    events.y.resize(3, refcheck=False)
    grid = VoxelGrid(WIDTH, HEIGHT, 3)
    consume = {
        "fill": grid.fill,
        "fill_by_table": lambda one: grid.fill_by_table([one], (0, 9), np.eye(3), Weights()),
        "crop": Framing.of(WIDTH, HEIGHT, "4x4+1+1", 2).apply,
    }[consumer]
    with pytest.raises(EvsnnError, match=r"\(5000,\) and y has \(3,\)"):
        consume(events)


@given(event_lists, st.integers(1, 3))
def test_framing_keeps_only_events_inside_the_crop(rows, binning):
    framing = Framing.of(WIDTH, HEIGHT, "7x4+2+1", binning)
    kept = framing.apply(create_events(rows))
    pixels = [((x - 2) // binning, (y - 1) // binning) for _, x, y, _ in rows]
    expected = [(x, y) for x, y in pixels if 0 <= x < 7 // binning and 0 <= y < 4 // binning]
    assert list(zip(kept.x.tolist(), kept.y.tolist(), strict=True)) == expected


def test_framing_rejects_negative_binning():
    with pytest.raises(EvsnnError, match="binning must be at least 1, not -2"):
        Framing(0, 0, -9, -1, -2).apply(random_events(0, 9))
