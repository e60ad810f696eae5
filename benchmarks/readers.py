"""Measures how fast a recording is decoded, and the peak memory that this takes."""

from __future__ import annotations

import resource
import time
from pathlib import Path

import click

from evsnn_core import open_recording


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--passes", default=5, type=click.IntRange(1))
def main(path: Path, passes: int) -> None:
    """Print millions of events a second of CPU time, at best, and the process's peak memory."""
    recording = open_recording(path)
    rates = []
    for _ in range(passes):
        start_s = time.process_time()
        count = sum(map(len, recording.events()))
        rates.append(count / (time.process_time() - start_s) / 1e6)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    click.echo(f"{path.name}: {count} events, {max(rates):.1f} million a second, {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
