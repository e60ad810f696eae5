"""Measures how much of a replay's IMU reaches a short, best-effort queue such as OpenVINS has."""

from __future__ import annotations

import itertools
import signal
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from listener import listening, wait_until
from live import MESSAGES_PER_S, endless_packets
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.io.recording import ImuSample
from evsnn_core.io.writers.bag import write_bag
from evsnn_core.simulate.rig import START_NS
from evsnn_ros.process import started

_IMU_HZ = 1000
_IMU_FIELDS = 37
"""The count of numbers in an `Imu` message, covariances included."""


def write_imu_bag(path: Path, recording: Path, seconds: int) -> None:
    """Write a bag with two million events a second at 346x260, and an IMU at 1 kHz."""
    packets = itertools.islice(endless_packets(recording, 346, 260), seconds * MESSAGES_PER_S)
    times_ns = itertools.count(START_NS, NS_PER_S // _IMU_HZ)
    with write_bag(path) as bag:
        for packet in packets:
            bag.events("/davis/events", packet)
            for t_ns in itertools.islice(times_ns, _IMU_HZ // MESSAGES_PER_S):
                bag.imu("/davis/imu", ImuSample(t_ns, "imu", np.zeros(_IMU_FIELDS)))


@click.command()
@click.argument("recording", type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=10)
@click.option("--hold-up-ms", default=0, help="Stop the player for this long each second.")
def main(recording: Path, seconds: int, hold_up_ms: int) -> None:
    arrivals_s: list[float] = []
    with tempfile.TemporaryDirectory() as folder, listening() as listener:
        bag = Path(folder, "imu.bag")
        write_imu_bag(bag, recording, seconds)
        listener.create_subscription(
            Imu,
            "/evsnn_player/imu",
            lambda _: arrivals_s.append(time.monotonic()),
            qos_profile_sensor_data,
            raw=True,
        )
        with (
            started("evsnn_ros.node", events_topic="/evsnn_player/events", max_lag_s=0),
            started("evsnn_ros.player", bag=str(bag)) as player,
        ):
            wait_until(lambda: arrivals_s)
            while player.poll() is None:
                time.sleep(1 - hold_up_ms / 1000)
                if hold_up_ms:
                    player.send_signal(signal.SIGSTOP)
                    time.sleep(hold_up_ms / 1000)
                    player.send_signal(signal.SIGCONT)
    share = len(arrivals_s) / seconds / _IMU_HZ
    click.echo(f"{share:.2%} arrived, in {arrivals_s[-1] - arrivals_s[0]:.2f} s for {seconds}")


if __name__ == "__main__":
    main()
