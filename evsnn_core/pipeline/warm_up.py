"""Compiles or loads every kernel at the start, so that a live stream never waits for one."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from evsnn_core.camera.events import NS_PER_MS, Events
from evsnn_core.network.model import Model
from evsnn_core.pipeline.motion.analysis import TILE
from evsnn_core.pipeline.preprocessing.hot_pixels import replace_by_neighbours
from evsnn_core.pipeline.reconstructor import Reconstructor
from evsnn_core.settings import Settings

_SIDE = 2 * TILE
_AMONG_STRAYS_NS = 20


def warm_up(model: Model, settings: Settings) -> None:
    """Reconstruct a few events on a tiny sensor, in each way that the settings allow."""
    plain = Settings(engine=settings.engine, threads=settings.threads, precision=settings.precision)
    if settings.device != "cpu":
        # A GPU compiles for each size, but a missing one can be reported now.
        Reconstructor(1, 1, model, replace(plain, device=settings.device))
    events = _strays_then_block()
    for fuses in {False, settings.fuse_frames}:
        chosen = replace(plain, fuse_frames=fuses)
        reconstructor = Reconstructor(
            _SIDE, _SIDE, model, chosen, at_ns=[_AMONG_STRAYS_NS, len(events)], steps_at_frames=True
        )
        if fuses:
            reconstructor.fuse(0, np.zeros((_SIDE, _SIDE), np.uint8))
        reconstructor.push(reconstructor.framing.apply(events))
        reconstructor.flush()
    _warm_up_rare_stages(model, plain)


def _strays_then_block() -> Events:
    """Make events, one a nanosecond, that the hold first gathers and then releases."""
    pixels = _SIDE**2
    strays = np.arange(0, pixels, 9)
    bright_block = np.tile(np.arange(pixels // 3), 3)
    y, x = np.divmod(np.append(strays, bright_block), _SIDE)
    return Events.of(np.arange(len(x)), x, y, np.ones(len(x)))


def _warm_up_rare_stages(model: Model, settings: Settings) -> None:
    """Reconstruct flicker, a rise of the illumination, and then motion with a hot pixel."""
    side = 4 * TILE
    y, x = np.divmod(np.arange(side**2), side)
    step_ns = 5 * NS_PER_MS
    flicker = [np.full(len(x), index % 2 * 2 - 1) for index in range(14)]
    brightening = [np.ones(len(x), int)] * 6
    squares = [(x + index // 3) // 8 % 2 ^ y // 8 % 2 for index in range(60)]
    motion = [np.where(x + y == 0, 1, change) for change in np.diff(squares, axis=0)]
    reconstructor = Reconstructor(side, side, model, settings)
    for index, polarity in enumerate([*flicker, *brightening, *motion]):
        times_ns = index * step_ns + np.arange(len(x)) * step_ns // len(x)
        reconstructor.push(Events.of(times_ns, x, y, polarity)[polarity != 0])
    # Whether these are reached depends on the model's image.
    reconstructor.stages.chain.data.grid.uncancelled_events()
    replace_by_neighbours(np.zeros((2, 3, 1), np.float32)[:, :2], *np.zeros((2, 0), np.int64))
