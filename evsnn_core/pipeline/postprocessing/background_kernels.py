"""The operations of the background model. Each processes one row of tiles."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evsnn_core.jit import inlined
from evsnn_core.lines import Fixed, Plane
from evsnn_core.lines.simd import (
    absolute,
    clip,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    shifted,
    store,
    total,
    where_reached,
    zeros,
)
from evsnn_core.network.graph import EVENT_STEP
from evsnn_core.pipeline.motion.analysis import TILE
from evsnn_core.pipeline.motion.neighbours import nearest_line

# The channels of a tile that `background.py` sets, and then those that the kernels set.
THRESHOLD, NEIGHBOUR_WEIGHT, LEAK, STALE_RETENTION = range(4)
IS_FORCED, COVER_LIMIT, SHOWS_POINTS, REMOVES_TRAILS = range(4, 8)
EVENT_COUNT, BIAS, PIXEL_COUNT, SIGNIFICANT_EVENTS, MAX_PEAK, IS_LIVE, CHANGE = range(8, 15)
CHANNEL_COUNT = 15

MIN_PEAK = 0.2
"""All amplitudes are in events, as means over 5x5 pixels."""
_RETURNED_FRACTION = 0.4
"""Below this fraction of its peak, a change is the residue of an object that has passed."""
_QUANTISATION = 1.15
_MIN_TRAIL_PEAK = 1.5
_MIN_FAST_DENSITY = 0.7
_MAX_BLURRED_PEAK = 3.5
"""A fast object's events cancel within a window, so their total counts as a peak up to this."""
_TRAIL_FRACTION = 0.55


@inlined
def _compute_box_mean(plane: Plane, y: int, x: int, radius: int, of_magnitudes: bool) -> Any:
    sums = zeros(TILE)
    for row in range(y - radius, y + radius + 1):
        for column in range(x - radius, x + radius + 1):
            values = load(sums, nearest_line(plane, row), column)
            sums += absolute(values) if of_magnitudes else values
    return sums * (1 / (2 * radius + 1) ** 2)


class AccumulateChanges(NamedTuple):
    background: Plane
    changes: Plane
    """The polarity sums since the background was stored."""
    retention: Plane
    events: Plane
    """The window's event counts."""
    deviations: Plane
    """Of the network's image from the background."""
    tiles: Plane
    image: Plane
    polarity_sums: Plane
    voxels: Plane
    bins: Fixed

    def run(self, y: int) -> None:
        like = zeros(TILE)
        for index in range(self.tiles.width):
            tile = shifted(self.tiles.line(y), index * CHANNEL_COUNT)
            x = index * TILE
            is_inside = where_reached(lane_numbers(like), self.image.width - x, 0, 1)
            counts = sums = maxima = like
            for row in range(y * TILE, min((y + 1) * TILE, self.image.height)):
                events = load(like, self.polarity_sums.line(row), x) * is_inside
                kept = (
                    load(like, self.retention.line(row), x) if tile[IS_LIVE] else like + tile[LEAK]
                )
                change = load(like, self.changes.line(row), x) * kept
                change = where_reached(absolute(change), 1e-3, change, 0) + events
                store(self.changes.line(row), x, change)
                store(self.events.line(row), x, absolute(events))
                counts += absolute(events)
                sums += where_reached(kept, tile[LEAK] + 0.01, 0, clip(change, -2, 2))
                maxima = maximum(maxima, absolute(change))
                if tile[REMOVES_TRAILS]:
                    deviation = load(like, self.image.line(row), x)
                    deviation = deviation - load(like, self.background.line(row), x)
                    store(self.deviations.line(row), x, deviation * is_inside / EVENT_STEP)
                    _add_cancelled_events(self, row, x)
            tile[EVENT_COUNT] = total(counts)
            tile[BIAS] = abs(total(sums)) / TILE**2
            may_be_significant = largest(maxima) > tile[THRESHOLD] / 3
            tile[IS_LIVE] = may_be_significant or tile[IS_FORCED] or tile[MAX_PEAK] > MIN_PEAK


@inlined
def _add_cancelled_events(planes: AccumulateChanges, y: int, left: int) -> None:
    """The time bins show a part of the events that cancel within the window."""
    for x in range(left, min(left + TILE, planes.events.width)):
        count = np.float32(0)
        for index in range(x * planes.bins, (x + 1) * planes.bins):
            count += abs(planes.voxels.line(y)[index])
        planes.events.line(y)[x] = max(planes.events.line(y)[x], count)


