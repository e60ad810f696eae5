"""Carries out a training run in a folder: the loop, its time limit, and the files it writes."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ruamel.yaml import YAML
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from evsnn_core.errors import ModelError, OutputError
from evsnn_core.signals import STOP_SIGNALS, mark_compilation
from evsnn_core.training.checkpoint import load_checkpoint, save_checkpoint
from evsnn_core.training.recipe import Recipe, plain_fields
from evsnn_core.training.team import Team, join_team
from evsnn_core.training.trainer import Trainer

BEST_MODEL = "best.safetensors"
LAST_MODEL = "last.safetensors"
CHECKPOINT = "checkpoint.pt"
RECIPE = "recipe.yaml"
_BOARD = "tensorboard"
_LOG_EVERY_STEPS = 10
_MAX_BAD_STEPS_IN_A_ROW = 20
_log = logging.getLogger(__name__)


@contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that a run stops between steps and is saved."""
    requested = threading.Event()
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                before = signal.signal(number, lambda *_: requested.set())
                restore.callback(signal.signal, number, before)
        yield requested


class _Run:
    """Steps a trainer. Only the team's leader has a TensorBoard, validates and writes files."""

    def __init__(self, trainer: Trainer, team: Team, folder: Path) -> None:
        self._trainer = trainer
        self._team = team
        self._folder = folder
        self._board = None
        if team.is_leader:
            self._board = SummaryWriter(folder / _BOARD, purge_step=trainer.step + 1)

    def advance(self, cleanup: ExitStack, deadline_s: float) -> None:
        """Train until the recipe is done, a stop is requested, or the deadline has passed.

        From the end of the first step until `cleanup` closes, a signal only requests a stop.
        """
        stop = None
        trainer = self._trainer
        recipe = trainer.recipe
        hidden = None if self._team.is_leader else True  # None shows the bar on a terminal.
        bad_steps = 0
        clock_s = time.monotonic()
        saved_s = clock_s
        with tqdm(total=recipe.steps, initial=trainer.step, unit="step", disable=hidden) as bar:
            while trainer.progress < 1:
                if stop is None:
                    # This step can compile for minutes, and there is no progress to save yet.
                    with mark_compilation():
                        figures = trainer.train_step()
                    stop = cleanup.enter_context(_stop_request())
                else:
                    figures = trainer.train_step()
                bad_steps = 0 if figures else bad_steps + 1
                if bad_steps >= _MAX_BAD_STEPS_IN_A_ROW:
                    raise ModelError(
                        f"the loss was not finite for {bad_steps} steps; check the data, "
                        "or lower the learning rate"
                    )
                if figures and trainer.step % _LOG_EVERY_STEPS == 0:
                    self._plot("train", figures)
                    bar.set_postfix(loss=f"{figures['loss']:.4f}", refresh=False)
                bar.update()
                previous_s = clock_s
                clock_s = time.monotonic()
                trainer.hours += self._team.largest(clock_s - previous_s) / 3600
                if trainer.step % recipe.validate_every == 0 or trainer.progress >= 1:
                    self.validate()
                if self._team.anyone(stop.is_set() or clock_s >= deadline_s):
                    break
                is_save_due = clock_s - saved_s >= recipe.checkpoint_every_s
                if figures and self._team.anyone(is_save_due):
                    self.save()
                    saved_s = clock_s

    def validate(self) -> None:
        if self._board is None:
            return
        trainer = self._trainer
        result = trainer.validate()
        self._plot("validation", result.figures)
        self._board.add_image("validation/output_over_reference", result.picture, trainer.step)
        _log.info("step %d: validation loss %.4f", trainer.step, result.loss)
        if result.loss < trainer.best_loss:
            trainer.best_loss = result.loss
            trainer.model().save(self._folder / BEST_MODEL, overwrite=True)

    def save(self) -> None:
        state = self._trainer.state_dict()
        if self._board is not None:
            # A model checks that its weights are finite, so it goes first.
            self._trainer.model().save(self._folder / LAST_MODEL, overwrite=True)
            save_checkpoint(self._folder / CHECKPOINT, self._trainer.recipe, state)
            self._board.flush()

    def close(self) -> None:
        if self._board is not None:
            self._board.close()

    def _plot(self, group: str, figures: dict[str, float]) -> None:
        if self._board is not None:
            for name, value in figures.items():
                self._board.add_scalar(f"{group}/{name}", value, self._trainer.step)


def train(recipe: Recipe, folder: Path, *, writes_recipe: bool = True) -> Trainer:
    """Start or resume the run in `folder`, until its steps are done or its minutes are spent."""
    deadline_s = time.monotonic() + 60 * (recipe.minutes or float("inf"))
    checkpoint = folder / CHECKPOINT
    with join_team(recipe.device) as team, ExitStack() as cleanup:
        is_foreign = folder.exists() and any(folder.iterdir()) and not (folder / _BOARD).exists()
        if team.anyone(is_foreign):
            raise OutputError(f"{folder} is neither empty nor a training run; choose another")
        saved = load_checkpoint(checkpoint, recipe, team.device) if checkpoint.exists() else None
        trainer = Trainer(recipe, team)
        if team.is_leader:
            (folder / _BOARD).mkdir(parents=True, exist_ok=True)
            if writes_recipe:
                YAML().dump(plain_fields(recipe), folder / RECIPE)
        if saved is not None:
            trainer.load_state_dict(saved)
            _log.info("resuming at step %d of %d", trainer.step, recipe.steps)
        run = _Run(trainer, team, folder)
        cleanup.callback(run.close)
        if saved is None:
            run.validate()
        run.advance(cleanup, deadline_s)
        run.save()
        if team.is_leader:
            best = folder / BEST_MODEL
            _log.info("step %d of %d; the best model is %s", trainer.step, recipe.steps, best)
    return trainer
