"""The launch arguments: one for each parameter of the node and the player, and a few others."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

PRESETS = ("mvsec", "libcaer", "metavision")
_SOURCES = Path(__file__).parents[2]
_SHARED_BY_A_PAIR = ("calibration", "frame_id")
_PLAYERS_SHORT_NAMES = {"start_s": "start", "end_s": "end"}
_SET_BY_THE_LAUNCH = ("topic", "right_topic", "node", "stereo")

Value = bool | int | float | str


class Owner(Enum):
    """Who an argument is for."""

    LAUNCH = auto()
    NODE = auto()
    PLAYER = auto()


class Argument(NamedTuple):
    owner: Owner
    parameters: tuple[str, ...]
    """The parameters that it sets."""
    kind: str
    """The name of its type, such as `float`."""
    description: str

    def parse(self, text: str) -> Value:
        """Parse by the declared type, so that a folder named 2024 does not become a number."""
        if self.kind == "bool":
            if text.lower() not in ("true", "false"):
                raise ValueError(text)
            return text.lower() == "true"
        if self.kind == "int":
            return int(text)
        return float(text) if self.kind == "float" else text


class _Field(NamedTuple):
    name: str
    kind: str
    description: str


def _fields(module: str, class_name: str) -> Iterator[_Field]:
    """Read each `name: Annotated[kind, Meta(description=...)]` of a class of settings.

    The source is parsed, because importing it needs libraries that this Python may lack.
    """
    statements = ast.parse((_SOURCES / module).read_text()).body
    classes = {one.name: one for one in statements if isinstance(one, ast.ClassDef)}
    for line in classes[class_name].body:
        match line:
            case ast.AnnAssign(
                target=ast.Name(id=name),
                annotation=ast.Subscript(slice=ast.Tuple(elts=[kind, ast.Call(keywords=meta)])),
            ):
                (description,) = (one.value for one in meta if one.arg == "description")
                yield _Field(name, ast.unparse(kind), ast.literal_eval(description))


def _own_arguments() -> Iterator[tuple[str, Argument]]:
    descriptions = {
        "namespace": "The nodes' namespace. The camera is looked for only there.",
        "name": "The node's name, evsnn by default. The player's is NAME_player.",
        "preset": f"A camera's parameters: {', '.join(PRESETS)}.",
        "params_file": "Parameters, over the defaults and the preset.",
    }
    for name, description in descriptions.items():
        yield name, Argument(Owner.LAUNCH, (name,), "str", description)


def _node_arguments() -> Iterator[tuple[str, Argument]]:
    fields = [
        *_fields("evsnn_ros/parameters.py", "NodeSettings"),
        *_fields("evsnn_core/settings.py", "Settings"),
        _Field("use_sim_time", "bool", "Follow /clock, for `ros2 bag play --clock`."),
    ]
    for name, kind, description in fields:
        yield name, Argument(Owner.NODE, (name,), kind, description)


def _camera_arguments(sides: Sequence[str]) -> Iterator[tuple[str, Argument]]:
    """An argument for both cameras comes first, so that one for a single camera overrules it."""
    for name, kind, description in _fields("evsnn_ros/parameters.py", "CameraSettings"):
        if len(sides) == 1:
            yield name, Argument(Owner.NODE, (name,), kind, description)
            continue
        if name in _SHARED_BY_A_PAIR:
            both = tuple(f"{side}.{name}" for side in sides)
            yield name, Argument(Owner.NODE, both, kind, description)
        for side in sides:
            yield f"{side}_{name}", Argument(Owner.NODE, (f"{side}.{name}",), kind, description)
    for side in sides:
        description = "The event topic, live or in the bag; found if empty."
        yield side or "events", Argument(Owner.NODE, (events_parameter(side),), "str", description)


def _player_arguments() -> Iterator[tuple[str, Argument]]:
    for name, kind, description in _fields("evsnn_ros/parameters.py", "PlayerSettings"):
        if name not in _SET_BY_THE_LAUNCH:
            short_name = _PLAYERS_SHORT_NAMES.get(name, name)
            yield short_name, Argument(Owner.PLAYER, (name,), kind, description)


def events_parameter(side: str) -> str:
    return f"{side}.events_topic" if side else "events_topic"


def launch_arguments(sides: Sequence[str]) -> dict[str, Argument]:
    """Give every argument by name. `sides` are left and right, or one empty name."""
    arguments = dict(_own_arguments())
    arguments.update(_player_arguments())
    arguments.update(_camera_arguments(sides))
    arguments.update(_node_arguments())
    return arguments
