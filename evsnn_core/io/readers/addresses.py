"""Decodes events whose x, y and polarity are bits of one word, their address."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arrays import Integers
from evsnn_core.camera.columns import to_signs
from evsnn_core.camera.events import Events


def _bits(words: NDArray[np.uint32], which: range) -> Any:
    return (words >> which.start).astype(np.uint16) & (1 << len(which)) - 1


class Address(NamedTuple):
    """The bits of each part."""

    x: range
    y: range
    polarity: int
    on: int = 1
    """The value of the polarity's bit in an ON event."""

    def events(self, t_ns: Integers, addresses: NDArray[Any]) -> Events:
        words = addresses.astype(np.uint32)
        is_on = _bits(words, range(self.polarity, self.polarity + 1)) == self.on
        return Events(t_ns, _bits(words, self.x), _bits(words, self.y), to_signs(is_on))
