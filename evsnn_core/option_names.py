"""How the user of this process spells the options for reading a recording.

A reader's advice names the option that would help. That is `--size` on the command line, but
`size:=` under `ros2 launch`. A process has one user, so it chooses the spelling once, at its start.
"""

from __future__ import annotations

from typing import NamedTuple


class OptionNames(NamedTuple):
    topic: str
    size: str
    columns: str
    time_unit: str


_current = OptionNames(topic="--topic", size="--size", columns="--columns", time_unit="--time-unit")


def option_names() -> OptionNames:
    """Give the names in use, which are the command line's unless the process chose others."""
    return _current


def use_option_names(names: OptionNames) -> None:
    global _current
    _current = names