class RestoreBackground(NamedTuple):
    background: Plane
    changes: Plane
    retention: Plane
    events: Plane
    deviations: Plane
    tiles: Plane
    image: Plane
    peaks: Plane
    history_weights: Plane

    def run(self, y: int) -> None:
        like = zeros(TILE)
        for index in range(self.tiles.width):
            tile = shifted(self.tiles.line(y), index * CHANNEL_COUNT)
            x = index * TILE
            pixel_counts = event_counts = peaks = image_changes = like
            for row in range(y * TILE, min((y + 1) * TILE, self.image.height) * int(tile[IS_LIVE])):
                change = load(like, self.changes.line(row), x)
                mean = _compute_box_mean(self.changes, row, x, 1, False)
                cover = _compute_box_mean(self.changes, row, x, 2, True)
                peak, trail, returned = _update_peak(self, tile, row, x, cover)
                was_significant = load(like, self.retention.line(row), x) - tile[LEAK]
                # Noise forms small clusters by chance, so neighbours count fully only near motion.
                gain = where_reached(was_significant, 0.01, 1, tile[NEIGHBOUR_WEIGHT])
                support = absolute(mean * 9 - change) * gain + absolute(change) * 0.8
                significance = clip(support * (2 / tile[THRESHOLD]) - 1.5, 0, 1)
                significance = significance - significance * returned
                if tile[STALE_RETENTION] < 1:
                    significance = where_reached(absolute(change), _QUANTISATION, significance, 0)
                amplitude = maximum(absolute(change), cover)
                _update_retention(self, tile, row, x, amplitude, significance, returned)

                # Inside an object, differences of less than two events are quantisation noise.
                is_similar = clip(like + 2 - absolute(mean - change), 0, 1)
                smoothing = clip(mean - change, -0.5, 0.5) * clip(cover * 2 - 1, 0, 1) * is_similar
                shown = (change + smoothing) * significance
                # A point is updated once more after it has lost its significance.
                is_point = where_reached(maximum(significance, was_significant), 0.01, 1, 0)
                target = load(like, self.background.line(row), x) + shown * EVENT_STEP
                weight = clip(like + tile[COVER_LIMIT] - cover, 0, 1)
                weight = maximum(maximum(weight, trail), is_point * tile[SHOWS_POINTS])
                weight = where_reached(lane_numbers(like), self.image.width - x, 0, weight)
                current = load(like, self.image.line(row), x)
                store(self.image.line(row), x, current + weight * (target - current))
                history = load(like, self.history_weights.line(row), x)
                store(self.history_weights.line(row), x, history - history * weight)

                pixel_counts += where_reached(absolute(change), 0.5, significance, 0)
                event_counts += load(like, self.events.line(row), x) * significance
                peaks = maximum(peaks, peak)
                image_changes = maximum(image_changes, absolute(weight * (target - current)))
            tile[PIXEL_COUNT] = total(pixel_counts)
            tile[SIGNIFICANT_EVENTS] = total(event_counts)
            tile[MAX_PEAK] = largest(peaks)
            tile[CHANGE] = largest(image_changes)


@inlined
def _update_peak(planes: RestoreBackground, tile: Any, y: int, x: int, cover: Any) -> Any:
    """Return the peak of `cover`, and each pixel's weights as a trail and as returned."""
    previous = load(cover, planes.peaks.line(y), x)
    peak = maximum(previous, cover)
    trail = zeros(TILE)
    if tile[REMOVES_TRAILS]:
        density = _compute_box_mean(planes.events, y, x, 2, False)
        blurred_peak = minimum(previous + density, _MAX_BLURRED_PEAK)
        peak = maximum(peak, where_reached(density, _MIN_FAST_DENSITY, blurred_peak, 0))
        residue = maximum(cover, _compute_box_mean(planes.deviations, y, x, 2, True))
        trail = clip((peak - residue / _TRAIL_FRACTION) * 3 / (peak + 1e-3), 0, 1)
        trail = where_reached(peak, _MIN_TRAIL_PEAK, trail, 0)
    returned = clip((peak - cover / _RETURNED_FRACTION) * 3 / (peak + 1e-3), 0, 1)
    # A pixel that has reversed may be one event short of its earlier value.
    reversal = where_reached(cover, _QUANTISATION, 0, clip((peak - cover) * 3 - 1, 0, 1))
    returned = maximum(returned, where_reached(peak, _QUANTISATION, reversal, 0))
    returned = maximum(where_reached(peak, MIN_PEAK, returned, 0), trail)
    decay = maximum(where_reached(peak, _MIN_TRAIL_PEAK, 0, returned), trail) * 0.3
    peak = where_reached(peak, MIN_PEAK / 2, peak - peak * decay, 0)
    store(planes.peaks.line(y), x, peak)
    return peak, trail, returned


@inlined
def _update_retention(
    planes: RestoreBackground,
    tile: Any,
    y: int,
    x: int,
    amplitude: Any,
    significance: Any,
    returned: Any,
) -> None:
    decay = maximum(returned * 0.5, 1 - tile[LEAK])
    # A change of one event is as likely a residue as a faint object, so it decays slowly too.
    persistence = where_reached(amplitude, _QUANTISATION, significance, significance * 0.9)
    retention = persistence * decay - decay + 1
    if tile[STALE_RETENTION] < 1:
        activity = _compute_box_mean(planes.events, y, x, 1, False)
        retention = retention * where_reached(activity, 1e-3, 1, tile[STALE_RETENTION])
    store(planes.retention.line(y), x, retention)
