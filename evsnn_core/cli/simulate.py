"""`evsnn simulate` writes a bag from a simulated camera in a random scene."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import click

from evsnn_core.cli import display, options
from evsnn_core.cli.inputs import input_files

_PROCEDURAL_TEXTURES = 8


@click.command()
@click.option("-o", "--output", type=options.PATH, required=True, help="The ROS 1 bag to write.")
@click.option(
    "--seconds", type=options.Number(0.1, 86_400), default=5.0, help="The recording's length."
)
@options.size_option(default="240x180", help="The sensor size.")
@click.option("--textures", type=options.PATH, multiple=True, help="A folder of photographs.")
@click.option("--stereo", is_flag=True, help="Add a right camera, 0.1 m from the left.")
@click.option(
    "--speed",
    type=options.Number(0, 2000),
    default=80.0,
    help="The picture's motion, in pixels a second.",
)
@click.option(
    "--stop",
    type=(options.Number(0),) * 2,
    metavar="FROM TO",
    help="Rest between these times, in seconds.",
)
@click.option("--still-objects", is_flag=True, help="Move only the camera.")
@click.option(
    "--small-objects", is_flag=True, help="Move only small objects, before a still camera."
)
@click.option("--stars", is_flag=True, help="Show points of light in place of the scene.")
@click.option(
    "--threshold",
    type=options.Number(0.02, 2),
    default=0.2,
    help="The change of log brightness for one event.",
)
@click.option(
    "--noise-hz",
    type=options.Number(0, 100),
    default=0.2,
    help="Noise events a second at each pixel.",
)
@click.option(
    "--on-off-ratio",
    type=options.Number(0.2, 5),
    default=1.0,
    help="The ON threshold over the OFF threshold.",
)
@click.option(
    "--flicker-depth", type=options.Number(0, 2), help="A lamp's swing in log brightness."
)
@click.option(
    "--flicker-hz", type=options.Number(1, 240), help="The lamp's frequency; 100 unless given."
)
@click.option(
    "--blinking-lights", type=click.IntRange(0, 10_000), help="The number of blinking lights."
)
@click.option(
    "--saturation-hz", type=options.Number(1), help="The most events a second of any one pixel."
)
@click.option(
    "--rate-limit-hz",
    type=options.Number(0.1),
    help="The most events a second of the average pixel.",
)
@click.option(
    "--row-noise", type=options.Number(0, 1000), help="How many times noisier a loud row is."
)
@click.option(
    "--lost-share",
    type=options.Number(0, 0.5),
    help="The share of the time that is lost on the link.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Chooses the scene.")
@options.overwrite_option
def simulate(
    output: Path,
    seconds: float,
    size: tuple[int, int],
    textures: tuple[Path, ...],
    stereo: bool,
    speed: float,
    stop: tuple[float, float] | None,
    still_objects: bool,
    small_objects: bool,
    stars: bool,
    threshold: float,
    noise_hz: float,
    on_off_ratio: float,
    seed: int,
    overwrite: bool,
    **faults: Any,
) -> None:
    """Write a simulated recording with MVSEC's topics: events, frames, CameraInfo and poses."""
    from evsnn_core.atomic import staged
    from evsnn_core.simulate.faults import Faults
    from evsnn_core.simulate.motion import Pace
    from evsnn_core.simulate.rig import MESSAGES_PER_S, Rig
    from evsnn_core.simulate.textures import load_textures

    if output.suffix != ".bag" or output.is_dir():
        raise click.BadParameter("must be a file that ends in .bag", param_hint="--output")
    if stop and stop[0] >= stop[1]:
        raise click.BadParameter("FROM must come before TO", param_hint="--stop")
    if still_objects and small_objects:
        raise click.UsageError("give only one of --still-objects and --small-objects")
    given = {name: value for name, value in faults.items() if value is not None}
    if "flicker_hz" in given and "flicker_depth" not in given:
        raise click.UsageError("--flicker-hz needs --flicker-depth")
    pace = Pace.with_stop(speed, *stop) if stop else Pace.steady(speed)
    pictures = load_textures(textures, 0 if textures else _PROCEDURAL_TEXTURES, seed)
    rig = Rig(
        pictures,
        *size,
        pace,
        seed=seed,
        stereo=stereo,
        moving_objects=not still_objects,
        small_objects=small_objects,
        stars=stars,
        faults=Faults(seed=seed, **given),
        threshold=threshold,
        noise_hz=noise_hz,
        on_off_ratio=on_off_ratio,
    )
    count = round(seconds * MESSAGES_PER_S)
    with staged(output, overwrite=overwrite, inputs=input_files()) as draft:
        film = itertools.islice(rig.film(), count)
        rig.write_bag(draft, display.progress(film, count, "frame"))
    click.echo(f"Wrote {seconds:g} s to {output}")
