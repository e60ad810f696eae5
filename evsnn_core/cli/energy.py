"""`evsnn energy` measures spike rates on a recording, and estimates the energy they imply."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evsnn_core.cli import display, options
from evsnn_core.cli.inputs import load_models
from evsnn_core.errors import RecordingError
from evsnn_core.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from evsnn_core.io import Recording

_LABELS = {
    "spike_rate": ("Overall spike rate", 1),
    "parameters": ("Parameters, M", 1e-6),
    "spiking_operations": ("Spiking operations a step, G", 1e-9),
    "real_operations": ("Real-valued operations a step, G", 1e-9),
    "steps_per_frame": ("Steps a frame", 1),
    "papers_step_energy_mj": ("mJ a step, as the paper counts", 1),
    "papers_frame_energy_mj": ("mJ a frame, as the paper counts", 1),
    "step_energy_mj": ("mJ a step, counting everything", 1),
    "frame_energy_mj": ("mJ a frame, counting everything", 1),
    "relu_twin_step_energy_mj": ("mJ a step, ReLU twin", 1),
    "e2vid_lstm_frame_energy_mj": ("mJ a frame, E2VID with LSTM", 1),
    "e2vid_gru_frame_energy_mj": ("mJ a frame, E2VID with GRU", 1),
}
"""The label of each figure in the table, and the factor that brings it to the label's unit."""


@click.command()
@options.recording_options
@options.models_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each model.")
@options.settings_options(without=("every_bin", "fuse_frames", *options.FRAMING))
def energy(
    path: Path,
    recording: Recording,
    models: tuple[str, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure spike rates on a recording, and estimate energy as the paper does (Tables 5 to 7)."""
    from evsnn_core.network.activity import Activity
    from evsnn_core.pipeline import offline
    from evsnn_core.pipeline.reconstructor import Reconstructor

    sensor = (recording.width, recording.height)
    figures = {}
    for name, model in load_models(models or [DEFAULT_MODEL]).items():
        activity = Activity(model, *sensor)
        reconstructor = Reconstructor(*sensor, model, Settings(**settings))
        for frame in offline.reconstruct(reconstructor, display.packets_with_progress(recording)):
            activity.add(frame.steps, frame.spike_rates)
        if not activity.steps:
            raise RecordingError(f"{path} shows no motion, so no network ran; try --no-hold")
        figures[name] = activity.figures()
    if as_json:
        display.print_json_lines({"model": name} | own for name, own in figures.items())
        return
    click.echo(
        f"At {recording.width}x{recording.height}. Energy is an estimate for 45 nm hardware: "
        "4.6 pJ a multiply-add, 0.9 pJ an add.\nE2VID's is the paper's figure, scaled by area."
    )
    display.print_table(_table(figures))


def _table(figures: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Lay out each model's figures as a column, with a row for each layer and each label."""
    layers = dict.fromkeys(layer for own in figures.values() for layer in own["spike_rates"])
    rows = []
    for layer in layers:
        rates = {name: own["spike_rates"].get(layer) for name, own in figures.items()}
        rows.append({"": f"Spike rate, {layer}"} | rates)
    for key, (label, scale) in _LABELS.items():
        rows.append({"": label} | {name: own[key] * scale for name, own in figures.items()})
    return rows
