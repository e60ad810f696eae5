"""`evsnn study` redoes the paper's figures of a network's memory and its time constants."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evsnn_core.cli import display, options
from evsnn_core.cli.inputs import input_files, load_models
from evsnn_core.settings import Settings

if TYPE_CHECKING:
    from evsnn_core.io import Recording

_output_option = click.option("-o", "--output", type=options.PATH, required=True, help="A folder.")


@click.group()
def study() -> None:
    """Redo the paper's figures on a recording."""


@study.command()
@options.recording_options
@options.models_option
@options.scoring_options("paper")
@click.option(
    "--steps", default=50, type=click.IntRange(1), help="Windows with events, then without."
)
@click.option("--starts", default=50, type=click.IntRange(1), help="Starting points to average.")
@_output_option
@options.settings_options(without=(*options.FRAME_TIMING, *options.FRAMING, "hold", "fuse_frames"))
@options.overwrite_option
def memory(
    path: Path,
    recording: Recording,
    models: tuple[str, ...],
    protocol: str,
    lpips: bool,
    lpips_weights: Path | None,
    steps: int,
    starts: int,
    output: Path,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Scores and spike rates while events come, and after they stop (Figures 7 and 8)."""
    from evsnn_core.atomic import staged_folder
    from evsnn_core.evaluation.contenders import ModelContender
    from evsnn_core.evaluation.memory_study import MEMORY_FILES, study_memory, write_memory
    from evsnn_core.evaluation.metrics import Scorer
    from evsnn_core.evaluation.protocols import PROTOCOLS

    rules = PROTOCOLS[protocol]
    chosen = rules.adapt(Settings(hold=False, **settings))
    loaded = load_models(models or ["evsnn", "pa-evsnn"])
    contenders = [ModelContender(name, model, chosen) for name, model in loaded.items()]
    scorer = Scorer(rules, with_lpips=lpips, lpips_weights=lpips_weights)
    inputs = input_files([recording])
    with staged_folder(output, MEMORY_FILES, overwrite, inputs) as draft:
        found = study_memory(recording, contenders, scorer, steps, starts, display.progress)
        write_memory(draft, found)
    click.echo(f"Wrote {', '.join(MEMORY_FILES)} to {output}; protocol {protocol}")


@study.command()
@options.recording_options
@click.option("--model", default="pa-evsnn", help="A model with AMP layers.")
@_output_option
@options.settings_options(without=("every_bin", "fuse_frames", "engine", "device"))
@options.overwrite_option
def tau(
    path: Path,
    recording: Recording,
    model: str,
    output: Path,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Each AMP layer's time constant over time, beside the event count (supplement, Figure 1)."""
    from evsnn_core.atomic import staged_folder
    from evsnn_core.evaluation.contenders import ModelContender
    from evsnn_core.evaluation.tau_study import (
        TAU_FILES,
        study_time_constants,
        write_time_constants,
    )
    from evsnn_core.network.model import load_model

    contender = ModelContender(model, load_model(model), Settings(**settings))
    inputs = input_files([recording])
    with staged_folder(output, TAU_FILES, overwrite, inputs) as draft:
        write_time_constants(draft, study_time_constants(recording, contender))
    click.echo(f"Wrote {', '.join(TAU_FILES)} to {output}")
