"""`evsnn bench` times the whole pipeline on this machine."""

from __future__ import annotations

import itertools
from typing import Any

import click

from evsnn_core.cli import display, options
from evsnn_core.cli.inputs import load_models
from evsnn_core.settings import Settings


@click.command()
@options.models_option
@options.size_option(
    "sizes",
    multiple=True,
    default=("240x180", "346x260", "640x480", "1280x720"),
    help="A sensor size. Repeatable.",
)
@click.option("--seconds", default=1.0, type=options.Number(0, 60), help="The time for each row.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each row.")
@options.settings_options(without=(*options.FRAME_TIMING, "fuse_frames"))
def bench(
    models: tuple[str, ...],
    sizes: tuple[tuple[int, int], ...],
    seconds: float,
    as_json: bool,
    **settings: Any,
) -> None:
    """Say what this machine can do, for each model and sensor size, on simulated events."""
    from evsnn_core.engines import automatic_threads
    from evsnn_core.evaluation.speed import time_pipeline
    from evsnn_core.network.model import shipped_models

    chosen = Settings(**settings)
    threads = chosen.threads or automatic_threads()
    loaded = load_models(models or shipped_models()[::-1])
    cases = list(itertools.product(loaded, sizes))
    rows = []
    for name, (width, height) in display.progress(cases, len(cases), "row"):
        timings = time_pipeline(loaded[name], (width, height), chosen, seconds)
        rows.append({"model": name, "size": f"{width}x{height}", "threads": threads} | timings)
    if as_json:
        display.print_json_lines(rows)
    else:
        display.print_table(rows, decimals=2)
