"""`evsnn reconstruct` turns a recording into frames: a folder, a video or a bag."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from evsnn_core.cli import display, options
from evsnn_core.cli.inputs import input_files
from evsnn_core.errors import EvsnnError, RecordingError, SettingsError
from evsnn_core.settings import Settings

if TYPE_CHECKING:
    from evsnn_core.camera.calibration import Calibration
    from evsnn_core.camera.framing import Framing
    from evsnn_core.io import Recording


_MAX_LEAD_NS = 86_400 * 10**9
"""Frame times that start over a day after the events are taken to be in another clock."""
_log = logging.getLogger(__name__)


@click.command()
@options.recording_options
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="A folder, .mp4, .bag or .mcap."
)
@options.model_option
@click.option("--at", type=options.FILE, help="A file of frame times in seconds, one a line.")
@click.option(
    "--play-at",
    type=options.Number(0.01, 1000),
    help="Play a video's frames at this many a second, for slow motion or a time lapse.",
)
@click.option(
    "--calibration", type=options.FILE, help="A ROS or Kalibr YAML, in place of the recording's."
)
@click.option(
    "--calibration-camera", default="", help="In a Kalibr file; cam0, or cam1 for a right topic."
)
@click.option("--rectify", is_flag=True, help="Write rectified pictures; a bag gets both kinds.")
@click.option(
    "--beside",
    multiple=True,
    type=click.Choice(["events", "frames"]),
    help="Show these next to each picture, in a folder or video. Repeatable.",
)
@options.settings_options()
@options.overwrite_option
def reconstruct(
    path: Path,
    recording: Recording,
    output: Path,
    model: str,
    at: Path | None,
    play_at: float | None,
    calibration: Path | None,
    calibration_camera: str,
    rectify: bool,
    beside: tuple[str, ...],
    overwrite: bool,
    **settings: Any,
) -> None:
    """Turn a recording into frames."""
    from evsnn_core.io.recording import in_order
    from evsnn_core.io.time_lists import read_stamps
    from evsnn_core.io.writers.panels import Panels
    from evsnn_core.io.writers.sinks import BAG_SUFFIXES, Camera, open_sink
    from evsnn_core.pipeline import offline
    from evsnn_core.pipeline.reconstructor import Reconstructor
    from evsnn_core.pipeline.stamping import StampClock

    _check_one_timing(settings, at)
    if calibration_camera and not calibration:
        raise click.UsageError("--calibration-camera has no effect without --calibration")

    at_ns = read_stamps(at) if at else None
    sensor = (recording.width, recording.height)
    clock = StampClock()
    reconstructor = Reconstructor(*sensor, model, Settings(**settings), at_ns=at_ns, clock=clock)
    if at_ns:
        _check_same_clock(recording, at_ns)
    if reconstructor.settings.fuse_frames:
        if not recording.frame_count:
            _log.warning("%s has no frames to fuse", path)
        reconstructor.fuse_from(in_order(recording.frames()))
    is_bag = output.suffix.lower() in BAG_SUFFIXES
    if beside and (is_bag or rectify):
        raise click.UsageError("--beside is for an unrectified folder or video")
    panels = Panels(recording, reconstructor, beside)

    known = None
    if calibration:
        known = _given_calibration(calibration, calibration_camera, path, recording)
        known = known.framed(sensor, reconstructor.framing)
    elif is_bag or rectify:
        known = _own_calibration(recording, reconstructor.framing)
    if rectify and not known:
        raise SettingsError(f"{path} has no calibration to rectify by; pass --calibration FILE")
    frame_id = next(recording.packets()).frame_id if is_bag else ""
    camera = Camera(frame_id or "camera", known, rectify, recording.imu())

    frames = 0
    events = 0
    inputs = input_files([recording])
    with open_sink(output, camera, overwrite=overwrite, play_at_hz=play_at, inputs=inputs) as write:
        packets = display.packets_with_progress(recording)
        for frame in offline.reconstruct(reconstructor, packets):
            # A bag is for SLAM, so it has the node's stamps.
            t_ns = clock.stamp(frame.t_ns) if is_bag else frame.t_ns
            if t_ns is not None:
                write(t_ns, panels.around(frame))
                frames += 1
            events += frame.events
        if not events:
            lack = "usable events" if settings["trigger"] == "none" else "events before a trigger"
            raise RecordingError(f"{path} has no {lack}")
    click.echo(f"Wrote {frames} frames to {output}")


def _check_one_timing(settings: dict[str, Any], at: Path | None) -> None:
    rate_source = click.get_current_context().get_parameter_source("rate_hz")
    are_given = [
        rate_source == ParameterSource.COMMANDLINE,
        settings["events_per_frame"] != 0,
        at is not None,
        settings["trigger"] != "none",
    ]
    if sum(are_given) > 1:
        raise click.UsageError("give only one of --rate, --events, --at and --trigger")


def _check_same_clock(recording: Recording, at_ns: list[int]) -> None:
    first_ns = recording.first_event_ns()
    if at_ns[-1] <= first_ns or at_ns[0] > first_ns + _MAX_LEAD_NS:
        raise RecordingError(
            f"the times start at {at_ns[0] / 1e9:.3f} s but the events at {first_ns / 1e9:.3f} s; "
            "--at takes seconds in the recording's own clock"
        )


def _given_calibration(file: Path, camera: str, path: Path, recording: Recording) -> Calibration:
    """Read the `camera` in a calibration file, or else the one that the recording's topic names."""
    from evsnn_core.io.calibration_files import read_calibration
    from evsnn_core.io.messages.topics import is_on_side

    # A file's name, such as turn_right.raw, says nothing of its camera.
    is_right = recording.topic != path.name and is_on_side(recording.topic, "right")
    return read_calibration(file, camera, is_right=is_right)


def _own_calibration(recording: Recording, framing: Framing) -> Calibration | None:
    try:
        found = recording.calibration()
        return found and found.framed((recording.width, recording.height), framing)
    except EvsnnError as error:
        _log.warning("refused the recording's calibration: %s", error)
        return None
