"""`evsnn evaluate` scores models, or another tool's pictures, against a camera's own frames."""

from __future__ import annotations

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from evsnn_core.cli import display, options
from evsnn_core.cli.inputs import input_files, short_names
from evsnn_core.errors import RecordingError
from evsnn_core.settings import DEFAULT_MODEL, Settings


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@options.reader_options
@options.models_option
@click.option(
    "--frames",
    "folders",
    multiple=True,
    type=options.PATH,
    help="A folder of another tool's pictures; {sequence} stands for each name. Repeatable.",
)
@options.scoring_options("equalized")
@options.span_options
@click.option("-o", "--output", type=options.PATH, help="A folder for JSON, CSV and a report.")
@click.option("--json", "as_json", is_flag=True, help="Print each row as JSON, with every frame.")
@options.settings_options(without=(*options.FRAME_TIMING, *options.FRAMING))
@options.overwrite_option
def evaluate(
    paths: tuple[Path, ...],
    reader: dict[str, Any],
    models: tuple[str, ...],
    folders: tuple[Path, ...],
    protocol: str,
    lpips: bool,
    lpips_weights: Path | None,
    start: float | None,
    end: float | None,
    output: Path | None,
    as_json: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Score models, and other tools' frames, against the camera's own frames.

    Each path is a recording or a folder of recordings.
    """
    from evsnn_core.atomic import staged_folder
    from evsnn_core.evaluation import report, tables
    from evsnn_core.evaluation.contenders import Contender, FolderContender, ModelContender
    from evsnn_core.evaluation.metrics import Scorer
    from evsnn_core.evaluation.protocols import PROTOCOLS, Cut
    from evsnn_core.evaluation.published import published_cut
    from evsnn_core.evaluation.scoring import score_sequence
    from evsnn_core.io import find_recordings, open_recording
    from evsnn_core.network.model import load_model

    rules = PROTOCOLS[protocol]
    found = [one for path in paths for one in find_recordings(path)]
    if not models and not folders:
        models = (DEFAULT_MODEL,)
    names = short_names([*models, *folders])
    model_names = names[: len(models)]
    folder_names = names[len(models) :]
    contenders: list[Contender] = []
    for name, model in zip(model_names, models, strict=True):
        contenders.append(
            ModelContender(name, load_model(model), rules.adapt(Settings(**settings)))
        )
    for name, folder in zip(folder_names, folders, strict=True):
        contenders.append(FolderContender(name, folder))
    scorer = Scorer(rules, with_lpips=lpips, lpips_weights=lpips_weights)
    results = []
    inputs = input_files(open_recording(path, **reader) for path in found)
    with ExitStack() as stack:
        # Staged first, so that an output that exists is refused before any scoring.
        draft = None
        if output:
            draft = stack.enter_context(staged_folder(output, report.FILES, overwrite, inputs))
        for name, path in zip(short_names(found), found, strict=True):
            cut = published_cut(name) if rules.is_published else Cut()
            if start is not None or end is not None:
                cut = Cut(start or 0, math.inf if end is None else end)
            recording = open_recording(path, **reader)
            try:
                result = score_sequence(name, recording, contenders, scorer, cut, display.progress)
            except RecordingError as error:
                raise RecordingError(f"{name}: {error}") from error
            results.append(result)
        if draft:
            report.write_report(draft, results, rules)
    if as_json:
        display.print_json_lines(tables.detailed_rows(results, rules))
    else:
        click.echo(f"Protocol {protocol}; the energy is an estimate.")
        display.print_table(tables.summary_rows(results, rules))
