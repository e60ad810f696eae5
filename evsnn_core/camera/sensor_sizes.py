"""The resolutions of common sensors."""

from __future__ import annotations

Size = tuple[int, int]
KNOWN_SIZES = (
    (128, 128),
    (240, 180),
    (304, 240),
    (320, 240),
    (320, 320),
    (346, 260),
    (640, 480),
    (1280, 720),
    (1280, 800),
)
MIN_EXTENT_FRACTION = 0.95
"""Events that span this fraction of a side are considered to span all of it."""


def known_size(extent: Size) -> Size | None:
    """The common sensor that events of this extent nearly fill."""
    for size in KNOWN_SIZES:
        if all(
            MIN_EXTENT_FRACTION * side <= reach <= side
            for reach, side in zip(extent, size, strict=True)
        ):
            return size
    return None
