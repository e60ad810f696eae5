"""A small sensor's events, repeated to fill a larger one at the same density."""

from __future__ import annotations

import itertools

import numpy as np

from evsnn_core.camera.events import Events


def tiled(events: Events, source: tuple[int, int], size: tuple[int, int]) -> Events:
    """Fill a sensor of `size` with the events of one of `source`. Both are width and height."""
    corners = itertools.product(range(0, size[0], source[0]), range(0, size[1], source[1]))
    t_ns, x, y, polarity = events.arrays
    tiles = Events.join([Events.of(t_ns, x + left, y + top, polarity) for left, top in corners])
    tiles = tiles[(tiles.x < size[0]) & (tiles.y < size[1])]
    return tiles[np.argsort(tiles.t_ns, kind="stable")]
