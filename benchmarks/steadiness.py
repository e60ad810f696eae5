"""Measures the picture through a noisy stop and over a long run. Needs the train extra."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from evsnn_core import Reconstructor
from evsnn_core.arrays import Bytes
from evsnn_core.evaluation.metrics import Scorer
from evsnn_core.settings import DEFAULT_MODEL
from evsnn_core.simulate.motion import Pace
from evsnn_core.simulate.rig import MESSAGES_PER_S, Rig
from evsnn_core.simulate.textures import load_textures

_SPEED = 80.0
_MOVING_S = 3
_STOPPED_S = 10
_SCORED_EVERY = 10
_NOISES = (0.2, 0.5), (1, 0.8), (4, 0.2)
"""Each is a pixel's rate of noise in hertz, and the share of that noise which is ON."""


def pictures(rig: Rig, model: str, seconds: int) -> Iterator[tuple[Bytes, Bytes]]:
    """Give our frame and the true one, 30 times a second."""
    reconstructor = Reconstructor(*rig.size, model, origin_ns=0)
    for (view,) in itertools.islice(rig.film(), seconds * MESSAGES_PER_S):
        frames = reconstructor.push(view.packet.events)
        frames += reconstructor.advance_to(view.packet.header_ns + 1000)  # Stamps are rounded.
        yield frames[-1].image, view.image


@click.command()
@click.option("--textures", type=click.Path(exists=True, path_type=Path), multiple=True)
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--minutes", default=10, help="Of the long run; 0 skips it.")
def main(textures: tuple[Path, ...], model: str, minutes: int) -> None:
    """Print SSIM, with histograms equalised."""
    score = Scorer(with_lpips=False)
    paint = load_textures(textures, 0 if textures else 8, seed=1)
    for seed, (noise_hz, on_share) in enumerate(_NOISES):
        noise: dict[str, Any] = {
            "noise_hz": noise_hz,
            "noise_on_share": on_share,
            "hot_share": 1e-3,
        }
        pace = Pace.with_stop(_SPEED, _MOVING_S, _MOVING_S + _STOPPED_S + 1)
        rig = Rig(paint, 240, 180, pace, seed=seed, **noise)
        outputs = [output for output, _ in pictures(rig, model, _MOVING_S + _STOPPED_S)]
        at_stop = outputs[_MOVING_S * MESSAGES_PER_S - 1]
        kept = score(outputs[-1], at_stop).ssim
        click.echo(f"after {_STOPPED_S} s stopped with {noise_hz} Hz of noise: {kept:.3f}")
    if not minutes:
        return
    # On the Kodak photographs this seed gives a detailed scene; a blank sky would hide any drift.
    rig = Rig(paint, 128, 96, Pace.steady(_SPEED), seed=2, on_off_ratio=1.2, noise_hz=0.5)
    sample = itertools.islice(pictures(rig, model, 60 * minutes), 0, None, _SCORED_EVERY)
    scores = [score(*pair).ssim for pair in sample]
    for minute, part in enumerate(np.array_split(scores, minutes), 1):
        click.echo(f"minute {minute}: {part.mean():.3f}")


if __name__ == "__main__":
    main()
