"""Writes results as JSON, CSV and one self-contained HTML page."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path

import jinja2
from PIL import Image

from evsnn_core.arrays import Bytes
from evsnn_core.evaluation.metrics import Scores
from evsnn_core.evaluation.plots import MEASURES, charts
from evsnn_core.evaluation.protocols import Protocol
from evsnn_core.evaluation.published import published_scores
from evsnn_core.evaluation.scoring import Result
from evsnn_core.evaluation.tables import detailed_rows, summary_rows, write_csv

PAGE = "report.html"
CSV = "scores.csv"
JSON = "scores.json"
FILES = (PAGE, CSV, JSON)


def _data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _picture(image: Bytes) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "png")
    return _data_url(file.getvalue())


def _curves(result: Result) -> str:
    panels = {}
    for measure in Scores._fields:
        panels[MEASURES[measure]] = {
            name: [scores and getattr(scores, measure) for scores in track.frames]
            for name, track in result.tracks.items()
        }
    return _data_url(charts(result.times_s, "seconds", panels))


def write_report(folder: Path, results: Sequence[Result], protocol: Protocol) -> None:
    rows = summary_rows(results, protocol)
    (folder / JSON).write_text(json.dumps(list(detailed_rows(results, protocol))), "utf-8")
    write_csv(folder / CSV, [{"protocol": protocol.name} | row for row in rows])
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.filters |= {"picture": _picture, "curves": _curves, "published": published_scores}
    page = pages.get_template(PAGE).render(rows=rows, results=results, protocol=protocol)
    (folder / PAGE).write_text(page, "utf-8")
