"""Turns a network's output into 8 bits, with black and white levels that move smoothly."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Bytes, Floats
from evsnn_core.camera.brightness import DARK_LEVEL
from evsnn_core.jit import kernel
from evsnn_core.lines import Plane
from evsnn_core.network.model import OutputScale

_CLIPPED_SHARE = 0.005
_SAMPLES = 6000
_WIDENING_SPEEDUP = 4
_MIN_CHANGE = 0.01
"""A sample has changed if it has moved by this fraction of the curve's `min_range`."""
_STATIC_FRACTION = 0.25
"""If fewer samples change, the median keeps its gray level. At twice as many it is free."""
_RELEASE_SPEEDUP = 8
_MAX_WIDENING = 1.5
"""Beyond this, an object is clipped, because the background would lose too much contrast."""


class _Curve(NamedTuple):
    min_range: float
    """Keeps a nearly flat picture from being stretched into noise."""
    bend: float
    """Log brightness looks washed out, so it is bent part of the way back."""


_CURVES: dict[OutputScale, _Curve] = {"intensity": _Curve(0.05, 0.0), "log": _Curve(1.0, 0.4)}

_SHOULDER = 0.75
"""Where true brightness starts to be compressed, if the events show more than a frame can."""


class Exposure(NamedTuple):
    """An output that is known to be `gain * (log brightness - level)`."""

    gain: float
    level: float


@kernel
def _quantize(
    image: Plane, black: np.float32, gain: np.float32, bend: np.float32, out: Bytes
) -> None:
    zero = np.float32(0)
    one = np.float32(1)
    for y in range(image.height):
        line = image.line(y)
        for x in range(image.width):
            level = min(max((line[x] - black) * gain, zero), one)
            out[y, x] = np.int32(level * (one - bend + bend * level) * np.float32(255) + one / 2)


class Tone:
    def __init__(self, scale: OutputScale, time_s: float) -> None:
        self._curve = _CURVES[scale]
        self.time_s = time_s
        self._levels: tuple[float, float] | None = None
        self._previous: Floats | None = None
        self._age_s = 0.0
        self._range: tuple[float, float] | None = None
        """The output that maps to black, and the span from there to white."""

    def apply(self, image: Floats, elapsed_s: float, exposure: Exposure | None = None) -> Bytes:
        """With an `exposure`, gray levels are those of the camera's own frames."""
        stride = max(1, round(math.sqrt(image.size / _SAMPLES)))
        picked = image[::stride, ::stride].flatten()
        sample = np.sort(picked)
        drift, changed_fraction = self._measure_change(picked)
        clipped = int(len(sample) * _CLIPPED_SHARE)
        black = float(sample[clipped])
        white = float(sample[-1 - clipped])
        self._age_s += elapsed_s
        pace = None
        if self._levels and self.time_s and self._age_s:
            # The first images change quickly, so the time constant starts out short.
            pace = elapsed_s / min(self.time_s, self._age_s / 2)
            old_black, old_white = (level + drift for level in self._levels)
            black += (old_black - black) * _remaining(pace, is_widening=black < old_black)
            white += (old_white - white) * _remaining(pace, is_widening=white > old_white)
        self._levels = black, white
        start, span = self._range = self._compute_range(sample, drift, changed_fraction, pace)
        if exposure:
            out = _as_exposed(image, exposure, white)
        else:
            out = np.empty(image.shape, np.uint8)
            bend = np.float32(self._curve.bend)
            _quantize(Plane.of(image), np.float32(start), np.float32(1 / span), bend, out)
        out.flags.writeable = False  # Held frames share it.
        return out

    def _compute_range(
        self, sample: Floats, drift: float, changed_fraction: float, pace: float | None
    ) -> tuple[float, float]:
        """Span the levels, but keep the median's gray level as far as the image is static."""
        assert self._levels
        black, white = self._levels
        span = max(white - black, self._curve.min_range)
        start = (black + white - span) / 2
        if self._range is None or pace is None:
            return start, span
        median = float(sample[len(sample) // 2])
        freedom = min(max(changed_fraction / _STATIC_FRACTION - 1, 0), 1)
        rate = freedom * (1 - _remaining(_RELEASE_SPEEDUP * pace, is_widening=False))
        old_start, old_span = self._range
        old_level = (median - old_start - drift) / old_span
        level = old_level + rate * ((median - start) / span - old_level)
        # An object widens the range on one side. Widening the other too keeps the level.
        needed = max((median - black) / max(level, 0.01), (white - median) / max(1 - level, 0.01))
        span = min(max(span, needed), _MAX_WIDENING * span) if pace else old_span
        return median - level * span, span

    def _measure_change(self, samples: Floats) -> tuple[float, float]:
        """Return the change that all samples share, and the fraction that changed otherwise."""
        previous = self._previous
        self._previous = samples
        if previous is None:
            return 0.0, 0.0
        changes = samples[::3] - previous[::3]
        changes.sort()
        middle = changes[len(changes) // 4 : -(len(changes) // 4) or None]
        common = float(middle.sum()) / len(middle)
        is_changed = abs(changes - common) > _MIN_CHANGE * self._curve.min_range
        return common, np.count_nonzero(is_changed) / len(changes)


def _as_exposed(image: Floats, exposure: Exposure, white: float) -> Bytes:
    """`white` is the output that should just reach 255, if it is brighter than a frame can be."""
    brightness = np.exp(image / exposure.gain + exposure.level) - DARK_LEVEL
    brightest = math.exp(white / exposure.gain + exposure.level) - DARK_LEVEL
    if brightest > 1:
        # This leaves the shoulder at the same slope, and reaches 1 at the brightest.
        over = np.maximum(brightness - _SHOULDER, 0)
        squeeze = 1 / (1 - _SHOULDER) - 1 / (brightest - _SHOULDER)
        brightness += over / (1 + squeeze * over) - over
    return np.asarray(np.clip(255 * brightness + 0.5, 0, 255), np.uint8)


def _remaining(pace: float, *, is_widening: bool) -> float:
    """Clipping loses detail, so the range widens sooner than it narrows."""
    return math.exp(-pace * (_WIDENING_SPEEDUP if is_widening else 1))
