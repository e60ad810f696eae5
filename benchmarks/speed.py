"""Times us beside the peers on real events, taking turns in one run with the same threads.

Needs the train extra, onnx, onnxruntime and event-pienet.
"""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import array_api_compat.numpy
import click
import numpy as np
import pie_net
import torch
from eager import eager_step
from firenet import network_passes
from matplotlib.figure import Figure
from peak import executed_additions, peak_additions_per_s
from tabulate import tabulate
from tiling import tiled_windows

from evsnn_core import Events, Reconstructor, Settings, load_model
from evsnn_core.camera.voxel import VoxelGrid, standardize
from evsnn_core.engines import create_engine
from evsnn_core.network.energy import overall_rate
from evsnn_core.settings import DEFAULT_MODEL

SIZES = ((240, 180), (346, 260), (640, 480), (1280, 720))
_ROUNDS = 6
_SETTLE_S = 0.1
"""Between turns, so that one contender's idle threads have stopped spinning."""


class Contender(NamedTuple):
    run: Callable[[], object]
    calls_per_round: int


def race(contenders: Mapping[str, Contender]) -> dict[str, list[float]]:
    """Milliseconds of each call."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for contender in contenders.values():
        contender.run()
    for name in list(contenders) * _ROUNDS:
        time.sleep(_SETTLE_S)
        for _ in range(contenders[name].calls_per_round):
            start = time.perf_counter()
            contenders[name].run()
            times[name].append(1000 * (time.perf_counter() - start))
    return times


def summary(
    name: str,
    times: dict[str, list[float]],
    rates: dict[str, float],
    size: tuple[int, int],
    threads: int,
) -> dict[str, Any]:
    graph = load_model(name).graph
    medians = {who: float(np.median(own)) for who, own in times.items()}
    ours = medians.pop(name)
    per_s = 1000 * executed_additions(graph, *size, rates) / ours
    return {
        "model": name,
        "size": "{}x{}".format(*size),
        "median_ms": ours,
        "99%_ms": float(np.percentile(times[name], 99)),
        "ratio": min(medians.values()) / ours,
        "spike_rate": overall_rate(graph, rates),
        "share_of_peak": per_s / (threads * peak_additions_per_s()),
    } | medians


def default_model(windows: Iterator[Events], size: tuple[int, int], threads: int) -> dict[str, Any]:
    """From decoded events to the 8-bit frame, with default settings, beside bare network passes."""
    ours = Reconstructor(*size, settings=Settings(threads=threads))
    given = []
    ready = iter(list(itertools.islice(windows, 1 + 20 * _ROUNDS)))
    pie = pie_net.load_model(pretrained=True, device="cpu").eval()
    voxels = torch.randn(1, 5, size[1], size[0])
    peers = network_passes(*size, threads) | {
        "PIE-Net": torch.inference_mode()(lambda: pie(voxels))
    }
    contenders = {name: Contender(step, 2) for name, step in peers.items()}
    times = race(
        {DEFAULT_MODEL: Contender(lambda: given.append(ours.push(next(ready))), 20)} | contenders
    )
    # A held frame costs next to nothing, which is no test of speed.
    pairs = zip(times[DEFAULT_MODEL], given[1:], strict=True)
    times[DEFAULT_MODEL] = [ms for ms, own in pairs if own and own[-1].steps]
    frames = [frame for own in given for frame in own if frame.steps]
    rates = {
        key: float(np.mean([one.spike_rates[key] for one in frames]))
        for key in frames[0].spike_rates
    }
    return summary(DEFAULT_MODEL, times, rates, size, threads)


def papers_model(
    name: str, windows: Iterator[Events], size: tuple[int, int], threads: int
) -> dict[str, Any]:
    """One step of the engine, beside one of dense PyTorch with the same weights."""
    model = load_model(name)
    grid = VoxelGrid(*size, model.input.bins, model.graph.size_multiple)
    bins = []
    for events in itertools.islice(windows, _ROUNDS + 3):
        grid.fill(events)
        bins += np.split(standardize(array_api_compat.numpy, grid.voxels), model.input.bins, 2)
    height, width = grid.net.shape
    engine = create_engine(model, height, width, threads=threads, exact=False)
    dense = eager_step(model, height, width, "cpu")
    for voxels in bins[:14]:  # A network from rest has too few spikes.
        engine.step(voxels)
    ready = iter(bins[14:])
    counts = []
    ours = Contender(lambda: counts.append(engine.step(next(ready)).spike_counts), 5)
    times = race({name: ours, "dense PyTorch": Contender(functools.partial(dense, bins[0]), 1)})
    shares = np.mean(counts, 0) / model.graph.neuron_counts(height, width)
    rates = {
        layer.name: float(share)
        for layer, share in zip(model.graph.spiking_layers, shares, strict=True)
    }
    return summary(name, times, rates, size, threads)


def draw(rows: list[dict[str, Any]], path: Path) -> None:
    figure = Figure((10, 3), 110, layout="constrained")
    for axes, (name, group) in zip(
        figure.subplots(1, 3), itertools.groupby(rows, lambda row: row["model"]), strict=True
    ):
        own = list(group)
        bars = axes.bar([row["size"] for row in own], [row["ratio"] for row in own])
        axes.bar_label(bars, [f"{row['ratio']:.1f}x\n{row['median_ms']:.1f} ms" for row in own])
        axes.set(title=f"{name} against {'FireNet' if name == DEFAULT_MODEL else 'dense PyTorch'}")
        axes.margins(y=0.25)
    figure.savefig(path)


@click.command()
@click.argument("recording", type=click.Path(exists=True, path_type=Path))
@click.option("--skip", default=5.5, help="Seconds to skip; four of motion must follow.")
@click.option("--threads", default=2)
@click.option("--size", "sizes", type=(int, int), multiple=True, default=SIZES)
@click.option("--chart", type=click.Path(path_type=Path), help="A PNG to draw.")
def main(
    recording: Path, skip: float, threads: int, sizes: list[tuple[int, int]], chart: Path | None
) -> None:
    """Print milliseconds, and how many times quicker we are than the quickest peer."""
    torch.set_num_threads(threads)
    ours = [default_model(tiled_windows(recording, skip, *size), size, threads) for size in sizes]
    click.echo(tabulate(ours, "keys", floatfmt=".2f"))
    papers = [
        papers_model(name, tiled_windows(recording, skip, *size), size, threads)
        for name in ("evsnn", "pa-evsnn")
        for size in sizes
    ]
    click.echo(tabulate(papers, "keys", floatfmt=".2f"))
    click.echo(f"peak: {peak_additions_per_s() / 1e9:.0f} G int16 additions a second on one core")
    if chart:
        draw(ours + papers, chart)


if __name__ == "__main__":
    main()
