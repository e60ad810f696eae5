"""Decides which processes a launch starts, and with what. It needs no ROS."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from evsnn_ros.launching.arguments import (
    PRESETS,
    Argument,
    Owner,
    Value,
    events_parameter,
    launch_arguments,
)

_READ_BY_LAUNCH_ITSELF = (
    "launch-prefix",
    "launch-prefix-filter",
    "sigterm_timeout",
    "sigkill_timeout",
    "emulate_tty",
)
_LEAST_FRAME_RATE = 5
"""A `rate:=` from here up could be meant as frames a second."""
_WHICH_RATE = "pass rate_hz:= for frames a second, or speed:= for the speed of a replay"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_NAMESPACE = rf"/?({_NAME}(/{_NAME})*)?/?"


class ArgumentError(ValueError):
    """A launch argument cannot be used."""


class Process(NamedTuple):
    executable: str
    namespace: str
    name: str
    files: list[Path]
    parameters: dict[str, Value]
    """These overrule the files."""
    remappings: list[tuple[str, str]]


class Plan(NamedTuple):
    processes: list[Process]
    ends_launch: bool
    """Whether the whole launch ends when one of them does."""
    warnings: list[str]


def plan(sides: Sequence[str], passed: Mapping[str, str], config: Path, *, is_alone: bool) -> Plan:
    """Plan a launch from the arguments that were `passed` to our file, and none of a parent's.

    `config` is the folder of the presets. `is_alone` is false if a parent includes our file.
    """
    known = launch_arguments(sides)
    # `left.frame_id`, as the parameter is named, may stand for `left_frame_id`.
    given = {
        re.sub(r"^(left|right)\.", r"\1_", name): text
        for name, text in passed.items()
        if text and name not in _READ_BY_LAUNCH_ITSELF
    }
    warnings = _settle_rate(given)
    unused = _complaints_of_unused(given, known)
    if unused:
        # A robot's launch may pass on all of its own arguments, and must still start.
        if is_alone:
            raise ArgumentError("; ".join(unused))
        warnings += unused

    own = {name: given.get(name, "") for name in known if known[name].owner is Owner.LAUNCH}
    node = Process(
        executable="stereo_node" if len(sides) > 1 else "reconstruct_node",
        namespace=_checked("namespace", own["namespace"], _NAMESPACE),
        name=_checked("name", own["name"] or "evsnn", _NAME),
        files=_parameter_files(config, own["preset"], own["params_file"]),
        parameters=_parameters(Owner.NODE, given, known),
        remappings=[],
    )
    if "bag" not in given:
        return Plan([node], ends_launch=False, warnings=warnings)
    processes = _replay(sides, node, _parameters(Owner.PLAYER, given, known))
    return Plan(processes, ends_launch=is_alone, warnings=warnings)


def _settle_rate(given: dict[str, str]) -> list[str]:
    """Turn `rate` into `speed` where it can mean nothing else. Give a warning if it did."""
    text = given.pop("rate", None)
    if text is None:
        return []
    is_slow = re.fullmatch(r"\d*\.?\d+", text) and float(text) < _LEAST_FRAME_RATE
    if not is_slow or "bag" not in given or "speed" in given:
        raise ArgumentError(f"rate:={text} could mean two things; {_WHICH_RATE}")
    given["speed"] = text
    return [f"rate:={text} plays the bag at {text} times real time; {_WHICH_RATE}"]


def _complaints_of_unused(given: Collection[str], known: Mapping[str, Argument]) -> list[str]:
    complaints = []
    for name in given:
        if name not in known:
            alike = difflib.get_close_matches(name, known, n=2)
            guess = f"did you mean {' or '.join(alike)}?" if alike else "see --show-args"
            complaints.append(f"there is no argument {name} ({guess})")
        elif known[name].owner is Owner.PLAYER and "bag" not in given:
            complaints.append(f"{name} has no effect without bag")
    return complaints


def _checked(name: str, text: str, pattern: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ArgumentError(
            f"{name}:={text} is not a ROS name: use letters, digits and _, with no digit first"
        )
    return text


def _parameter_files(config: Path, preset: str, params_file: str) -> list[Path]:
    """List the parameter files, each of which overrules those before it."""
    files = [config / "evsnn.yaml"]
    if preset:
        if preset not in PRESETS:
            raise ArgumentError(f"preset:={preset} is not one of {', '.join(PRESETS)}")
        files.append(config / f"{preset}.yaml")
    if params_file:
        files.append(Path(params_file).expanduser())
        if not files[-1].is_file():
            raise ArgumentError(f"params_file {files[-1]} does not exist")
    return files


def _parameters(
    owner: Owner, given: Mapping[str, str], known: Mapping[str, Argument]
) -> dict[str, Value]:
    parameters: dict[str, Value] = {}
    for name, argument in known.items():
        if argument.owner is owner and name in given:
            try:
                value = argument.parse(given[name])
            except ValueError:
                wanted = {"bool": "true or false", "int": "a whole number", "float": "a number"}
                message = f"{name}:={given[name]} must be {wanted[argument.kind]}"
                raise ArgumentError(message) from None
            parameters |= dict.fromkeys(argument.parameters, value)
    return parameters


def _replay(
    sides: Sequence[str], node: Process, player_parameters: Mapping[str, Value]
) -> list[Process]:
    """Give a player, and the node wired to it."""
    player_name = f"{node.name}_player"
    # The topics that were named for the node are the ones to take from the recording.
    topics = [node.parameters.get(events_parameter(side), "") for side in sides]
    wiring = dict(zip(("topic", "right_topic"), topics, strict=False))
    wiring |= {"node": node.name, "stereo": len(sides) > 1}
    player = Process(
        executable="player_node",
        namespace=node.namespace,
        name=player_name,
        files=[],
        parameters={**player_parameters, **wiring},
        remappings=[],
    )

    # The node tells left from right by its topic parameter, so a preset's value must not remain.
    replay_defaults: dict[str, Value] = {events_parameter(side): "" for side in sides}
    replay_defaults["max_lag_s"] = 0.0  # The player waits for the node instead.
    remappings = [
        (str(Path("~", side, "events")), str(Path(player_name, side, "events"))) for side in sides
    ]
    wired_node = node._replace(parameters=replay_defaults | node.parameters, remappings=remappings)
    return [player, wired_node]
