"""Runs a ROS process: it starts rclpy, stops on a signal, and reports an error in one line."""

from __future__ import annotations

import json
import logging
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rclpy
import rclpy.logging
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from evsnn_core.atomic import discard_partial_outputs
from evsnn_core.errors import EvsnnError
from evsnn_core.option_names import OptionNames, use_option_names
from evsnn_core.signals import STOP_SIGNALS, handle_stop_signals
from evsnn_ros.topics import full_name

POLL_S = 0.1
"""The longest that a process waits before it looks again for a request to stop."""
_LAUNCH_ARGUMENTS = OptionNames(
    topic="events:=", size="size:=", columns="columns:=", time_unit="time_unit:="
)


class _ToRosLog(logging.Handler):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._logger = rclpy.logging.get_logger(name)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def run_process(name: str, body: Callable[[threading.Event], None]) -> int:
    """Run `body`, which must return soon after its event is set. Gives the exit status."""
    stop = threading.Event()
    # Ctrl-C arrives twice under `ros2 launch`: from the terminal, and passed on. The handlers
    # that are restored after the block must not turn the second one into a failure.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    with handle_stop_signals(lambda _: stop.set(), _prepare_exit):
        status = _run_with_rclpy(name, body, stop)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # Python resets its own handlers as it exits.
    return status


def _prepare_exit(_signal_number: int) -> int:
    discard_partial_outputs()
    rclpy.try_shutdown()
    return 0


def _run_with_rclpy(
    name: str, body: Callable[[threading.Event], None], stop: threading.Event
) -> int:
    # rclpy's own handlers would end the context while the worker is still publishing.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    for log in map(logging.getLogger, ("evsnn_core", "evsnn_ros")):
        log.setLevel(logging.INFO)
        log.addHandler(_ToRosLog(name))
        log.propagate = False
    use_option_names(_LAUNCH_ARGUMENTS)
    try:
        body(stop)
    except EvsnnError as error:
        rclpy.logging.get_logger(name).fatal(str(error))
        return 1
    finally:
        rclpy.try_shutdown()
    return 0


def discovered(node: Node) -> str:
    """List the nodes that this one knows of, one a line."""
    names = node.get_node_names_and_namespaces()
    return "\n".join(sorted(full_name(namespace, name) for name, namespace in names))


@contextmanager
def started(module: str, **parameters: object) -> Iterator[subprocess.Popen[bytes]]:
    """Run one of our nodes in a process of its own, until the block ends."""
    arguments = []
    for name, value in parameters.items():
        as_yaml = json.dumps(value, ensure_ascii=False)
        arguments += ["-p", f"{name}:={as_yaml}"]
    with subprocess.Popen([sys.executable, "-m", module, "--ros-args", *arguments]) as process:
        try:
            yield process
        finally:
            process.terminate()
