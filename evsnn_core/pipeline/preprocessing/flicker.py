"""Detects flickering illumination, from the spectrum of the sum of all polarities.

Moving periodic texture and vibrating edges also make that sum oscillate. Flicker differs in that a
whole region shares it in phase, with no net change of any pixel over a period.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from evsnn_core.arrays import Doubles
from evsnn_core.camera.events import NS_PER_MS, NS_PER_S, Events
from evsnn_core.jit import kernel
from evsnn_core.pipeline.schedule import Purpose
from evsnn_core.pipeline.step_data import StepData

MAX_FLICKER_FRACTION = 0.9
"""This is assumed until enough time has passed for a spectrum."""

_TIME_BIN_NS = 250_000
_TIME_BIN_COUNT = 512
_MIN_TIME_BIN_COUNT = 96
_FFT_SIZE = 4 * _TIME_BIN_COUNT
_RESOLUTION_HZ = NS_PER_S / (_FFT_SIZE * _TIME_BIN_NS)
_MIN_HZ = 48
_MIN_INDEX = math.ceil(_MIN_HZ / _RESOLUTION_HZ)
_MAINS_HZ = 100, 120
_MAINS_TOLERANCE_CYCLES = 0.2
_DETECTION_INTERVAL_NS = 95 * NS_PER_MS
_TIMEOUT_NS = NS_PER_S
"""Fast motion can mask weak flicker for this long."""

_MIN_FRACTION = 0.15
_MIN_REGIONAL_FRACTION = 0.1
"""Of all events, for flicker that is not yet known."""
_MIN_SIGMAS = 12.0
_MIN_PROMINENCE = 10.0
"""The ratio of the peak to the spectrum's median. A single flash raises all frequencies alike."""
_REGION_RADIUS = 4
_PHASORS = np.exp(2j * np.pi * np.arange(32) / 32)


