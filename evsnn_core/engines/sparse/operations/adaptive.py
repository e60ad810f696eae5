"""Operations that give an AMP layer its time constant for this step (Eq. 3)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.lines import Fixed, Plane
from evsnn_core.lines.simd import Vector, lane_count, load, maximum, store


class Summarize(NamedTuple):
    """Each channel's maximum, or else its sum, over a line. The summary is one pixel wide."""

    summary: Plane
    source: Plane
    takes_maxima: Fixed
    like: Vector

    def run(self, y: int) -> None:
        source = self.source.line(y)
        pixel = self.source.pixel
        for channel in range(0, pixel, lane_count(self.like)):
            result = load(self.like, source, channel)
            for x in range(1, self.source.width):
                values = load(self.like, source, x * pixel + channel)
                result = maximum(result, values) if self.takes_maxima else result + values
            store(self.summary.line(y), channel, result)


class AdaptTau(NamedTuple):
    """Runs once. A network with one hidden layer turns the summaries of all lines into 1/tau."""

    inverse_taus: Floats
    """It gets the same value in each of its `maxima` channels."""
    summaries: Plane
    maxima: int
    """The summaries begin with so many maxima of currents. The rest are sums of inputs."""
    pixels: int
    hidden_units: int
    hidden_weights: Floats
    """[unit, channel of the summaries]."""
    hidden_biases: Floats
    output_weights: Floats
    output_bias: float

    def run(self, y: int) -> None:
        channels = self.summaries.channels
        features = self.summaries.line(0)
        for row in range(1, self.summaries.height):
            summary = self.summaries.line(row)
            for channel in range(self.maxima):
                features[channel] = max(features[channel], summary[channel])
            for channel in range(self.maxima, channels):
                features[channel] += summary[channel]
        for channel in range(self.maxima, channels):
            features[channel] /= self.pixels
        logit = self.output_bias
        for unit in range(self.hidden_units):
            hidden = self.hidden_biases[unit]
            for channel in range(channels):
                hidden += self.hidden_weights[unit * channels + channel] * features[channel]
            logit += max(hidden, np.float32(0)) * self.output_weights[unit]
        for channel in range(self.maxima):
            self.inverse_taus[channel] = 1 / (1 + np.exp(-logit))
