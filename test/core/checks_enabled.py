"""Proves that the checks are on. These tests pass only under `test_bounds_checks.py`."""

import errno
import os

import numpy as np
import pytest

from evsnn_core import Events
from evsnn_core.camera.voxel import VoxelGrid
from evsnn_core.io.messages import words
from evsnn_core.lines import Memory


def test_numba_checks_bounds():
    # The slices lie in longer arrays, so this is harmless if the kernel is unchecked.
    short_output = Events.allocate(8)[:1].arrays
    with pytest.raises(IndexError):
        words.mono(np.zeros(2, np.int64), 0, short_output)


def test_guard_pages_touch_the_buffers(guard_side):
    grid = VoxelGrid(5, 3, 2)
    for array in (grid.voxels.ravel(), grid.net.ravel(), Memory(1).zeros(16)):
        inside = array.view(np.uint8) if guard_side == "end" else array.view(np.uint8)[::-1]
        outside = np.lib.stride_tricks.as_strided(inside, (len(inside) + 1,))[-1:]
        # A system call reports an inaccessible address where a load would crash.
        reader, writer = os.pipe()
        with os.fdopen(reader, "rb"), os.fdopen(writer, "wb", buffering=0) as pipe:
            assert pipe.write(inside[-1:]) == 1
            with pytest.raises(OSError, match=os.strerror(errno.EFAULT)):
                pipe.write(outside)