@kernel
def _add_to_time_bins(t_ns: Any, polarity: Any, first_ns: int, bins: Doubles) -> None:
    """Add to `bins` [2, N] the sum and the count of the polarities in each time bin."""
    start = np.searchsorted(t_ns, first_ns)
    while start < len(t_ns):
        time_bin = min((t_ns[start] - first_ns) // _TIME_BIN_NS, _TIME_BIN_COUNT - 1)
        end = max(np.searchsorted(t_ns, first_ns + (time_bin + 1) * _TIME_BIN_NS), start + 1)
        polarity_sum = np.int32(0)
        for index in range(np.uint64(start), np.uint64(end)):
            polarity_sum += np.int32(polarity[index])
        bins[0, time_bin] += polarity_sum
        bins[1, time_bin] += end - start
        start = end


@kernel
def compute_regional_fraction(events: Any, size: tuple[int, int], period_ns: int) -> float:
    """Return the fraction of one period's `events` that oscillate in phase over a region."""
    t_ns, x, y, polarity = events
    counts = np.zeros((size[0] + _REGION_RADIUS, size[1] + _REGION_RADIUS), np.int16)
    sums = np.zeros(size, np.int16)
    for index in range(len(t_ns)):
        counts[y[index], x[index]] += 1
        sums[y[index], x[index]] += polarity[index]
    amplitude = 0j
    for index in range(len(t_ns)):
        row, column = y[index], x[index]
        if abs(sums[row, column]) <= 1:
            # On an edge, one of these two pixels is off the edge and has few events.
            nearby = min(counts[row + _REGION_RADIUS, column], counts[row, column + _REGION_RADIUS])
            weight = min((1 + 2 * nearby) / max(counts[row, column], 1), 1)
            phase = t_ns[index] % period_ns * len(_PHASORS) // period_ns
            amplitude += weight * polarity[index] * _PHASORS[phase]
    return abs(amplitude) / (len(t_ns) + 1)


def _find_fundamental_hz(spectrum: np.ndarray, duration_s: float) -> float:
    """Return the lowest prominent frequency, or 0. Pulsed light has equally strong harmonics."""
    below, centre, above = (spectrum[_MIN_INDEX + k : len(spectrum) + k - 1] for k in (-1, 0, 1))
    threshold = max(centre.max() / 2, _MIN_PROMINENCE * np.median(centre[::4]))
    for k in np.flatnonzero((centre > threshold) & (centre > below) & (centre > above))[:1]:
        vertex = (above[k] - below[k]) / (2 * (2 * centre[k] - below[k] - above[k]))
        hz = float(_RESOLUTION_HZ * (_MIN_INDEX + k + vertex))
        tolerance_hz = _MAINS_TOLERANCE_CYCLES / duration_s
        return next((mains for mains in _MAINS_HZ if abs(hz - mains) < tolerance_hz), hz)
    return 0


def _select_since(batches: list[Events], t_ns: int) -> list[Events]:
    recent = (events for events in batches if events.t_ns[-1] >= t_ns)
    return [events[int(np.searchsorted(events.t_ns, t_ns)) :] for events in recent]


class FlickerDetector:
    def __init__(self) -> None:
        self._bins = np.zeros((2, _TIME_BIN_COUNT))
        self._bin_count = 0
        self._origin_ns: int | None = None
        self._tested_ns = 0
        self._detected_ns = 0
        self._recent_events: list[Events] = []

    def process(self, data: StepData) -> None:
        window = data.window
        earlier = _select_since(self._recent_events, window.start_ns - NS_PER_S // _MIN_HZ)
        if data.updates_state and len(window.events):
            self._recent_events = [*earlier, window.events]
            self._add_events(window.events)
            interval_ns = _DETECTION_INTERVAL_NS * (3 if data.flicker_period_ns else 1)
            if self._bin_count < _TIME_BIN_COUNT:
                interval_ns = 0
            elif window.purpose is Purpose.EARLY_STEP:  # A light may just have been switched on.
                interval_ns = _DETECTION_INTERVAL_NS // 4
            is_due = window.end_ns - self._tested_ns >= interval_ns
            if is_due and self._bin_count >= _MIN_TIME_BIN_COUNT:
                self._detect_flicker(data)
        if period_ns := data.flicker_period_ns:
            data.preceding_events = Events.join(_select_since(earlier, window.start_ns - period_ns))

    def _add_events(self, events: Events) -> None:
        if self._origin_ns is None:
            self._origin_ns = self._tested_ns = int(events.t_ns[0])
        bin_count = (int(events.t_ns[-1]) - self._origin_ns) // _TIME_BIN_NS + 1
        shift = min(bin_count - self._bin_count, _TIME_BIN_COUNT)
        self._bin_count = bin_count
        self._bins = np.hstack([self._bins[:, shift:], np.zeros((2, shift))])
        first_ns = self._origin_ns + (bin_count - _TIME_BIN_COUNT) * _TIME_BIN_NS
        _add_to_time_bins(events.t_ns, events.polarity, first_ns, self._bins)

    def _detect_flicker(self, data: StepData) -> None:
        self._tested_ns = now_ns = data.window.end_ns
        sums, counts = self._bins[:, -min(self._bin_count, _TIME_BIN_COUNT) :]
        taper = np.hanning(len(sums))
        spectrum = abs(np.fft.rfft((sums - sums.mean()) * taper, _FFT_SIZE))
        event_count = counts @ taper + 1
        peak = spectrum[_MIN_INDEX:].max()
        is_known = data.flicker_period_ns > 0
        min_peak = max(_MIN_SIGMAS * event_count**0.5, _MIN_FRACTION * event_count * (not is_known))
        duration_s = len(sums) * _TIME_BIN_NS / NS_PER_S
        data.flicker_fraction = 0.0
        if peak > min_peak and (hz := _find_fundamental_hz(spectrum, duration_s)):
            period_ns = round(NS_PER_S / hz)
            last_ns = int(data.window.events.t_ns[-1])
            events = Events.join(_select_since(self._recent_events, last_ns - period_ns))
            fraction = compute_regional_fraction(events.arrays, data.size, period_ns)
            if fraction >= _MIN_REGIONAL_FRACTION / (2 if is_known else 1):
                data.flicker_period_ns = period_ns
                data.flicker_fraction = min(float(peak / event_count), MAX_FLICKER_FRACTION)
                self._detected_ns = now_ns
        if now_ns - self._detected_ns > _TIMEOUT_NS:
            data.flicker_period_ns = 0
