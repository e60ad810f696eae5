"""Follows the time constants of AMP neurons through a recording (supplement, Figure 1)."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.engines.sparse.engine import SparseEngine
from evsnn_core.errors import ModelError, RecordingError
from evsnn_core.evaluation.contenders import ModelContender
from evsnn_core.evaluation.plots import charts
from evsnn_core.evaluation.tables import Row, write_csv
from evsnn_core.io import Recording
from evsnn_core.pipeline import offline
from evsnn_core.pipeline.reconstructor import Reconstructor

TAU_FILES = ("time-constants.csv", "time-constants.png")


def study_time_constants(recording: Recording, contender: ModelContender) -> list[Row]:
    """Give a row for each frame: its events, and each AMP layer's last tau unless it was held."""
    size = recording.width, recording.height
    reconstructor = Reconstructor(*size, contender.model, contender.settings)
    engine = reconstructor.stages.engine
    if not isinstance(engine, SparseEngine) or not engine.inverse_taus():
        raise ModelError(f"{contender.name} has no AMP layers; try pa-evsnn")
    first_ns = recording.first_event_ns()
    rows = []
    for frame in offline.reconstruct(reconstructor, recording.packets()):
        row: dict[str, Any] = {"t_s": (frame.t_ns - first_ns) / NS_PER_S, "events": frame.events}
        for name, inverse_tau in engine.inverse_taus().items():
            row[name] = 1 / max(inverse_tau, 1e-6) if frame.steps else None
        rows.append(row)
    if not rows:
        raise RecordingError("the recording has no usable events")
    return rows


def write_time_constants(folder: Path, rows: Sequence[Row]) -> None:
    table, chart = (folder / name for name in TAU_FILES)
    write_csv(table, rows)
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    times_s = columns.pop("t_s")
    events = columns.pop("events")
    inverse = {name: [tau and 1 / tau for tau in taus] for name, taus in columns.items()}
    panels = {"Events in a window": {"events": events}, "1 / tau": inverse}
    chart.write_bytes(charts(times_s, "seconds", panels))
