"""Lays out the results of scoring as rows, for the terminal, JSON and spreadsheets."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evsnn_core.evaluation.metrics import Scores, mean_scores
from evsnn_core.evaluation.protocols import Protocol
from evsnn_core.evaluation.scoring import Result, overall_scores

Row = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def summary_rows(results: Sequence[Result], protocol: Protocol) -> list[Row]:
    """Give a row for each sequence and contender, and then the means over the sequences."""
    rows = [_track_row(result, name) for result in results for name in result.tracks]
    return rows + _mean_rows(results, protocol)


def detailed_rows(results: Sequence[Result], protocol: Protocol) -> Iterator[Row]:
    """Give the summary rows with the protocol, the energy figures and each frame's scores."""
    label = {"protocol": protocol.name}
    for result in results:
        for name, track in result.tracks.items():
            timed = zip(result.times_s, track.frames, strict=True)
            frames = [{"t_s": t_s} | scores._asdict() for t_s, scores in timed if scores]
            yield label | _track_row(result, name) | track.energy | {"frames": frames}
    for row in _mean_rows(results, protocol):
        yield label | row


def _track_row(result: Result, contender: str) -> Row:
    track = result.tracks[contender]
    return _row(result.name, contender, len(track.scored), mean_scores(track.scored), track.energy)


def _mean_rows(results: Sequence[Result], protocol: Protocol) -> list[Row]:
    if len(results) < 2:
        return []
    rows = []
    for name in results[0].tracks:
        frames = sum(len(result.tracks[name].scored) for result in results)
        scores = overall_scores(results, name, protocol)
        rows.append(_row(f"mean over {protocol.mean_over}", name, frames, scores, energy={}))
    return rows


def _row(sequence: str, contender: str, frames: int, scores: Scores, energy: Row) -> Row:
    return {
        "sequence": sequence,
        "model": contender,
        "scored_frames": frames,
        **scores._asdict(),
        "spike_rate": energy.get("spike_rate"),
        "step_energy_mj": energy.get("step_energy_mj"),
    }


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    def inert(cell: Any) -> Any:
        """A spreadsheet would run a name such as `=cmd` as a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0].keys())
        writer.writerows(map(inert, row.values()) for row in rows)
