"""Runs the real node and its DDS traffic in the test's process, on a clock that the test steps.

The workers are paused while the clock advances and packets arrive, so no result depends on how
quickly the machine runs.
"""

import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
from rclpy.executors import SingleThreadedExecutor

from evsnn_core import Events
from evsnn_core.camera.packets import Packet
from evsnn_core.io.messages.wire import encode_cdr_packet
from evsnn_core.pipeline.silence import HostTime
from evsnn_ros.node import worker
from evsnn_ros.node.inbox import Inbox
from evsnn_ros.node.main import ReconstructNode
from support import EPOCH_NS, MS

WIDTH = 48
HEIGHT = 32
PACKET_NS = 10 * MS
TIMEOUT_S = 120
"""Only a test that fails waits for this long."""


class CountingInbox(Inbox):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.arrivals = threading.Semaphore(0)

    def put_message(self, type_name, data):
        super().put_message(type_name, data)
        self.arrivals.release()


class SteppedDriver:
    """A best-effort camera. Packet n fires pixel n, so a preview tells which time it shows."""

    def __init__(self, ros, topic, camera_worker, has_wall_time):
        self.worker = camera_worker
        self.is_stalled = False
        self.is_mute = False
        self.events_per_packet = 300
        self.time_errors_ns = []
        """Added to the event times of the next packets."""
        self._ros = ros
        self._topic = topic
        self._sensor_start_ns = EPOCH_NS if has_wall_time else 7000 * MS
        self._publisher = None
        self._backlog = []
        self._sent_count = 0

    def connect(self):
        self._publisher = self._ros.publisher(self._topic, reliable=False)
        self._ros.until(lambda: self.worker.has_publisher)
        self._ros.until(self._publisher.get_subscription_count)

    def disconnect(self):
        self._ros.node.destroy_publisher(self._publisher)
        self._publisher = None
        self._ros.until(lambda: not self.worker.has_publisher)

    def send_packets(self, packet_index):
        """Send this packet and any backlog, and wait until they are in the node's queue."""
        if self._publisher is None or self.is_mute:
            return
        self._backlog.append(self._create_events(packet_index))
        if self.is_stalled:
            return
        header_ns = EPOCH_NS + packet_index * PACKET_NS  # Real drivers stamp a backlog late.
        for events in self._backlog:
            packet = Packet(events, WIDTH, HEIGHT, header_ns, "camera", self._sent_count)
            self._publisher.publish(encode_cdr_packet(packet))
            self._sent_count += 1
            assert self.worker.inbox.arrivals.acquire(timeout=TIMEOUT_S)
        self._backlog.clear()

    def _create_events(self, packet_index):
        count = self.events_per_packet
        first_ns = self._sensor_start_ns + packet_index * PACKET_NS
        first_ns += self.time_errors_ns.pop() if self.time_errors_ns else 0
        t_ns = first_ns + np.arange(count) * PACKET_NS // max(count, 1)
        y, x = divmod(packet_index, WIDTH)
        return Events.of(t_ns, np.full(count, x), np.full(count, y), np.ones(count))


def decode_preview_time_ns(preview):
    """Return the middle of the last packet in an `events_preview` image, or None if it has none."""
    pixels = np.frombuffer(preview.data, np.uint8).reshape(-1, 3)
    fired = np.flatnonzero(pixels[:, 2] < 100)
    return EPOCH_NS + int(fired[-1]) * PACKET_NS + PACKET_NS // 2 if len(fired) else None


class SteppedNode:
    """One camera for each of `sides`, each with a connected driver."""

    def __init__(self, ros, monkeypatch, sides=("",), *, has_wall_time=True):
        self._packet_count = 0
        monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=self._get_steady_s))
        monkeypatch.setattr(worker, "Inbox", partial(CountingInbox, get_time_s=self._get_steady_s))
        monkeypatch.setattr(worker.Worker, "_now", self._get_host_time)
        self._node = ReconstructNode(sides)
        self.drivers = [
            SteppedDriver(
                ros, f"/evsnn/{side}/events".replace("//", "/"), one.worker, has_wall_time
            )
            for side, one in zip(sides, self._node._cameras, strict=True)
        ]
        self._is_closed = threading.Event()
        self._thread = threading.Thread(target=self._spin)

    def __enter__(self):
        self._thread.start()
        with ExitStack() as cleanup:
            cleanup.push(self)
            for driver in self.drivers:
                driver.connect()
            cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._is_closed.set()
        self._thread.join()
        self._node.close()

    @property
    def now_ns(self):
        return EPOCH_NS + self._packet_count * PACKET_NS

    def advance(self, seconds):
        for _ in range(round(seconds * 1e9 / PACKET_NS)):
            with ExitStack() as cleanup:
                pauses = [cleanup.enter_context(ExitStack()) for _ in self.drivers]
                for driver, pause in zip(self.drivers, pauses, strict=True):
                    pause.enter_context(_pause(driver.worker))
                self._packet_count += 1
                # One worker runs at a time, since those of a stereo pair share state.
                for driver, pause in zip(self.drivers, pauses, strict=True):
                    driver.send_packets(self._packet_count - 1)
                    pause.close()
                    cleanup.enter_context(_pause(driver.worker))

    def _get_steady_s(self):
        return 1000 + self._packet_count * PACKET_NS / 1e9

    def _get_host_time(self, steady_s=None):
        return HostTime(self.now_ns, round((steady_s or self._get_steady_s()) * 1e9))

    def _spin(self):
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        while not self._is_closed.is_set():
            executor.spin_once(0.05)


@contextmanager
def _pause(camera_worker):
    """Wait until the worker has handled all that is queued, and block it inside the context."""
    is_paused = threading.Event()
    may_resume = threading.Event()

    def block():
        is_paused.set()
        may_resume.wait()

    camera_worker.inbox.put_command(block)
    try:
        assert is_paused.wait(TIMEOUT_S)
        yield
    finally:
        may_resume.set()
