"""Plays a recording through the node, and saves the images that it publishes as a video."""

from __future__ import annotations

import subprocess
import sys
import threading
from pathlib import Path

import click
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image

from evsnn_core.errors import EvsnnError
from evsnn_core.io.writers.sinks import Sink, open_sink
from evsnn_ros.messages import nanoseconds
from evsnn_ros.node.main import NODE_NAME
from evsnn_ros.player.main import PLAYER_NAME
from evsnn_ros.process import POLL_S, run_process, started

_QUIET_POLLS_AT_END = 5


def _film(bag: Path, write: Sink, stop: threading.Event) -> int:
    """Run the node and the player, each in a process of its own. Give the number of images."""
    listener = Node("evsnn_demo")
    executor = SingleThreadedExecutor()
    executor.add_node(listener)
    frames = 0

    def receive(message: Image) -> None:
        nonlocal frames
        pixels = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width)
        write(nanoseconds(message.header.stamp), pixels)
        frames += 1

    listener.create_subscription(Image, f"/{NODE_NAME}/image_raw", receive, 1000)
    reports: list[DiagnosticArray] = []
    listener.create_subscription(DiagnosticArray, "/diagnostics", reports.append, 1)

    def spin(*processes: subprocess.Popen[bytes]) -> None:
        executor.spin_once(POLL_S)
        if stop.is_set() or any(process.poll() for process in processes):
            raise EvsnnError("the replay stopped early, so no video was saved")

    with started("evsnn_ros.node", events_topic=f"/{PLAYER_NAME}/events", max_lag_s=0) as node:
        while not reports:  # Until the node has found us, its first images would go nowhere.
            spin(node)
        with started("evsnn_ros.player", bag=str(bag)) as player:
            quiet = 0
            while quiet < _QUIET_POLLS_AT_END:
                before = frames
                spin(node, player)
                is_quiet = player.returncode == 0 and frames == before
                quiet = quiet + 1 if is_quiet else 0
    listener.destroy_node()
    return frames


@click.command()
@click.argument("bag", type=click.Path(exists=True, path_type=Path))
@click.argument("video", type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True)
def main(bag: Path, video: Path, overwrite: bool) -> None:
    """Play BAG through the node over DDS, and save its images as VIDEO."""

    def body(stop: threading.Event) -> None:
        with open_sink(video, overwrite=overwrite) as write:
            frames = _film(bag, write, stop)
        click.echo(f"Saved the {frames} images that the node published to {video}")

    sys.exit(run_process("evsnn_demo", body))


if __name__ == "__main__":
    main()
