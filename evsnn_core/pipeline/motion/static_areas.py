"""Finds static areas: texture that causes no events."""

from __future__ import annotations

from typing import NamedTuple

from evsnn_core.arrays import Floats
from evsnn_core.jit import kernel
from evsnn_core.lines import Plane
from evsnn_core.lines.simd import absolute, load, total, zeros
from evsnn_core.network.graph import EVENT_STEP
from evsnn_core.pipeline.motion.analysis import BLOCK

MIN_TEXTURE = 0.08
"""The mean difference in log intensity between pixels that are two apart."""
_MIN_TEXTURED_TILES = 4
_MAX_ACTIVE_FRACTION = 0.42
_MAX_ACTIVE_FRACTION_ONCE_STATIC = 0.6
"""Of the textured tiles. Noise takes one in six above a score of 1, and a slow pan most."""
MISSING_EVENTS = 0.5
"""A block is static once it lacks this many events per pixel."""
_OBSERVED_EVENT_WEIGHT = 20


class MeasureBlocks(NamedTuple):
    """From every second row. The last blocks overlap those before them."""

    x_texture: Plane
    y_texture: Plane
    densities: Plane
    image: Plane
    polarity_sums: Plane

    def run(self, y: int) -> None:
        like = zeros(BLOCK)
        top = min(y * BLOCK, self.image.height - BLOCK - 2)
        for block in range(self.densities.width):
            x = min(block * BLOCK, self.image.width - BLOCK - 2)
            across = down = events = like
            for row in range(top, top + BLOCK, 2):
                centre = load(like, self.image.line(row), x)
                across += absolute(load(like, self.image.line(row), x + 2) - centre)
                down += absolute(load(like, self.image.line(row + 2), x) - centre)
                events += absolute(load(like, self.polarity_sums.line(row), x))
                events += absolute(load(like, self.polarity_sums.line(row + 1), x))
            self.x_texture.line(y)[block] = total(across) * (2 / BLOCK**2)
            self.y_texture.line(y)[block] = total(down) * (2 / BLOCK**2)
            self.densities.line(y)[block] = total(events) * (1 / BLOCK**2)


@kernel
def detect_static_camera(blocks: Floats, tile_scores: Floats, was_static: bool) -> bool:
    """`blocks` holds the three results of `MeasureBlocks`."""
    limit = _MAX_ACTIVE_FRACTION_ONCE_STATIC if was_static else _MAX_ACTIVE_FRACTION
    # An edge causes no events as it moves along itself, so each direction needs evidence.
    for axis in range(2):
        texture = blocks[axis]
        textured_count = active_count = all_active_count = 0
        for row in range(tile_scores.shape[0]):
            for column in range(tile_scores.shape[1]):
                y, x = 2 * row, 2 * column
                summed = (
                    texture[y, x] + texture[y, x + 1] + texture[y + 1, x] + texture[y + 1, x + 1]
                )
                is_active = tile_scores[row, column] > 1
                all_active_count += is_active
                textured_count += summed > 4 * MIN_TEXTURE
                active_count += is_active and summed > 4 * MIN_TEXTURE
        is_busy = all_active_count > 2 / 3 * tile_scores.size
        if is_busy or textured_count < _MIN_TEXTURED_TILES or active_count > limit * textured_count:
            return False
    return True


@kernel
def count_missing_events(
    missing: Floats, blocks: Floats, dx: float, dy: float, noise: float
) -> None:
    """Add what a camera motion of (`dx`, `dy`) predicts, and subtract what was observed."""
    for y in range(missing.shape[0]):
        for x in range(missing.shape[1]):
            x_texture, y_texture = blocks[0, y, x], blocks[1, y, x]
            predicted = (x_texture * abs(dx) + y_texture * abs(dy)) / (2 * EVENT_STEP) - 0.1
            is_textured = min(x_texture, y_texture) > MIN_TEXTURE
            gain = min(max(predicted, 0), MISSING_EVENTS) * is_textured
            loss = _OBSERVED_EVENT_WEIGHT * max(blocks[2, y, x] - noise, 0)
            missing[y, x] = min(max(missing[y, x] + gain - loss, 0), 2 * MISSING_EVENTS)
