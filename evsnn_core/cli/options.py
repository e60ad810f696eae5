"""The options that several commands share, as decorators."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evsnn_core.schema import described_fields
from evsnn_core.settings import DEFAULT_MODEL, Settings

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FRAME_TIMING = ("rate_hz", "events_per_frame", "every_bin", "trigger")
"""The settings that say when frames are due."""
FRAMING = ("binning", "crop")
_SHORT_NAMES = {"rate_hz": "rate", "events_per_frame": "events"}


class Number(click.FloatRange):
    """A finite number in a range. Click's own range lets nan through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number", param, ctx)
        return number


class _Size(click.ParamType):  # type: ignore[type-arg]  # It is generic only in newer releases.
    """A width and a height."""

    name = "size"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        match = re.fullmatch(r"(\d+)[xX](\d+)", value)
        if not match:
            self.fail(f"{value!r} is not a width and a height, such as 346x260", param, ctx)
        return int(match[1]), int(match[2])


def size_option(name: str = "size", **details: Any) -> Decorator:
    """Give the command a `--size WxH`, under this name."""
    return click.option("--size", name, type=_Size(), metavar="WxH", **details)


model_option = click.option(
    "--model", default=DEFAULT_MODEL, help="A shipped model, or a model file."
)
models_option = click.option(
    "--model", "models", multiple=True, help="A shipped model, or a model file. Repeatable."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an existing output.")


def reader_options(command: Command) -> Command:
    """Give the command `reader`, the keyword arguments of `open_recording`."""

    @click.option("--topic", help="The event topic or group, if not the only or the left one.")
    @size_option(help="The sensor size.")
    @click.option(
        "--columns", metavar="t,x,y,p", help="The order of a table's columns; _ skips one."
    )
    @click.option(
        "--time-unit",
        type=click.Choice(["s", "ms", "us", "ns"]),
        help="The unit of a table's times.",
    )
    @functools.wraps(command)
    def with_reader(**given: Any) -> Any:
        reader = {name: given.pop(name) for name in ("topic", "size", "columns", "time_unit")}
        return command(reader=reader, **given)

    return with_reader


def span_options(command: Command) -> Command:
    """Give the command `start` and `end`."""
    seconds = Number(0, 1e7)
    start = click.option("--start", type=seconds, help="Start so many seconds into the recording.")
    end = click.option("--end", type=seconds, help="End so many seconds into the recording.")
    return start(end(command))


def recording_options(command: Command) -> Command:
    """Give the command `path`, and the `recording` that is in it."""

    @click.argument("path", type=PATH)
    @reader_options
    @span_options
    @functools.wraps(command)
    def with_recording(
        path: Path, reader: dict[str, Any], start: float | None, end: float | None, **rest: Any
    ) -> Any:
        from evsnn_core.io import open_recording
        from evsnn_core.io.excerpt import excerpt

        recording = excerpt(open_recording(path, **reader), start, end)
        return command(path, recording, **rest)

    return with_recording


def scoring_options(default_protocol: str) -> Decorator:
    """Give the command `protocol`, `lpips` and `lpips_weights`."""
    names = click.Choice(["equalized", "paper", "evreal"])
    protocol = click.option(
        "--protocol", type=names, default=default_protocol, help="How to score."
    )
    lpips = click.option(
        "--lpips/--no-lpips", default=True, help="Score LPIPS, which downloads its backbone once."
    )
    weights = click.option("--lpips-weights", type=FILE, help="The backbone's file, if at hand.")
    return lambda command: protocol(lpips(weights(command)))


def settings_options(*, without: tuple[str, ...] = ()) -> Decorator:
    """Give the command one option for each field of `Settings`."""
    fields = [field for field in described_fields(Settings) if field.name not in without]

    def decorate(command: Command) -> Command:
        # Click lists the options in the reverse of the order in which they are added.
        for field in reversed(fields):
            word = _SHORT_NAMES.get(field.name, field.name.replace("_", "-"))
            flag = f"--{word}/--no-{word}" if isinstance(field.default, bool) else f"--{word}"
            option = click.option(flag, field.name, default=field.default, help=field.description)
            command = option(command)
        return command

    return decorate
