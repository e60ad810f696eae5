"""The reconstruction node. Its executor only queues bytes; each camera's worker does the rest."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any

from msgspec.structs import replace
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

from evsnn_core.engines import automatic_threads
from evsnn_core.errors import SettingsError
from evsnn_core.io.messages.codecs import warm_up_decoders
from evsnn_core.io.messages.topics import CAMERA_INFO_TYPE, IMAGE_TYPE
from evsnn_core.io.messages.wire import decode_stamp
from evsnn_core.network.model import load_model
from evsnn_core.pipeline.live import LiveStream
from evsnn_core.pipeline.reconstructor import check_settings
from evsnn_core.pipeline.warm_up import warm_up
from evsnn_core.settings import LIVE_SETTINGS, Settings
from evsnn_ros.node.camera import Camera
from evsnn_ros.node.diagnostics import REPORT_EVERY_S, Diagnostics
from evsnn_ros.node.follower import Follower
from evsnn_ros.node.worker import Worker
from evsnn_ros.parameters import NodeSettings, declare, resolved_topic
from evsnn_ros.process import POLL_S, discovered, run_process
from evsnn_ros.sturdy_node import SturdyNode

NODE_NAME = "evsnn"
_SEARCH_EVERY_S = 0.1
_STAMPED_TYPES = (IMAGE_TYPE, "sensor_msgs/msg/CompressedImage", CAMERA_INFO_TYPE)


class ReconstructNode(SturdyNode):
    """`sides` are left and right for a pair of cameras, or one empty name for a single one."""

    def __init__(self, sides: Sequence[str]) -> None:
        super().__init__(NODE_NAME)
        self._node_settings = declare(self, NodeSettings)
        settings = declare(self, Settings, live=LIVE_SETTINGS)
        threads = settings.threads or max(automatic_threads() // len(sides), 1)
        self._is_stereo = len(sides) > 1
        self._model = load_model(self._node_settings.model)
        self._settings = self._checked(replace(settings, threads=threads), before=None)
        warm_up_decoders()
        warm_up(self._model, self._settings)
        self._cameras: list[Camera] = []
        try:
            for side, stream in zip(sides, self._streams(), strict=True):
                self._cameras.append(Camera(self, side, self._node_settings, stream))
        except BaseException:
            self._close_cameras()
            raise
        self._sync = Follower(self, _STAMPED_TYPES, self._receive_cue, depth=100)
        self._diagnostics = Diagnostics(self, self._cameras, self._node_settings)
        # With `use_sim_time`, the node's own clock stands still until a replay starts.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_SEARCH_EVERY_S, self._search, clock=steady)
        self.create_timer(REPORT_EVERY_S, self._diagnostics.report, clock=steady)
        self._offer_service("~/reset", Worker.reset)
        self._offer_service("~/flush", Worker.flush)
        self.create_service(Trigger, "~/discovered", self._tell_discovered)
        self.add_on_set_parameters_callback(self._change_parameters)
        self.get_logger().info(f"ready, with model {self._node_settings.model}")

    def check_workers(self) -> None:
        """Raise what stopped a worker, so that the node never lives on without it."""
        for camera in self._cameras:
            if camera.working.done():
                camera.working.result()

    def close(self) -> None:
        self._close_cameras()
        self._diagnostics.log_totals()
        self.destroy_node()

    def _checked(self, settings: Settings, before: Settings | None) -> Settings:
        timed_by = ["sync_topic"] if self._node_settings.sync_topic else []
        settings = check_settings(settings, self._model, timed_by, before)
        if self._is_stereo and settings.events_per_frame:
            raise SettingsError("events_per_frame would give the two cameras different stamps")
        return settings

    def _streams(self) -> Sequence[LiveStream]:
        # A node that drops nothing expects its source to wait for it, as the player does.
        waits = not self._node_settings.max_lag_s
        cued = bool(self._node_settings.sync_topic)
        if self._is_stereo:
            return LiveStream.pair(self._model, self._settings, waits_for_us=waits, cued=cued)
        return [LiveStream(self._model, self._settings, waits_for_us=waits, cued=cued)]

    def _close_cameras(self) -> None:
        for camera in self._cameras:
            camera.close()

    def _search(self) -> None:
        for camera in self._cameras:
            camera.search()
        if self._node_settings.sync_topic:
            self._sync.follow(resolved_topic(self, "sync_topic", self._node_settings.sync_topic))
        self._diagnostics.report_changes()

    def _receive_cue(self, _: str, data: bytes) -> None:
        for camera in self._cameras:
            camera.worker.inbox.put_command(partial(camera.worker.cue, decode_stamp(data)))

    def _change_parameters(self, parameters: Sequence[Any]) -> SetParametersResult:
        changes = {one.name: one.value for one in parameters if one.name in LIVE_SETTINGS}
        try:
            settings = self._checked(replace(self._settings, **changes), before=self._settings)
        except SettingsError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._settings = settings
        for camera in self._cameras:
            camera.worker.inbox.put_command(partial(camera.worker.stream.configure, settings))
        return SetParametersResult(successful=True)

    def _tell_discovered(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """Answer the player, which starts once it and this node know of the same nodes."""
        response.success = True
        response.message = discovered(self)
        return response

    def _offer_service(self, service: str, command: Callable[[Worker], None]) -> None:
        """The service answers once each worker has run `command`, after all earlier messages."""

        def is_run_by(camera: Camera) -> bool:
            done: Future[None] = Future()
            camera.worker.inbox.put_command(partial(command, camera.worker))
            camera.worker.inbox.put_command(partial(done.set_result, None))
            wait([done, camera.working], return_when=FIRST_COMPLETED)
            return done.done()

        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            response.success = all(map(is_run_by, self._cameras))
            return response

        self.create_service(Trigger, service, answer)


def main(sides: Sequence[str] = ("",)) -> int:
    def spin(stop: threading.Event) -> None:
        node = ReconstructNode(sides)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stop.is_set():
                executor.spin_once(POLL_S)
                node.check_workers()
        finally:
            node.close()

    return run_process(NODE_NAME, spin)
