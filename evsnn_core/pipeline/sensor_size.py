"""Detects a declared sensor size that does not match the coordinates of the events."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from evsnn_core.camera.events import MAX_SENSOR_SIDE, Events
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import RecordingError
from evsnn_core.option_names import option_names

_MAX_TRANSPOSED_FRACTION = 0.01
"""Of all events. Fewer off-sensor events than this can be noise that fits by chance."""
_MIN_TRANSPOSED_AGREEMENT = 0.95
"""Of the off-sensor events. If so many fit the transposed size, width and height are swapped."""
_MIN_RECORDING_EVENTS = 100_000
"""A recording may start with a stale buffer of invalid events."""
_log = logging.getLogger(__name__)


class SensorSizeValidator:
    """Accumulates one stream's off-sensor events. `remedy` ends each message."""

    def __init__(self, width: int, height: int, remedy: str) -> None:
        self.size = width, height
        self.event_count = 0
        self._remedy = remedy
        self._outside_count = 0
        self._transposed_count = 0
        self._extent = [0, 0]
        self._has_warned = False

    def add_events(self, events: Events) -> None:
        if not len(events):
            return
        self.event_count += len(events)
        width, height = self.size
        x, y = events.x, events.y
        extent = int(x.max()) + 1, int(y.max()) + 1
        if extent[0] > width or extent[1] > height:
            is_outside = (x >= width) | (y >= height)
            self._outside_count += int(np.count_nonzero(is_outside))
            self._transposed_count += int(np.count_nonzero(is_outside & (x < height) & (y < width)))
            # A coordinate beyond every sensor marks an invalid event and implies no size.
            is_plausible = (x < MAX_SENSOR_SIDE) & (y < MAX_SENSOR_SIDE)
            extent = _measure_extent(x[is_plausible]), _measure_extent(y[is_plausible])
        self._extent = list(map(max, self._extent, extent))

    def check_size(self) -> None:
        """Raise if the size is transposed, or if most events are off the sensor."""
        width, height = self.size
        is_transposed = (
            self._transposed_count > _MAX_TRANSPOSED_FRACTION * self.event_count
            and self._transposed_count >= _MIN_TRANSPOSED_AGREEMENT * self._outside_count
        )
        if is_transposed:
            raise RecordingError(
                f"{self._describe_loss()}, which fits {height}x{width}, so width and height "
                f"or x and y are swapped; {self._remedy}"
            )
        if self._outside_count > self.event_count / 2:
            raise RecordingError(f"{self._describe_loss('most events')}; {self._remedy}")

    def warn_of_larger_extent(self) -> None:
        """Log once that events were dropped because they span more than the declared size."""
        is_larger = self._extent[0] > self.size[0] or self._extent[1] > self.size[1]
        if is_larger and not self._has_warned:
            self._has_warned = True
            _log.warning("%s. They are dropped; %s", self._describe_loss(), self._remedy)

    def _describe_loss(self, subject: str = "") -> str:
        subject = subject or f"{self._outside_count} of {self.event_count} events"
        width, height = self.size
        loss = f"{subject} lie outside the {width}x{height} sensor"
        extent_width, extent_height = self._extent
        return f"{loss}: the stream spans {extent_width}x{extent_height}" if extent_width else loss


def validate_packets(packets: Iterable[Packet], width: int, height: int) -> Iterator[Packet]:
    """Yield a recording's packets, and raise once they show that the size is wrong."""
    validator = SensorSizeValidator(width, height, f"pass the right {option_names().size}")
    for packet in packets:
        validator.add_events(packet.events)
        if validator.event_count >= _MIN_RECORDING_EVENTS:
            validator.check_size()
        yield packet
    validator.check_size()
    validator.warn_of_larger_extent()


def _measure_extent(coordinates: np.ndarray) -> int:
    return int(coordinates.max()) + 1 if len(coordinates) else 0
