"""Sums a window's events into the voxel grid that the network reads (section 3.1).

A grid is [H, W, bins], so that the bins of one pixel lie side by side in memory.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from evsnn_core.arguments import check_integer, check_type
from evsnn_core.arrays import Array, Doubles, Floats
from evsnn_core.camera.events import Events
from evsnn_core.camera.voxel_bands import (
    CHUNK,
    LOOK_AHEAD,
    MOST_PARTS,
    WORDS_OF_A_PART,
    FillBand,
    deposit,
    words_of,
)
from evsnn_core.errors import RecordingError, SettingsError
from evsnn_core.jit import kernel
from evsnn_core.lines import LANES, Memory, Pass, Plane, Program
from evsnn_core.schema import Schema


class InputSpec(Schema, frozen=True):
    """How a window of events becomes a network's input.

    A network with fewer input channels than `bins` takes several steps for each window.
    """

    bins: Annotated[int, Meta(ge=2, le=64)]
    standardize: bool


class Weights(NamedTuple):
    """What one ON event adds to a pixel, and what one OFF event takes from it."""

    on: float = 1.0
    off: float = 1.0


_MIN_BINS = 2
_MAX_SPAN_NS = np.iinfo(np.int64).max
_EVEN = Weights()
_NO_TABLE = np.zeros(0, np.float32)


@kernel
def _sampled_size(net: Floats) -> float:
    """Estimate the sum of the magnitudes from every fourth line."""
    sizes = np.zeros(net.shape[1], np.float32)
    for y in range(0, net.shape[0], 4):
        for x in range(net.shape[1]):
            sizes[x] += abs(net[y, x])
    return 4 * float(sizes.sum())


def bin_shares(phases: Doubles, bins: int) -> Floats:
    """[phases, bins]: the grid's weights for an event at each of these phases of a window."""
    return _compute_bin_shares(phases, check_integer("bins", bins, minimum=_MIN_BINS))


@kernel
def _compute_bin_shares(phases: Doubles, bins: int) -> Floats:
    shares = np.zeros((len(phases), bins), np.float32)
    for index, phase in enumerate(phases):
        deposit(shares[index], bins, phase, 1.0)
    return shares


class _Filler:
    """The program that fills one grid, with or without a table."""

    def __init__(self, grid: VoxelGrid, threads: int, *, by_table: bool) -> None:
        voxels = Plane.of(grid.voxels)
        top, left = grid.corner
        sensor_height, sensor_width = grid.net[grid.sensor].shape
        self._adding = FillBand(
            voxels,
            Plane.of(grid.net),
            bands=threads,
            top=top,
            left=left,
            sensor_width=sensor_width,
            sensor_height=sensor_height,
            parts=np.zeros(MOST_PARTS * WORDS_OF_A_PART, np.int64),
            start_ns=np.zeros(1, np.int64),
            filling=np.zeros(4),
            table=np.zeros(0, np.float32),
            by_table=by_table,
            bins=voxels.channels,
            chosen=Memory(threads).scratch(1, CHUNK + LOOK_AHEAD, 2, dtype=np.int64),
        )
        self._program = Program([Pass(threads, [self._adding])], threads)

    def run(
        self, parts: Sequence[Events], times_ns: tuple[int, int], weights: Weights, table: Floats
    ) -> None:
        start_ns, end_ns = times_ns
        if end_ns - start_ns > _MAX_SPAN_NS:
            raise RecordingError(
                f"a window must span less than 2^63 ns, but it runs from {start_ns} to {end_ns}"
            )
        arrays = [list(map(np.ascontiguousarray, part.arrays)) for part in parts]
        self._adding.parts[:] = words_of(arrays)
        self._adding.start_ns[0] = start_ns
        self._adding.filling[:] = max(end_ns - start_ns, 1), *weights, len(table)
        self._program.point(self._adding.table, table)
        self._program.run()


class VoxelGrid:
    """A reusable grid, with the sensor centred in zeros up to a multiple of `multiple`."""

    def __init__(
        self, width: int, height: int, bins: int, multiple: int = 1, threads: int = 1
    ) -> None:
        width = check_integer("width", width, minimum=1)
        height = check_integer("height", height, minimum=1)
        bins = check_integer("bins", bins, minimum=_MIN_BINS)
        multiple = check_integer("multiple", multiple, minimum=1)
        self._size = width, height
        spare_y = -height % multiple
        spare_x = -width % multiple
        top = (spare_y + 1) // 2
        left = (spare_x + 1) // 2
        self.corner = top, left
        self.sensor = np.s_[top : top + height, left : left + width]
        self.voxels: Floats = np.zeros((height + spare_y, width + spare_x, bins), np.float32)
        lines, columns, _ = self.voxels.shape
        with_spare = np.zeros(lines * columns + 2 * LANES, np.float32)
        self.net: Floats = with_spare[LANES:-LANES].reshape(lines, columns)
        """ON less OFF events at each pixel. A vector may be read at or just before any of them."""
        self.threads = check_integer("threads", threads, minimum=1)

    @functools.cached_property
    def _exact_filler(self) -> _Filler:
        return _Filler(self, self.threads, by_table=False)

    @functools.cached_property
    def _table_filler(self) -> _Filler:
        return _Filler(self, self.threads, by_table=True)

    def fill(self, events: Events, weights: Weights = _EVEN) -> None:
        """Drop off-sensor events. The bins span the first to the last of the others."""
        check_type("events", events, Events)
        events.validate()
        self._exact_filler.run([events], self._find_time_range(events), weights, _NO_TABLE)

    def fill_by_table(
        self, parts: Sequence[Events], times_ns: tuple[int, int], shares: Floats, weights: Weights
    ) -> None:
        """Each row of `shares` [rows, bins] is for an equal part of the time in `times_ns`."""
        table = np.ascontiguousarray(shares, np.float32)
        bins = self.voxels.shape[2]
        if table.shape[1:] != (bins,) or not len(table):
            raise SettingsError(f"shares must have shape (1 or more, {bins}), not {table.shape}")
        if len(parts) > MOST_PARTS:
            raise SettingsError(f"parts must have at most {MOST_PARTS} items, not {len(parts)}")
        for events in parts:
            events.validate()
        self._table_filler.run(parts, times_ns, weights, table)

    def _find_time_range(self, events: Events) -> tuple[int, int]:
        """Return the times of the first and the last on-sensor event."""
        width, height = self._size
        t_ns, x, y, _ = events.arrays
        # Testing only the endpoints first keeps the usual case free of a pass over all events.
        if len(t_ns) and (max(x[0], x[-1]) >= width or max(y[0], y[-1]) >= height):
            t_ns = t_ns[(x < width) & (y < height)]
        return (int(t_ns[0]), int(t_ns[-1])) if len(t_ns) else (0, 0)

    def uncancelled_events(self) -> float:
        """About how many are left once each pixel's ON and OFF events have met."""
        return _sampled_size(self.net)


def standardize(xp: Any, voxels: Array) -> Array:
    """Bring the non-zero voxels of each grid (the last three axes) to mean 0 and deviation 1."""

    def total(values: Array) -> Array:
        return xp.sum(values, axis=(-3, -2, -1), keepdims=True)

    is_set = xp.astype(voxels != 0, voxels.dtype)
    count = xp.clip(total(is_set), 1, None)
    centred = (voxels - total(voxels) / count) * is_set
    deviation = xp.sqrt(total(centred * centred) / xp.clip(count - 1, 1, None))
    return xp.where(deviation > 1e-6, centred / xp.clip(deviation, 1e-6, None), voxels)
