"""The trainer holds the state of a run, and takes its training steps and validations."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import msgspec
import torch
from torch import Tensor

from evsnn_core.errors import SettingsError
from evsnn_core.network.model import Model
from evsnn_core.nn.cuda_graph import replayed
from evsnn_core.nn.row import State
from evsnn_core.nn.temporal import apparent_speed
from evsnn_core.training.backend import TorchBackend
from evsnn_core.training.chunk import Chunk
from evsnn_core.training.initial import initial_network
from evsnn_core.training.losses import ChunkLoss, comparable
from evsnn_core.training.optimizers import Optimizers
from evsnn_core.training.recipe import Data, Recipe
from evsnn_core.training.sources import MixedStreams
from evsnn_core.training.team import Team
from evsnn_core.training.unrolled import Unrolled

_VALIDATION_SEED = 2**31
_STREAMS_SHOWN = 8


class Validation(NamedTuple):
    loss: float
    figures: dict[str, float]
    picture: Tensor
    """[1, H, W]: the last output of each stream above its reference."""


class _Ahead(NamedTuple):
    """A chunk that is made but not yet learnt from."""

    streams_before: dict[str, Any]
    chunk: Chunk


class Trainer:
    def __init__(self, recipe: Recipe, team: Team) -> None:
        self.recipe = recipe
        self._team = team
        network, self._spec, self._earlier_training = initial_network(recipe)
        self.network = network.to(team.device)
        multiple = network.graph.size_multiple
        for data in (recipe.data, recipe.validation):
            if data.crop % multiple:
                raise SettingsError(f"crop must be a multiple of {multiple}, not {data.crop}")
        if recipe.precision == "auto":
            self._half = team.has_fast_bfloat16
        else:
            self._half = recipe.precision == "bfloat16"
        self._unrolled = Unrolled(network, self._spec, half=self._half, compiled=recipe.compile)
        self._shared = team.share_gradients(self._unrolled)
        self.optimizers = Optimizers(network, recipe)
        self._loss = ChunkLoss(recipe.loss, team.device, compiled=recipe.compile)
        self._validation_loss = ChunkLoss(recipe.loss, team.device, compiled=False)
        self._streams = self._open_streams(
            recipe.data,
            [recipe.seed, team.rank],
            compiled=recipe.compile,
            with_flow=recipe.loss.temporal > 0,
        )
        # Data parallelism sends its gradients from Python, which a CUDA graph would leave out.
        self._replay = (
            replayed(self._backpropagate, team.device) if team.size == 1 else self._backpropagate
        )
        self._ahead: _Ahead | None = None
        self._state: State | None = None
        self.step = 0
        self.hours = 0.0
        self.best_loss = math.inf

    @property
    def progress(self) -> float:
        """The share of the run that is done, by steps or by time, whichever is further on."""
        minutes = self.recipe.total_minutes or math.inf
        return max(self.step / self.recipe.steps, 60 * self.hours / minutes)

    def compute_gradients(self) -> dict[str, float]:
        """Backpropagate through the next chunk, and give its loss terms and spike rates."""
        chunk = self._ahead.chunk if self._ahead else self._streams.next_chunk()
        norms_adapt = self.progress < 1 - self.recipe.optimizer.frozen_norm_share
        turn = torch.full((), self.step, device=self._team.device)
        state = self._state or self._rest(chunk)
        terms, rates, self._state, gradients = self._replay(chunk, state, turn, norms_adapt)
        for parameter, gradient in zip(self.network.parameters(), gradients, strict=True):
            parameter.grad = gradient
        # A GPU is still at work, so the next chunk's scenes cost no time now.
        self._ahead = _Ahead(self._streams.state_dict(), self._streams.next_chunk())
        return self._figures(terms, rates)

    def train_step(self) -> dict[str, float] | None:
        """Learn from one chunk and give its figures, or None if its loss was not finite."""
        norm_statistics = [buffer.clone() for buffer in self.network.buffers()]
        figures = self.compute_gradients()
        is_applied = self.optimizers.step(self.step, self.progress)
        self.step += 1
        if is_applied:
            return figures
        self._state = None
        for buffer, before in zip(self.network.buffers(), norm_statistics, strict=True):
            buffer.copy_(before)
        return None

    @torch.no_grad()
    def validate(self) -> Validation:
        self._unrolled.eval()
        chunk = self._validation_chunk
        with self.optimizers.averaged():
            images, rates, _ = self._unrolled(chunk, self._rest(chunk))
        turn = torch.zeros((), dtype=torch.int64, device=self._team.device)
        terms = self._validation_loss(images, rates, chunk, turn=turn, half=self._half)
        figures = self._figures(terms, rates)
        guess, truth, _ = comparable(images, chunk, self.recipe.loss.target)
        figures["apparent_speed"] = _apparent_speed(torch.cat([guess, truth], 2), chunk)
        picture = torch.cat([_last_side_by_side(guess, chunk), _last_side_by_side(truth, chunk)], 1)
        return Validation(figures["loss"], figures, picture.clamp(0, 1))

    def model(self) -> Model:
        """Give the averaged weights as a model, with a record of how they were made."""
        record = {
            "recipe": msgspec.to_builtins(self.recipe),
            "step": self.step,
            "hours": round(self.hours, 3),
            "processes": self._team.size,
            "before": self._earlier_training,
        }
        with self.optimizers.averaged():
            weights = self.network.weights()
        return Model(self.network.graph, self._spec, weights, self.recipe.loss.target, record)

    def state_dict(self) -> dict[str, Any]:
        """Collect all that an exact resume needs. Every process must call this together."""
        streams = self._ahead.streams_before if self._ahead else self._streams.state_dict()
        own = {"streams": streams, "state": self._state}
        return {
            "network": self.network.state_dict(),
            "optimizers": self.optimizers.state_dict(),
            "processes": self._team.gather(own),
            "progress": [self.step, self.hours, self.best_loss],
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.network.load_state_dict(saved["network"])
        self.optimizers.load_state_dict(saved["optimizers"])
        self.step, self.hours, self.best_loss = saved["progress"]
        if self._team.rank < len(saved["processes"]):
            own = saved["processes"][self._team.rank]
            self._streams.load_state_dict(own["streams"])
            self._state = own["state"]
            self._ahead = None

    @functools.cached_property
    def _validation_chunk(self) -> Chunk:
        data = self.recipe.validation
        streams = self._open_streams(data, [_VALIDATION_SEED], compiled=False, with_flow=True)
        return streams.next_chunk()

    def _rest(self, chunk: Chunk) -> State:
        _, batch, _, height, width = chunk.voxels.shape
        return self.network.rest(batch, height, width)

    def _backpropagate(
        self, chunk: Chunk, state: State, turn: Tensor, norms_adapt: bool
    ) -> tuple[dict[str, Tensor], Tensor, State, list[Tensor | None]]:
        self._unrolled.train()
        for row in self.network.rows.values():
            if row.norm is not None:
                row.norm.train(norms_adapt)
        self.network.zero_grad()
        images, rates, state = self._shared(chunk, state)
        terms = self._loss(images, rates, chunk, turn=turn, half=self._half)
        loss = torch.stack(list(terms.values())).sum()
        # Scaling by NaN spreads a bad loss to the gradients of every process, so all skip alike.
        loss.backward(1 + 0 * loss.detach())
        terms = {name: term.detach() for name, term in terms.items()}
        gradients = [parameter.grad for parameter in self.network.parameters()]
        return terms, rates.detach(), state, gradients

    def _open_streams(
        self, data: Data, seed: list[int], *, compiled: bool, with_flow: bool
    ) -> MixedStreams:
        backend = TorchBackend(self._team.device, compiled=compiled)
        return MixedStreams(data, self._spec.bins, backend, seed, with_flow=with_flow)

    def _figures(self, terms: dict[str, Tensor], rates: Tensor) -> dict[str, float]:
        values = torch.stack(list(terms.values())).tolist()
        layers = zip(self.network.graph.spiking_layers, rates.tolist(), strict=True)
        losses = {f"loss_{name}": value for name, value in zip(terms, values, strict=True)}
        spike_rates = {f"spike_rate_{layer.name}": rate for layer, rate in layers}
        return {"loss": sum(values)} | losses | spike_rates


def _last_side_by_side(pictures: Tensor, chunk: Chunk) -> Tensor:
    """Lay out the last scored picture of the first few streams in a strip [1, H, W]."""
    last_with_frame = chunk.has_frame.cumsum(0).argmax(0)
    streams = torch.arange(pictures.shape[1])
    return torch.cat(list(pictures[last_with_frame, streams][:_STREAMS_SHOWN]), 2)


def _apparent_speed(pairs: Tensor, chunk: Chunk) -> float:
    """Measure it on outputs and references [T, B, 2, H, W].

    The first half of the chunk is left out, since the picture is still being drawn then.
    """
    is_counted = chunk.has_frame[1:] & chunk.has_frame[:-1]
    is_counted[: len(is_counted) // 2] = False
    if not is_counted.any():
        return math.nan
    now = pairs[1:][is_counted]
    before = pairs[:-1][is_counted]
    return apparent_speed(now, before, chunk.flow[1:][is_counted])
