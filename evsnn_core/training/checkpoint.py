"""Saves and loads the checkpoint, from which a training run resumes."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import msgspec
import torch

from evsnn_core.atomic import staged
from evsnn_core.errors import ModelError, SettingsError
from evsnn_core.training.recipe import Recipe, plain_fields

FORMAT_VERSION = 1
_MAY_CHANGE = (
    "steps",
    "minutes",
    "total_minutes",
    "validate_every",
    "checkpoint_every_s",
    "device",
    "precision",
    "compile",
)
"""The keys of a recipe that may differ when a run resumes."""


def save_checkpoint(path: Path, recipe: Recipe, trainer_state: dict[str, Any]) -> None:
    contents = {
        "evsnn_format": FORMAT_VERSION,
        "recipe": msgspec.json.encode(recipe).decode(),
        "trainer": trainer_state,
    }
    with staged(path, overwrite=True) as draft, draft.open("wb") as file:
        torch.save(contents, file)


def load_checkpoint(path: Path, recipe: Recipe, device: torch.device) -> dict[str, Any]:
    """Read the trainer's state. Refuse a checkpoint that belongs to a run of another recipe."""
    try:
        contents = torch.load(path, map_location=device, weights_only=True)
        if contents["evsnn_format"] > FORMAT_VERSION:
            raise ModelError(f"{path} is from a newer release; upgrade evsnn_ros to resume it")
        started_with = msgspec.json.decode(contents["recipe"], type=Recipe)
    except (RuntimeError, pickle.UnpicklingError, EOFError, KeyError, OSError) as error:
        raise ModelError(f"{path} is not a whole evsnn checkpoint") from error
    then = plain_fields(started_with)
    now = plain_fields(recipe)
    changed = [name for name in now if name not in _MAY_CHANGE and now[name] != then[name]]
    if changed:
        raise SettingsError(
            f"the run in {path.parent} was started with another {', '.join(changed)}; "
            "choose a new folder, and set start_from to go on from its weights"
        )
    state: dict[str, Any] = contents["trainer"]
    return state
