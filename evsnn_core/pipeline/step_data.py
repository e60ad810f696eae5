"""The one interface of the stages, and the data that they exchange through it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from evsnn_core.arrays import Floats, Integers
from evsnn_core.camera.events import NS_PER_S, Events
from evsnn_core.camera.framing import Framing
from evsnn_core.camera.voxel import VoxelGrid, Weights
from evsnn_core.engines import Region
from evsnn_core.lines import Memory, Plane
from evsnn_core.pipeline.motion.analysis import MotionAnalysis
from evsnn_core.pipeline.motion.warp import warpable_plane
from evsnn_core.pipeline.schedule import Purpose, Window


class Stage(Protocol):
    """A stage's own state is private. Its inputs and results are fields of `StepData`."""

    def process(self, data: StepData) -> None: ...


def get_pixels(plane: Plane) -> Floats:
    """Return a one-channel plane as an [H, W] array that shares its memory."""
    return plane.view()[..., 0]


class StepData:
    """A field keeps its value until its stage runs again, or its default if that is disabled."""

    def __init__(self, grid: VoxelGrid, framing: Framing) -> None:
        self.grid = grid
        self.size = framing.height, framing.width
        self.event_weight = 1 / framing.binning**2
        self.sensor_pixel_count = framing.width * framing.height * framing.binning**2
        self.polarity_sums = Plane.of(grid.net[grid.sensor])
        """Of this window's events, whether or not the activity gate passes them."""
        self.motion = MotionAnalysis(*self.size, grid.threads)

        self.flicker_period_ns = 0
        self.flicker_fraction = 0.0
        """The fraction of the events that flicker causes."""
        self.has_strong_flicker = False
        self.preceding_events = Events.allocate()
        """Those of the flicker period before the window."""
        self.illumination_change = 0.0
        """In events per pixel."""
        self.polarity_ratio = 1.0
        """The camera's ON events for each OFF event."""
        self.window_scale = 1.0
        """The factor on `max_events_per_pixel` that the speed of the motion allows."""
        self.hot_pixel_count = 0
        self.tile_gains: Floats = np.ones_like(self.motion.tile_scores)
        """The fraction of each tile's accumulated events that reaches the network."""

        memory = Memory(grid.threads)
        self.image = warpable_plane(memory, *self.size)
        """The potentials of the image neurons. They are written back after a change."""
        self.average = warpable_plane(memory, *self.size)
        """The temporal average of the image, and the reference for the next optical flow."""
        self.output = memory.plane(*self.size)
        self.history_weights = memory.plane(*self.size)
        """From 0 to 1: how far each pixel may be averaged along the optical flow."""
        self._undo_log: list[tuple[object, np.ndarray, np.ndarray]] = []

    @property
    def weights(self) -> Weights:
        root = self.polarity_ratio**0.5
        return Weights(on=self.event_weight / root, off=self.event_weight * root)

    def begin_window(self, window: Window) -> None:
        """Reset the fields that describe one window only."""
        self.window = window
        self.updates_state = window.purpose is not Purpose.LOOK_AHEAD
        self.duration_s = (window.end_ns - window.start_ns) / NS_PER_S
        self.density = len(window.events) / self.sensor_pixel_count
        self.runs_network = False
        self.regions: Sequence[Region] = ()
        """The parts of the padded grid to step. If it is empty, the whole grid is stepped."""
        self.new_hot_pixels: tuple[Integers, ...] = ()
        """The row and the column indices of the pixels that were just found to be hot."""
        self.lost_ns = 0
        self.is_image_modified = False
        """Whether `image` differs from the engine's state."""
        self.is_image_replaced = False
        """Whether an APS frame has made earlier images obsolete."""
        self.has_new_image = False
        self.has_output = False

    def preserve(self, *buffers: Plane | np.ndarray) -> None:
        """Call this before changing state in place, so that a look-ahead can undo the change."""
        for buffer in () if self.updates_state else buffers:
            if not any(buffer is preserved for preserved, _, _ in self._undo_log):
                array = buffer.view() if isinstance(buffer, Plane) else buffer
                self._undo_log.append((buffer, array, array.copy()))

    def begin_image_update(self) -> Floats:
        """Return the pixels of `image`, for a change in place."""
        self.preserve(self.image)
        self.is_image_modified = True
        self.has_new_image = True
        return get_pixels(self.image)

    @contextmanager
    def undo_changes(self, stages: Iterable[Any]) -> Iterator[None]:
        """Restore all attributes and all preserved buffers at the end of the block."""
        snapshots = [(vars(owner), vars(owner).copy()) for owner in (self, self.motion, *stages)]
        try:
            yield
        finally:
            while self._undo_log:
                _, array, saved = self._undo_log.pop()
                array[...] = saved
            for attributes, saved_attributes in snapshots:
                attributes.update(saved_attributes)
