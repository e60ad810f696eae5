"""Planes, which are the pictures that operations read and write, and the memory that holds them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike, NDArray

LANES = 16
"""The floats in a cache line, and in the widest register."""
HALO = 4
"""Pixels of zeros before and after each line, so that a convolution needs no test for the edge."""
BITS = np.uint8
"""A plane of this type holds one bit for each value."""

_LINE_BYTES = 64
_SPARE_PIXELS = 40
"""After a line. An operation that takes several pixels at once may run this far past the end."""
_BLOCK_BYTES = 8 << 20
"""NumPy asks the system to keep an array of this size in huge pages, which are quicker to find.

The first blocks are smaller, so that a small program does not have to clear so much.
"""


class Plane(NamedTuple):
    """A picture of [height, width, channels]. Pixel x of a line starts at value `x * pixel`."""

    start: NDArray[Any]
    """The memory from the first pixel on. To an operation it is a pointer."""
    height: int
    width: int
    channels: int
    pixel: int
    """Values from one pixel to the next. With 0, all pixels of a line are the same one."""
    pitch: int
    """Elements of `start` from one line to the next. With 0, all lines are the same one."""
    ring: int = -1
    """If only the last few lines are kept, one less than their count, which is a power of two."""
    per_thread: int = 0
    """If each thread has lines of its own, the elements from one thread's to the next."""

    @classmethod
    def of(cls, array: NDArray[Any]) -> Plane:
        """Over [height, width] or [height, width, channels], with no halo. Lines may lie apart.

        It shares the array's memory, unless there are gaps within a line.
        """
        height, width, *rest = array.shape
        channels = math.prod(rest)
        if not array[0].flags.c_contiguous or array.strides[0] < 0:
            array = array.copy()
        pitch = array.strides[0] // array.itemsize
        span = (height - 1) * pitch + width * channels
        start = as_strided(array, (span,), (array.itemsize,))
        return cls(start, height, width, channels, channels, pitch)

    def line(self, y: int) -> NDArray[Any]:
        return self.start[(y & self.ring) * self.pitch :]

    def part(self, first: int, channels: int) -> Plane:
        """Some of the channels."""
        return self._replace(start=self.start[first:], channels=channels)

    def view(self) -> NDArray[Any]:
        """The plane as an array of [height, width, channels] that shares its memory."""
        shape = self.height, self.width, self.channels
        strides = np.multiply((self.pitch, self.pixel, 1), self.start.itemsize)
        return np.ndarray(shape, self.start.dtype, self.start, strides=tuple(strides))


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


class Memory:
    """Gives out planes and constants, all of which start on a cache line and hold zeros."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._free = np.zeros(0, np.uint8)
        self._given_bytes = 0

    def zeros(self, count: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        size = count * np.dtype(dtype).itemsize
        reserved = padded(size, _LINE_BYTES)
        self._given_bytes += reserved
        if reserved > len(self._free):
            usual = min(2 * self._given_bytes, _BLOCK_BYTES)
            block = np.zeros(max(reserved, usual) + _LINE_BYTES, np.uint8)
            self._free = block[-block.ctypes.data % _LINE_BYTES :]
        taken = self._free[:size]
        self._free = self._free[reserved:]
        return taken.view(dtype)

    def constants(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """A flat copy."""
        kept = self.zeros(np.size(values), dtype)
        kept[:] = np.ravel(values)
        return kept

    def plane(
        self,
        height: int,
        width: int,
        channels: int = 1,
        pixel: int | None = None,
        dtype: DTypeLike = np.float32,
        halo: int = HALO,
    ) -> Plane:
        """Unless `pixel` says otherwise, pixels follow one another without a gap."""
        pixel = pixel or channels
        pixel_elements = pixel // 8 if dtype == BITS else pixel
        line_elements = _LINE_BYTES // np.dtype(dtype).itemsize
        before = padded(halo * pixel_elements, line_elements)
        pitch = before + padded((width + _SPARE_PIXELS) * pixel_elements, line_elements)
        start = self.zeros(before + height * pitch, dtype)[before:]
        return Plane(start, height, width, channels, pixel, pitch)

    def ring(
        self,
        kept: int,
        height: int,
        width: int,
        channels: int = 1,
        pixel: int | None = None,
        dtype: DTypeLike = np.float32,
    ) -> Plane:
        """A plane of which each thread keeps only its last `kept` lines, so they stay in cache."""
        kept = 1 << (kept - 1).bit_length()
        lines = self.plane(kept * self.threads, width, channels, pixel, dtype)
        return lines._replace(height=height, ring=kept - 1, per_thread=kept * lines.pitch)

    def scratch(
        self,
        height: int,
        width: int,
        channels: int = 1,
        pixel: int | None = None,
        dtype: DTypeLike = np.float32,
    ) -> Plane:
        """A plane whose lines only go from one operation to the next in the same pass."""
        return self.ring(1, height, width, channels, pixel, dtype)
