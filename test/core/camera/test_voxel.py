"""Summing events into a voxel grid."""

import array_api_compat.numpy as xp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core import Events
from evsnn_core.camera.voxel import VoxelGrid, standardize
from support import random_events


@given(st.integers(0, 999), st.integers(2, 7), st.integers(1, 200), st.sampled_from([1, 10**8]))
def test_the_grid_follows_the_papers_formula(seed, bins, count, span_ns):
    events = random_events(seed, count, 9, 5, span_ns, start_ns=1_700_000_000 * 10**9)
    grid = VoxelGrid(9, 5, bins, multiple=8)
    grid.fill(events)
    elapsed = events.t_ns - events.t_ns[0]
    position = (bins - 1) * elapsed / max(elapsed[-1], 1)
    weights = np.maximum(0, 1 - abs(np.arange(bins) - position[:, None]))
    expected = np.zeros((8, 16, bins))
    np.add.at(expected, (events.y + 2, events.x + 4), events.polarity[:, None] * weights)
    np.testing.assert_allclose(grid.voxels, expected, atol=1e-5)
    np.testing.assert_allclose(grid.net, expected.sum(2), atol=1e-5)


def test_standardizing_touches_only_voxels_that_are_set():
    result = standardize(xp, np.array([[[0, 1, 2, 6]]], np.float32)).ravel()
    np.testing.assert_allclose(result, np.array([0, -2, -1, 3]) / np.sqrt(7), rtol=1e-6)


def test_a_grid_with_no_spread_is_left_alone():
    for values in ([0, 0, 0], [0, 1, 0], [2, 2, 0]):
        assert standardize(xp, np.array([[values]], np.float32)).ravel().tolist() == values


@given(st.integers(0, 999), st.integers(0, 3000), st.integers(2, 9))
def test_the_grid_does_not_depend_on_threads_or_on_how_events_lie_in_memory(seed, count, threads):
    events = random_events(seed, 2 * count, 9, 5, 10**8)[::2]
    alone = VoxelGrid(9, 5, 3)
    alone.fill(Events(*(array.copy() for array in events.arrays)))
    together = VoxelGrid(9, 5, 3, threads=threads)
    together.fill(random_events(seed + 1, 50, 9, 5, 10**8))
    together.fill(events)
    np.testing.assert_array_equal(together.voxels, alone.voxels)
    assert together.net.sum() == pytest.approx(events.polarity.sum(dtype=int), abs=0.01)


@given(st.integers(0, 999), st.integers(0, 400))
def test_each_pixels_sum_is_right_however_few_the_events(seed, count):
    grid = VoxelGrid(40, 30, 3, threads=2)
    grid.fill(random_events(seed + 1, 2000, 40, 30, 10**8))
    events = random_events(seed, count, 40, 30, 10**8)
    grid.fill(events)
    expected = np.zeros((30, 40))
    np.add.at(expected, (events.y, events.x), events.polarity)
    np.testing.assert_allclose(grid.net, expected, atol=1e-5)
