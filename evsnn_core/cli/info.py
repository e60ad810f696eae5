"""`evsnn info` prints a recording's sensor size, counts and times."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evsnn_core.cli import display, options
from evsnn_core.errors import RecordingError

if TYPE_CHECKING:
    from evsnn_core.io import Recording

_log = logging.getLogger(__name__)


@click.command()
@options.recording_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def info(path: Path, recording: Recording, as_json: bool) -> None:
    """Say what a recording holds."""
    facts = _read_facts(recording)
    if as_json:
        display.print_json_lines([facts])
        return
    for name, value in facts.items():
        click.echo(f"{name:14} {'-' if value is None else value}")


def _read_facts(recording: Recording) -> dict[str, Any]:
    import numpy as np

    from evsnn_core.io.extent import Extent

    count = 0
    on_count = 0
    triggers = 0
    messages = 0
    extent = Extent()
    for packet in display.packets_with_progress(recording):
        extent.add(packet.events)
        count += len(packet.events)
        on_count += int(np.count_nonzero(packet.events.polarity > 0))
        triggers += len(packet.triggers)
        messages += 1
    extent.finish()
    if extent.strays:
        _log.warning(
            "%d events have stale or stray times, which the times here leave out", extent.strays
        )
    if extent.jumps:
        _log.warning("%d jumps in time are left out of the duration", extent.jumps)
    try:
        frames = recording.frame_count
    except RecordingError as error:
        _log.warning("%s", error)
        frames = None
    duration_s = extent.duration_ns / 1e9
    return {
        "topic": recording.topic,
        "width": recording.width,
        "height": recording.height,
        "size_from": recording.size_source,
        "events": count,
        "on_events": on_count,
        "first_ns": extent.first_ns,
        "last_ns": extent.last_ns,
        "duration_s": duration_s,
        "event_rate_hz": round(count / duration_s) if duration_s > 0 else None,
        "messages": messages,
        "triggers": triggers,
        "frames": frames,
        "imu_samples": sum(1 for _ in recording.imu()),
    }
