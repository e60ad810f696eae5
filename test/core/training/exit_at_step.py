"""Trains, and exits without any cleanup, as SIGKILL would, before saving a given step.

Usage: exit_at_step.py STEP RECIPE OUTPUT_DIRECTORY [OVERRIDE ...]
"""

import os
import sys
from pathlib import Path

from evsnn_core.training.recipe import load_recipe
from evsnn_core.training.run import train
from evsnn_core.training.trainer import Trainer

last_step, recipe_path, output_directory, *overrides = sys.argv[1:]
train_step = Trainer.train_step


def train_step_or_exit(trainer):
    metrics = train_step(trainer)
    if trainer.step == int(last_step):
        os._exit(137)
    return metrics


Trainer.train_step = train_step_or_exit
train(load_recipe(Path(recipe_path), overrides), Path(output_directory))
