"""Averages a model's spike rates over frames, and estimates their energy (Tables 5 to 7)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from evsnn_core.network.energy import (
    E2VID_OPERATIONS,
    MULTIPLY_ADD_J,
    count_operations,
    overall_rate,
)
from evsnn_core.network.model import Model

_E2VID_PIXELS = 240 * 180


class Activity:
    """The steps and spike rates of one model on one sensor, summed over the frames added."""

    def __init__(self, model: Model, width: int, height: int) -> None:
        self._model = model
        self._pixels = width * height
        self._operations = count_operations(model.graph, width, height)
        self._summed_rates = Counter(dict.fromkeys(self._operations.neurons, 0))
        self.steps = 0
        self.frames = 0
        """The number of frames for which the network ran."""

    def add(self, steps: int, spike_rates: Mapping[str, float]) -> None:
        """Count one frame, which took this many steps at these mean rates."""
        self.steps += steps
        if steps:
            self.frames += 1
        self._summed_rates.update({name: rate * steps for name, rate in spike_rates.items()})

    @property
    def step_energy_mj(self) -> float:
        return 1e3 * self._operations.energy_j(self.spike_rates)

    @property
    def spike_rates(self) -> dict[str, float]:
        return {name: total / max(self.steps, 1) for name, total in self._summed_rates.items()}

    def figures(self) -> dict[str, Any]:
        """Give all that `evsnn energy` prints. E2VID's energy is scaled to this sensor by area."""
        operations = self._operations
        rates = self.spike_rates
        overall = overall_rate(self._model.graph, rates)
        steps = self.steps / self.frames if self.frames else self._model.steps_per_window
        step_mj = self.step_energy_mj
        papers_mj = 1e3 * operations.papers_energy_j(overall)
        e2vid_operation_mj = 1e3 * MULTIPLY_ADD_J * self._pixels / _E2VID_PIXELS
        e2vid_energies = {
            f"{name}_frame_energy_mj": e2vid_operation_mj * count
            for name, count in E2VID_OPERATIONS.items()
        }
        return {
            "parameters": self._model.graph.parameters,
            "spiking_operations": operations.synapses - operations.real_synapses,
            "real_operations": operations.real_synapses,
            "spike_rate": overall,
            "steps_per_frame": steps,
            "step_energy_mj": step_mj,
            "frame_energy_mj": steps * step_mj,
            "papers_step_energy_mj": papers_mj,
            "papers_frame_energy_mj": steps * papers_mj,
            "relu_twin_step_energy_mj": 1e3 * operations.synapses * MULTIPLY_ADD_J,
            **e2vid_energies,
            "spike_rates": rates,
        }
