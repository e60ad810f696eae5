"""The entry points of the nodes. They handle signals first, since the imports take seconds."""

from __future__ import annotations

import importlib
import os
import signal

from evsnn_core.signals import STOP_SIGNALS


def run_reconstruct_node() -> int:
    return _run_main("node.main")


def run_stereo_node() -> int:
    return _run_main("node.stereo")


def run_player_node() -> int:
    return _run_main("player.main")


def run_tracker_node() -> int:
    return _run_main("examples.tracker")


def _run_main(module_name: str) -> int:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))  # Nothing needs cleanup before `run_process`.
    status: int = importlib.import_module(f"evsnn_ros.{module_name}").main()
    return status
