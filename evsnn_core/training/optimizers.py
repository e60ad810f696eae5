"""Updates the weights: with Adam, and with Muon for hidden layers if the recipe asks for it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from evsnn_core.nn.network import Network
from evsnn_core.training.initial import hidden_layers
from evsnn_core.training.recipe import Recipe


class Optimizers:
    """The optimizers of one run, their learning rates, and a running average of the weights."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        settings = recipe.optimizer
        self._settings = settings
        self._parameters = list(network.parameters())
        self._averages = [parameter.detach().clone() for parameter in self._parameters]
        self._peak_rates: dict[torch.optim.Optimizer, float] = {}
        synapses = []
        if settings.muon_learning_rate:
            # Under Adam alone, deep spiking layers without a norm fall silent.
            for name in hidden_layers(network.graph):
                synapses += [one for one in network.rows[name].parameters() if one.ndim == 2]
            muon = torch.optim.Muon(synapses, weight_decay=settings.weight_decay)
            self._peak_rates[muon] = settings.muon_learning_rate
        taken = {id(parameter) for parameter in synapses}
        others = [parameter for parameter in self._parameters if id(parameter) not in taken]
        adam = torch.optim.Adam(others, betas=(0.9, 0.99))
        self._peak_rates[adam] = settings.learning_rate

    def _rate_factor(self, step: int, progress: float) -> float:
        """Warm up, hold, then fall linearly: `steps` can be raised until the fall begins."""
        settings = self._settings
        rising = (step + 1) / (settings.warmup_steps + 1)
        falling = (1 - progress) / settings.decay_share if settings.decay_share else 1
        return min(rising, falling, 1.0)

    def step(self, step: int, progress: float) -> bool:
        """Apply the gradients if they are finite, clear them, and say whether they were applied."""
        limit = self._settings.gradient_clip
        is_finite = bool(torch.nn.utils.clip_grad_norm_(self._parameters, limit).isfinite())
        for optimizer, rate in self._peak_rates.items():
            if is_finite:
                for group in optimizer.param_groups:
                    group["lr"] = rate * self._rate_factor(step, progress)
                optimizer.step()
            optimizer.zero_grad()
        # Early on the average is short, so that it does not cling to the first weights.
        averaged_steps = min(self._settings.average_steps, 1 + step / 10)
        weights = [parameter.detach() for parameter in self._parameters]
        torch._foreach_lerp_(self._averages, weights, 1 / averaged_steps)
        return is_finite

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Within the block, the network has the running average of its weights."""

        def swap() -> None:
            for index, parameter in enumerate(self._parameters):
                weights = parameter.data
                parameter.data = self._averages[index]
                self._averages[index] = weights

        swap()
        try:
            yield
        finally:
            swap()

    def state_dict(self) -> dict[str, Any]:
        moments = [optimizer.state_dict()["state"] for optimizer in self._peak_rates]
        return {"moments": moments, "averages": self._averages}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._averages = saved["averages"]
        for optimizer, state in zip(self._peak_rates, saved["moments"], strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
