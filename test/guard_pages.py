"""A pytest plugin that puts the buffers of raw-pointer kernels next to inaccessible pages.

Numba checks no bounds on raw pointers. Here a read or a write outside a buffer is a segmentation
fault. Each test runs twice: with the guard page directly before each buffer, and directly after.
"""

import ctypes
import math
import mmap

import numpy as np
import pytest

from evsnn_core.camera import voxel
from evsnn_core.lines import Memory, Program, padded

GUARD_BYTES = 1 << 24
"""Longer than the offset of any uint16 coordinate in the tests' grids. It is never committed."""
_CACHE_LINE_BYTES = 64
_PROT_NONE = 0
_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def allocate_guarded(shape, dtype, side, alignment=1):
    """Return zeros that touch a guard region at their `side`, which is "start" or "end"."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    data_bytes = padded(byte_count, mmap.PAGESIZE)
    mapping = np.frombuffer(mmap.mmap(-1, data_bytes + 2 * GUARD_BYTES), np.uint8)
    for offset in (0, GUARD_BYTES + data_bytes):
        if _mprotect(mapping.ctypes.data + offset, GUARD_BYTES, _PROT_NONE):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    start = GUARD_BYTES + (data_bytes - padded(byte_count, alignment) if side == "end" else 0)
    return mapping[start : start + byte_count].view(dtype).reshape(shape)


@pytest.fixture(autouse=True, params=["start", "end"])
def guard_side(request, monkeypatch):
    side = request.param
    input_copies = []  # Kernels hold only their addresses.
    initialize_grid = voxel.VoxelGrid.__init__
    encode_parts = voxel.words_of
    bind_buffer = Program.point

    def copy_input(array):
        input_copies.append(allocate_guarded(array.shape, array.dtype, side))
        input_copies[-1][...] = array
        return input_copies[-1]

    def allocate_zeros(_, count, dtype=np.float32):
        return allocate_guarded((count,), dtype, side, _CACHE_LINE_BYTES)

    def initialize_guarded_grid(grid, *arguments, **options):
        initialize_grid(grid, *arguments, **options)
        grid.voxels = allocate_guarded(grid.voxels.shape, np.float32, side)
        grid.net = allocate_guarded(grid.net.shape, np.float32, side)

    def encode_guarded_parts(parts):
        return encode_parts([list(map(copy_input, arrays)) for arrays in parts])

    def bind_guarded_buffer(program, placeholder, array):
        bind_buffer(program, placeholder, copy_input(array))

    monkeypatch.setattr(Memory, "zeros", allocate_zeros)
    monkeypatch.setattr(voxel.VoxelGrid, "__init__", initialize_guarded_grid)
    monkeypatch.setattr(voxel, "words_of", encode_guarded_parts)
    monkeypatch.setattr(Program, "point", bind_guarded_buffer)
    return side
