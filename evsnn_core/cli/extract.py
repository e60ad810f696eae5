"""`evsnn extract` saves a recording's events and own frames as a set for training."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evsnn_core.cli import display, options
from evsnn_core.cli.inputs import input_files

if TYPE_CHECKING:
    from evsnn_core.io import Recording


@click.command()
@options.recording_options
@click.option("-o", "--output", type=options.PATH, required=True, help="The .h5 file to write.")
@click.option("--invert-polarity", is_flag=True, help="Swap ON and OFF.")
@options.overwrite_option
def extract(
    path: Path, recording: Recording, output: Path, invert_polarity: bool, overwrite: bool
) -> None:
    """Turn a recording that has frames into a training set."""
    from evsnn_core.atomic import staged
    from evsnn_core.pipeline.offline import report_losses
    from evsnn_core.training.extracted import write_extracted

    if output.suffix not in (".h5", ".hdf5") or output.is_dir():
        raise click.BadParameter("must be a file that ends in .h5", param_hint="--output")
    with staged(output, overwrite=overwrite, inputs=input_files([recording])) as draft:
        frames = display.progress(recording.reference_frames(), recording.frame_count, "frame")
        packets = display.packets_with_progress(recording)
        if invert_polarity:
            packets = (one._replace(events=one.events.inverted()) for one in packets)
        event_count, frame_count, losses = write_extracted(
            draft, packets, frames, recording.width, recording.height
        )
    report_losses(losses)
    click.echo(f"Wrote {event_count} events and {frame_count} frames to {output}")
