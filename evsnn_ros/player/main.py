"""Plays any recording that we can read, with its IMU, frames and clock, no faster than the node."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Imu
from std_srvs.srv import Trigger

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import SettingsError
from evsnn_core.io import Picture, Recording, open_recording
from evsnn_core.io.messages.wire import encode_imu
from evsnn_core.pipeline.event_order import MAX_SILENCE_NS
from evsnn_ros.parameters import PlayerSettings, declare
from evsnn_ros.player.camera import MAX_IN_FLIGHT, PlayedCamera, lossless
from evsnn_ros.player.outgoing import SLICE_NS, Item, outgoing
from evsnn_ros.player.pace import Pace
from evsnn_ros.player.replay_clock import ReplayClock
from evsnn_ros.process import POLL_S, discovered, run_process
from evsnn_ros.sturdy_node import SturdyNode

PLAYER_NAME = "evsnn_player"
_CALIBRATION_WAIT_S = 1.0
_DISCOVERY_WAIT_S = 4.0
"""Fast DDS announces each participant again every three seconds."""
_BETWEEN_LAPS_NS = NS_PER_S // 10


class _Stopped(Exception):
    """The process was asked to stop while the player was waiting."""


def _open_recordings(settings: PlayerSettings) -> dict[str, Recording]:
    """Open each camera's recording, by side."""
    if not settings.bag:
        raise SettingsError("set the parameter `bag` to the recording to play")
    if settings.right_topic and not settings.stereo:
        raise SettingsError("right_topic has no effect without stereo")
    topics = {"": settings.topic}
    if settings.stereo:
        topics = {"left": settings.topic, "right": settings.right_topic}
    reader: dict[str, Any] = {
        "size": tuple(map(int, settings.size.split("x"))) if settings.size else None,
        "columns": settings.columns,
        "time_unit": settings.time_unit,
    }
    return {
        side: open_recording(settings.bag, topic=topic or None, side=side, **reader)
        for side, topic in topics.items()
    }


class Player(SturdyNode):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__(PLAYER_NAME)
        self._stop = stop
        settings = declare(self, PlayerSettings)
        self._settings = settings
        self._recordings = _open_recordings(settings)
        self._cameras = {
            side: PlayedCamera(self, side, recording, settings.node)
            for side, recording in self._recordings.items()
        }
        self._imu = self.create_publisher(Imu, "~/imu", lossless(5000))
        self._replay_clock = ReplayClock(self) if settings.clock else None
        self._flush = self.create_client(Trigger, f"{settings.node}/flush")
        self._reset = self.create_client(Trigger, f"{settings.node}/reset")
        self._now_ns: int | None = None
        self._ticked_ns = 0
        self._pace = Pace(settings.speed, time.monotonic())
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)

    def play(self) -> None:
        self._await_node()
        if self._replay_clock and not self._replay_clock.claim():
            self._replay_clock = None
        topics = " and ".join(recording.topic for recording in self._recordings.values())
        self.get_logger().info(f"playing {topics} from {self._settings.bag}")
        self._play_lap(start_ns=None)
        while self._settings.loop:
            self._call(self._reset)
            self._play_lap(start_ns=(self._now_ns or 0) + _BETWEEN_LAPS_NS)
        self.get_logger().info("finished")

    def _play_lap(self, start_ns: int | None) -> None:
        """Play the recording once, to its last image. Given `start_ns`, its times start there."""
        settings = self._settings
        delay_ns = None
        for item in outgoing(self._recordings, settings.start_s, settings.end_s):
            if delay_ns is None:
                delay_ns = 0 if start_ns is None else start_ns - item.t_ns
                self._pace = Pace(settings.speed, time.monotonic())
            self._send(item.delayed(delay_ns) if delay_ns else item)
        self._spin_until(lambda: all(camera.has_room(1) for camera in self._cameras.values()))
        self._call(self._flush)

    def _call(self, service: Any) -> None:
        answer = service.call_async(Trigger.Request())
        self._spin_until(answer.done)

    def _await_node(self) -> None:
        cameras = self._cameras.values()
        self.get_logger().info(f"waiting for {self._settings.node}")
        self._spin_until(lambda: self._flush.service_is_ready() and self._reset.service_is_ready())
        self._spin_until(lambda: all(one.events.get_subscription_count() for one in cameras))
        # The first image should have its calibration, but a node with a file does not ask for ours.
        deadline_s = time.monotonic() + _CALIBRATION_WAIT_S
        offers = [one.info for one in cameras if one.info]

        def is_calibration_taken() -> bool:
            return all(offer.get_subscription_count() for offer in offers)

        self._spin_until(lambda: is_calibration_taken() or time.monotonic() > deadline_s)
        self._stop.wait(POLL_S)
        self._await_same_graph()

    def _await_same_graph(self) -> None:
        """Wait until the player and the node know of the same nodes.

        Now and then one of them finds a waiting SLAM node late, which would then miss the start.
        """
        client = self.create_client(Trigger, f"{self._settings.node}/discovered")
        deadline_s = time.monotonic() + _DISCOVERY_WAIT_S
        while not self._stop.is_set() and time.monotonic() < deadline_s:
            answer = client.call_async(Trigger.Request())
            self._spinner.spin_until_future_complete(answer, POLL_S)
            if answer.done() and answer.result().message == discovered(self):
                return
            self._stop.wait(POLL_S)

    def _send(self, item: Item) -> None:
        self._advance_clock(item.t_ns)
        camera = self._cameras[item.side]
        content = item.content
        if isinstance(content, Packet):
            self._spin_until(lambda: camera.has_room(MAX_IN_FLIGHT))
            camera.send_events(content)
        elif isinstance(content, Picture):
            camera.send_frame(content)
        else:
            self._sleep_until(self._pace.next_imu_s())
            self._pace.note_imu(time.monotonic())
            self._imu.publish(encode_imu(content, is_cdr=True))

    def _advance_clock(self, t_ns: int) -> None:
        """Let the replay's clock run up to `t_ns`. It leaps where the recording's time does."""
        now_ns = self._now_ns
        if now_ns is None or not -NS_PER_S < t_ns - now_ns <= MAX_SILENCE_NS:
            now_ns = t_ns - 1
            self._ticked_ns = 0
        while now_ns < t_ns and not self._stop.is_set():
            step_ns = min(t_ns - now_ns, SLICE_NS)
            now_ns += step_ns
            self._sleep_until(self._pace.advance(step_ns, time.monotonic()))
            if self._replay_clock and now_ns - self._ticked_ns >= SLICE_NS // 2:
                self._replay_clock.tick(now_ns)
                self._ticked_ns = now_ns
        self._now_ns = now_ns

    def _sleep_until(self, due_s: float) -> None:
        self._stop.wait(due_s - time.monotonic())

    def _spin_until(self, is_ready: Callable[[], object]) -> None:
        while not self._stop.is_set():
            if is_ready():
                return
            self._spinner.spin_once(POLL_S)
        raise _Stopped


def _play(stop: threading.Event) -> None:
    player = Player(stop)
    with suppress(_Stopped):
        player.play()
    player.destroy_node()


def main() -> int:
    return run_process(PLAYER_NAME, _play)
