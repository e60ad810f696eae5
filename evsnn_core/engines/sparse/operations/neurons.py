"""Operations that charge neurons with a line of currents. `network.Neuron` has the equations."""

from __future__ import annotations

from typing import NamedTuple

from evsnn_core.arrays import Floats
from evsnn_core.lines import LANES, Fixed, Plane
from evsnn_core.lines.simd import (
    Vector,
    lane_count,
    load,
    maximum,
    minimum,
    store,
    store_reached,
    where_reached,
    zeros,
)


class Fire(NamedTuple):
    """Charges spiking neurons, notes which of them fire, and resets those."""

    spikes: Plane
    currents: Plane
    potentials: Plane
    new_potentials: Plane
    """The same plane, unless this is a look-ahead."""
    inverse_taus: Floats
    threshold: float
    limit: float
    """The largest potential that the planes can hold."""
    leaks: Fixed
    resets_to_zero: Fixed
    tally: Plane
    """One number for each thread, to which the count of spikes is added."""

    def run(self, y: int) -> None:
        like = zeros(LANES)
        spikes = self.spikes.line(y)
        currents = self.currents.line(y)
        potentials = self.potentials.line(y)
        new_potentials = self.new_potentials.line(y)
        count = 0
        channel = 0
        for index in range(0, self.spikes.width * self.spikes.pixel, LANES):
            potential = load(like, potentials, index)
            pull = load(like, currents, index)
            if self.leaks:
                pull = (pull - potential) * load(like, self.inverse_taus, channel)
            potential += pull
            count += store_reached(spikes, index, potential, self.threshold)
            after_spike = like if self.resets_to_zero else potential - self.threshold
            potential = where_reached(potential, self.threshold, after_spike, potential)
            store(new_potentials, index, minimum(maximum(potential, -self.limit), self.limit))
            channel = 0 if channel + LANES == self.spikes.pixel else channel + LANES
        self.tally.start[0] += count


class Charge(NamedTuple):
    """Charges leaking neurons that do not fire."""

    potentials: Plane
    currents: Plane
    inverse_taus: Floats
    like: Vector

    def run(self, y: int) -> None:
        like = self.like
        potentials = self.potentials.line(y)
        currents = self.currents.line(y)
        pixel = self.potentials.pixel
        for x in range(self.potentials.width):
            for channel in range(0, pixel, lane_count(like)):
                potential = load(like, potentials, x * pixel + channel)
                pull = load(like, currents, x * pixel + channel) - potential
                potential += pull * load(like, self.inverse_taus, channel)
                store(potentials, x * pixel + channel, potential)
