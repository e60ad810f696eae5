"""What commands show in the terminal: progress bars, tables, JSON, and log messages."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from evsnn_core.camera.packets import Packet
    from evsnn_core.io import Recording

Item = TypeVar("Item")


def progress(items: Iterable[Item], total: int | None, unit: str = "it") -> Iterable[Item]:
    """Show a progress bar while the items are taken, if there is a terminal."""
    from tqdm import tqdm

    return tqdm(items, total=total, unit=unit, disable=None, leave=False)


def packets_with_progress(recording: Recording) -> Iterable[Packet]:
    return progress(recording.packets(), recording.packet_count, "message")


def print_table(rows: Sequence[dict[str, Any]], decimals: int = 3) -> None:
    from tabulate import tabulate

    # Without this, a name such as 1e3 would be printed as a number.
    text_columns = [index for index, cell in enumerate(rows[0].values()) if isinstance(cell, str)]
    table = tabulate(
        rows, "keys", floatfmt=f".{decimals}f", missingval="-", disable_numparse=text_columns
    )
    click.echo(table)


def print_json_lines(rows: Iterable[dict[str, Any]]) -> None:
    for row in rows:
        click.echo(json.dumps(row))


class TerminalLog(logging.Handler):
    """Prints log messages above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._said_of_files: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        message = record.getMessage()
        # A file may be read several times, and has the same faults each time.
        if message in self._said_of_files:
            return
        if record.name.startswith("evsnn_core.io"):
            self._said_of_files.add(message)
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + message, sys.stderr)
