"""How the time of a 1280x720 frame follows the share of the picture that moves."""

from __future__ import annotations

import itertools
import time
from pathlib import Path

import click
import numpy as np
from tiling import tiled_windows

from evsnn_core import Events, Reconstructor

WIDTH = 1280
HEIGHT = 720
_NOISE_EVENTS = round(0.3 * WIDTH * HEIGHT / 30)
_WINDOWS = 60
_MOVING: dict[str, list[tuple[slice, slice]]] = {
    "all": [np.s_[:, :]],
    "5% in one patch": [np.s_[200:361, 400:686]],
    "5% in three patches": [
        np.s_[100:193, 100:265],
        np.s_[300:393, 700:865],
        np.s_[550:643, 300:465],
    ],
}


def with_noise(events: Events, rng: np.random.Generator) -> Events:
    noise = Events.of(
        rng.integers(events.t_ns[0], events.t_ns[-1], _NOISE_EVENTS),
        rng.integers(0, WIDTH, _NOISE_EVENTS),
        rng.integers(0, HEIGHT, _NOISE_EVENTS),
        rng.integers(0, 2, _NOISE_EVENTS),
    )
    both = Events.join([events, noise])
    return both[np.argsort(both.t_ns, kind="stable")]


@click.command()
@click.argument("recording", type=click.Path(exists=True, path_type=Path))
@click.option("--skip", default=5.5, help="Seconds to skip; two of motion must follow.")
def main(recording: Path, skip: float) -> None:
    """The cases take turns. All have 0.3 noise events a pixel a second."""
    rng = np.random.default_rng(0)
    reconstructors = {name: Reconstructor(WIDTH, HEIGHT) for name in _MOVING}
    times_ms: dict[str, list[float]] = {name: [] for name in _MOVING}
    for window in itertools.islice(tiled_windows(recording, skip, WIDTH, HEIGHT), _WINDOWS):
        for name, patches in _MOVING.items():
            is_moving = np.zeros((HEIGHT, WIDTH), bool)
            for patch in patches:
                is_moving[patch] = True
            events = with_noise(window[is_moving[window.y, window.x]], rng)
            start_s = time.perf_counter()
            frames = reconstructors[name].push(events)
            if frames and frames[-1].steps:
                times_ms[name].append(1000 * (time.perf_counter() - start_s))
    for name, own in times_ms.items():
        ratio = np.median(times_ms["all"]) / np.median(own)
        click.echo(f"{name}: {np.median(own):.1f} ms, {ratio:.1f} times as quick as all")


if __name__ == "__main__":
    main()
