"""Carries out a plan with ROS's `launch`, without touching the arguments of a parent launch file.

An include shares all its arguments with its parent, and `launch` has no call that tells a file
which of them were passed to it. The include action knows, and it is on the call stack.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.logging import get_logger
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from evsnn_ros.launching.arguments import launch_arguments
from evsnn_ros.launching.plan import ArgumentError, Process, plan

PACKAGE = "evsnn_ros"


def describe(sides: Sequence[str]) -> LaunchDescription:
    """Describe the whole launch. `sides` are left and right, or one empty name."""
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=argument.description)
        for name, argument in launch_arguments(sides).items()
    ]
    # A file is loaded before the arguments passed to it overwrite those of its parent.
    context = _innermost(LaunchContext)
    parents_arguments = dict(context.launch_configurations) if context else {}
    start = OpaqueFunction(function=partial(_start, sides, parents_arguments))
    # The declarations are for --show-args. In a group, their defaults reach nobody else.
    return LaunchDescription([GroupAction(declarations), start])


def _innermost(kind: type) -> Any:
    """Find the nearest object of this type on the call stack, or give None."""
    frame = inspect.currentframe()
    while frame:
        for value in list(frame.f_locals.values()):
            if isinstance(value, kind):
                return value
        frame = frame.f_back
    return None


def _start(
    sides: Sequence[str], parents_arguments: Mapping[str, Any], context: LaunchContext
) -> list[Action]:
    """Plan the launch from the arguments that were passed to our file, and give its actions."""
    include = _innermost(IncludeLaunchDescription)
    names = [
        perform_substitutions(context, normalize_to_list_of_substitutions(name))
        for name, _ in (include.launch_arguments if include else [])
    ]
    passed = {name: context.launch_configurations[name] for name in names}
    # `ros2 launch` runs a description that holds nothing but an include of the named file.
    running = getattr(context.locals.event, "launch_description", None)
    is_alone = running is not None and list(running.entities) == [include]
    config = Path(get_package_share_directory(PACKAGE), "config")
    give_back = OpaqueFunction(function=partial(_give_back, names, parents_arguments))
    try:
        planned = plan(sides, passed, config, is_alone=is_alone)
    except ArgumentError as error:
        if is_alone:
            raise
        get_logger(PACKAGE).error(f"not started: {error}")
        return [give_back]
    for warning in planned.warnings:
        get_logger(PACKAGE).warning(warning)
    nodes = [_node(process, ends_launch=planned.ends_launch) for process in planned.processes]
    return nodes if is_alone else [*nodes, give_back]


def _give_back(
    names: Sequence[str], parents_arguments: Mapping[str, Any], context: LaunchContext
) -> None:
    """Leave these arguments as the parent had them."""
    for name in names:
        context.launch_configurations.pop(name, None)
        if name in parents_arguments:
            context.launch_configurations[name] = parents_arguments[name]


def _node(process: Process, *, ends_launch: bool) -> Node:
    typed = {
        name: ParameterValue(value, value_type=type(value))
        for name, value in process.parameters.items()
    }
    return Node(
        package=PACKAGE,
        executable=process.executable,
        # Only under the node's full name do the arguments beat a file that names the node.
        namespace=process.namespace,
        name=process.name,
        parameters=[*map(str, process.files), typed],
        remappings=process.remappings,
        output="screen",
        on_exit=_end_launch if ends_launch else None,
    )


def _end_launch(_: Any, context: LaunchContext) -> list[Shutdown]:
    return [] if context.is_shutdown else [Shutdown()]
