"""Scores the frames at several frame rates against a recording's own frames."""

from __future__ import annotations

import itertools
from pathlib import Path

import click
import numpy as np

from evsnn_core import Reconstructor, open_recording
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.evaluation.metrics import Scorer
from evsnn_core.pipeline.offline import reconstruct
from evsnn_core.settings import DEFAULT_MODEL

_UNSCORED_FRAMES = 4
_MOVING_EVENTS_PER_PIXEL_S = 7


def times_through(references_ns: list[int], first_ns: int, rate_hz: float) -> list[int]:
    """Give times at about this rate, among which is that of every reference."""
    times_ns = set(references_ns)
    edges_ns = [first_ns, *(t_ns for t_ns in references_ns if t_ns > first_ns)]
    for start_ns, end_ns in itertools.pairwise(edges_ns):
        gap_ns = end_ns - start_ns
        count = max(1, round(gap_ns * rate_hz / NS_PER_S))
        times_ns.update(start_ns + gap_ns * index // count for index in range(1, count))
    return sorted(times_ns)


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--rate", "rates_hz", multiple=True, default=(5.0, 30.0, 200.0, 1000.0))
def main(path: Path, model: str, rates_hz: tuple[float, ...]) -> None:
    """Print SSIM at the references, and the share of frames in motion that repeat the last."""
    recording = open_recording(path)
    references = {frame.t_ns: frame.image for frame in recording.reference_frames()}
    score = Scorer(with_lpips=False)
    pixels = recording.width * recording.height
    for rate_hz in rates_hz:
        times_ns = times_through(list(references), recording.first_event_ns(), rate_hz)
        reconstructor = Reconstructor(recording.width, recording.height, model, at_ns=times_ns)
        ssims = []
        repeats = []
        last = None
        for frame in reconstruct(reconstructor, recording.packets()):
            if frame.t_ns in references:
                ssims.append(score(frame.image, references[frame.t_ns]).ssim)
            if last and frame.events * rate_hz > _MOVING_EVENTS_PER_PIXEL_S * pixels:
                repeats.append(np.array_equal(frame.image, last.image))
            last = frame
        ssim = np.mean(ssims[_UNSCORED_FRAMES:])
        click.echo(f"{rate_hz:g} Hz: SSIM {ssim:.3f}; {np.mean(repeats):.1%} repeat in motion")


if __name__ == "__main__":
    main()
