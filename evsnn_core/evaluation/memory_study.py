"""Measures how fast a network draws a picture, and how long it remembers it (Figures 7 and 8).

An episode starts the network from rest, gives it some windows of events, and then as many empty
ones. Once the events stop, pictures are scored against the last frame before that.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from evsnn_core.arrays import Bytes
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import RecordingError
from evsnn_core.evaluation.contenders import ModelContender
from evsnn_core.evaluation.metrics import Scorer, Scores, mean_scores
from evsnn_core.evaluation.plots import MEASURES, charts
from evsnn_core.evaluation.scoring import Progress
from evsnn_core.evaluation.tables import Row, write_csv
from evsnn_core.io import Picture, Recording
from evsnn_core.network.energy import overall_rate
from evsnn_core.pipeline import offline
from evsnn_core.pipeline.reconstructor import Frame, Reconstructor

MEMORY_FILES = ("memory.csv", "memory.png", "memory-frames.png")
_SILENT_STEP_NS = 1000

_ModelAndStep = tuple[str, int]


class Memory(NamedTuple):
    rows: list[Row]
    """One row for each model and step, averaged over the episodes."""
    pictures: list[list[Bytes]]
    """A few steps of the first episode: a strip of references, then one for each model."""
    steps: int


def _episode(
    contender: ModelContender, size: tuple[int, int], packets: list[Packet], frames: list[Picture]
) -> Iterator[Frame]:
    """Run a window up to each frame but the first, and then as many with no events."""
    ends_ns = [frame.t_ns for frame in frames[1:]]
    ends_ns += [ends_ns[-1] + _SILENT_STEP_NS * step for step in range(1, len(frames))]
    reconstructor = Reconstructor(
        *size, contender.model, contender.settings, at_ns=ends_ns, steps_at_frames=True
    )
    return offline.reconstruct(reconstructor, packets)


def study_memory(
    recording: Recording,
    contenders: Sequence[ModelContender],
    scorer: Scorer,
    steps: int,
    starts: int,
    progress: Progress,
) -> Memory:
    """Run up to `starts` episodes, spread over the recording, with `steps` windows of events."""
    frame_count = sum(1 for _ in recording.reference_frames())
    if frame_count <= steps:
        raise RecordingError(f"{steps} steps need {steps + 1} frames, and there are {frame_count}")
    last_first = frame_count - steps - 1
    firsts = np.unique(np.linspace(0, last_first, starts).round().astype(int)).tolist()
    shown_with_events = {0, steps // 10, steps // 4, steps - 1}
    shown_without = {steps, steps + steps // 10, 2 * steps - 1}
    shown = sorted(shown_with_events | shown_without)

    scores: dict[_ModelAndStep, list[Scores]] = defaultdict(list)
    rates: dict[_ModelAndStep, list[float]] = defaultdict(list)
    pictures: list[list[Bytes]] = []
    size = recording.width, recording.height
    for first in progress(firsts, len(firsts)):
        frames = list(itertools.islice(recording.reference_frames(), first, first + steps + 1))
        packets = list(recording.packets_between(frames[0].t_ns, frames[-1].t_ns))
        references = [frame.image for frame in frames[1:]] + [frames[-1].image] * steps
        strips = [[references[step] for step in shown]]
        for contender in contenders:
            outputs = list(_episode(contender, size, packets, frames))
            strips.append([outputs[step].image for step in shown])
            for step, (output, reference) in enumerate(zip(outputs, references, strict=True), 1):
                key = contender.name, step
                scores[key].append(scorer(output.image, reference))
                if output.spike_rates:
                    rate = overall_rate(contender.model.graph, output.spike_rates)
                    rates[key].append(rate)
        pictures = pictures or strips
    rows = [_mean_row(key, scores[key], rates[key]) for key in scores]
    return Memory(rows, pictures, steps)


def _mean_row(key: _ModelAndStep, scores: list[Scores], spike_rates: list[float]) -> Row:
    model, step = key
    mean = mean_scores(scores)
    return {
        "model": model,
        "step": step,
        "starts": len(scores),
        "mse": mean.mse,
        "ssim": mean.ssim,
        "lpips": mean.lpips,
        "spike_rate": float(np.mean(spike_rates)) if spike_rates else None,
    }


def write_memory(folder: Path, memory: Memory) -> None:
    table, chart, strip = (folder / name for name in MEMORY_FILES)
    write_csv(table, memory.rows)
    groups = itertools.groupby(memory.rows, lambda row: row["model"])
    by_model = {name: list(rows) for name, rows in groups}
    panels = {}
    for key, title in MEASURES.items():
        panels[title] = {name: [row.get(key) for row in rows] for name, rows in by_model.items()}
    steps = range(1, 2 * memory.steps + 1)
    chart.write_bytes(charts(steps, "step", panels, mark=memory.steps + 0.5))
    Image.fromarray(np.block(memory.pictures)).save(strip)
