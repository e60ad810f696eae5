"""The paper's sequences: their cuts and scores, from Tables 3 and 4 of its supplement."""

from __future__ import annotations

import csv
import re
from pathlib import Path

from evsnn_core.evaluation.metrics import Scores
from evsnn_core.evaluation.protocols import Cut

_PAPERS_NAMES = {"desk": "desk_6k"}


def _row(sequence: str) -> dict[str, str]:
    """Find the sequence's row of the table, whatever folder or suffix its name has, or give {}."""
    name = re.sub(r"(_data|_cut)+$", "", Path(sequence).stem.lower())
    name = _PAPERS_NAMES.get(name, name)
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as table:
        return next((row for row in csv.DictReader(table) if row["sequence"] == name), {})


def published_cut(sequence: str) -> Cut:
    """Give the paper's cut, or all of a sequence that is not the paper's or is cut already."""
    row = _row(sequence)
    if not row.get("start_s") or Path(sequence).stem.lower().endswith("_cut"):
        return Cut()
    return Cut(float(row["start_s"]), float(row["end_s"]))


def published_scores(sequence: str) -> dict[str, Scores]:
    """Give the scores that the paper reports on this sequence, by method."""
    row = _row(sequence)
    methods = (key.split()[0] for key in row if key.endswith(" mse"))
    return {
        method: Scores(*(float(row[f"{method} {measure}"]) for measure in ("mse", "ssim", "lpips")))
        for method in methods
    }
