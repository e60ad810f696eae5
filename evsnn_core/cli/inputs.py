"""The files that a command reads: which they are, and what its results call them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from evsnn_core.io import Recording
    from evsnn_core.network.model import Model


def input_files(recordings: Iterable[Recording] = ()) -> Iterator[Path]:
    """List every file that the running command reads, so that no output replaces one."""
    from evsnn_core.io.images import PICTURE_SUFFIXES
    from evsnn_core.network.model import model_file

    for name, given in click.get_current_context().params.items():
        values = given if isinstance(given, tuple) else [given]
        for value in values:
            if name in ("model", "models"):
                yield model_file(value)
            elif name in ("textures", "folders"):
                yield from (one for one in value.rglob("*") if one.suffix in PICTURE_SUFFIXES)
            elif name != "output" and isinstance(value, Path):
                yield value
    for recording in recordings:
        yield from recording.files()


def load_models(names_or_paths: Sequence[str]) -> dict[str, Model]:
    """Load each model, under its short name."""
    from evsnn_core.network.model import load_model

    names = short_names(names_or_paths)
    return {name: load_model(given) for name, given in zip(names, names_or_paths, strict=True)}


def short_names(paths: Sequence[Path | str]) -> list[str]:
    """Name each path, with as many parent folders as it takes to tell it from the others."""
    whole = [Path(path).absolute() for path in paths]
    if repeated := [path for path in whole if whole.count(path) > 1]:
        raise click.UsageError(f"{repeated[0].name} is given twice")
    names = []
    for path in whole:
        taken = {name for other in whole if other != path for name in _possible_names(other)}
        shortest = next(name for name in _possible_names(path) if name not in taken)
        # Reports are UTF-8, which a file's name need not be.
        names.append(os.fsencode(shortest).decode(errors="backslashreplace"))
    return names


def _possible_names(path: Path) -> list[str]:
    """From the shortest: `walk`, `walk.bag`, `day1/walk.bag` and so on."""
    with_folders = ("/".join(path.parts[-depth:]) for depth in range(1, len(path.parts) + 1))
    return [path.stem if path.is_file() else path.name, *with_folders]
