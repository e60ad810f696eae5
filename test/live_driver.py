"""A live, best-effort camera on the real clock. Run as a script, it sends until it is killed.

Each packet lights the pixel whose index is its number, so a preview tells which time it shows.
"""

import sys
import threading
import time

import numpy as np

from evsnn_core import Events
from evsnn_core.camera.packets import Packet
from evsnn_core.io.messages.wire import encode_cdr_packet

WIDTH = 96
HEIGHT = 64
PACKET_NS = 10_000_000


class LiveDriver(threading.Thread):
    """Set its fields while it runs."""

    def __init__(self, node, topic, *, has_wall_time=True, start_ns=None):
        from event_camera_msgs.msg import EventPacket
        from rclpy.qos import QoSProfile, ReliabilityPolicy

        super().__init__(daemon=True)
        qos = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._node = node
        self._publisher = node.create_publisher(EventPacket, topic, qos)
        self.start_ns = start_ns or time.time_ns()
        self._sensor_start_ns = self.start_ns if has_wall_time else 7 * 10**9
        self.is_stalled = False
        self.events_a_packet = 300
        self.glitches_ns = []
        self._has_exited = False
        self.start()

    def run(self):
        number = (time.time_ns() - self.start_ns) // PACKET_NS
        is_backlog = False
        while not self._has_exited:
            ready_ns = self.start_ns + (number + 1) * PACKET_NS
            early_ns = ready_ns - time.time_ns()
            is_backlog = self.is_stalled or (is_backlog and early_ns < 0)
            if self.is_stalled or early_ns > 0:
                time.sleep(0.002)
                continue
            # Real drivers stamp a packet when they get to it.
            header_ns = (time.time_ns() if is_backlog else ready_ns) - PACKET_NS
            self._publisher.publish(encode_cdr_packet(self._packet(number, header_ns)))
            number += 1

    def exit(self):
        self._has_exited = True
        self.join()
        self._node.destroy_publisher(self._publisher)

    def time_shown_ns(self, preview):
        """The middle of the last packet in an `events_preview` image, if it has any."""
        pixels = np.frombuffer(preview.data, np.uint8).reshape(-1, 3)
        lit = np.flatnonzero(pixels[:, 2] < 100)
        return self.start_ns + int(lit[-1]) * PACKET_NS + PACKET_NS // 2 if len(lit) else None

    def _packet(self, number, header_ns):
        count = self.events_a_packet
        first_ns = self._sensor_start_ns + number * PACKET_NS
        first_ns += self.glitches_ns.pop() if self.glitches_ns else 0
        t_ns = first_ns + np.arange(count) * PACKET_NS // max(count, 1)
        y, x = divmod(number % (WIDTH * HEIGHT), WIDTH)
        events = Events.of(t_ns, np.full(count, x), np.full(count, y), np.ones(count))
        return Packet(events, WIDTH, HEIGHT, header_ns, "camera", number)


if __name__ == "__main__":
    import rclpy

    rclpy.init()
    LiveDriver(rclpy.create_node("driver"), sys.argv[1]).join()
