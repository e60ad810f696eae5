"""A real ROS graph: the node runs in a process of its own, and the test listens over DDS."""

import contextlib
import importlib
import os
import signal
import subprocess
import sys
import time

import pytest

from live_driver import LiveDriver


class Harness:
    def __init__(self, rclpy, folder):
        from diagnostic_msgs.msg import DiagnosticArray
        from sensor_msgs.msg import Image

        self._rclpy = rclpy
        self._folder = folder
        self.node = rclpy.create_node("listener")
        self.processes = []
        self.images = []
        self.spike_rates = []
        self.reports = []
        self.drivers = []
        self.node.create_subscription(Image, "/evsnn/image_raw", self.images.append, 1000)
        self.node.create_subscription(
            DiagnosticArray, "/evsnn/spike_rates", self.spike_rates.append, 1000
        )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note_report, 10)

    def listen(self, kind, topic):
        """A list that grows with each message, from a reliable subscription."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, 5000)
        return messages

    def publisher(self, topic, package="event_camera_msgs", reliable=True):
        from rclpy.qos import QoSProfile, ReliabilityPolicy

        messages = importlib.import_module(f"{package}.msg")
        kind = messages.EventArray if package == "dvs_msgs" else messages.EventPacket
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        return self.node.create_publisher(
            kind, topic, QoSProfile(depth=1000, reliability=reliability)
        )

    def drive(self, topic="/evsnn/events", **options):
        """A live camera, until the test ends."""
        self.drivers.append(LiveDriver(self.node, topic, **options))
        return self.drivers[-1]

    def spin(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s)

    def connected(self, *arguments, **options):
        source = self.publisher(*arguments, **options)
        self.until(source.get_subscription_count)
        self.until_report("no events")
        return source

    def set(self, name, value):
        from rcl_interfaces.srv import SetParameters
        from rclpy.parameter import Parameter

        change = Parameter(name, value=value).to_parameter_msg()
        return self.call("set_parameters", SetParameters, parameters=[change]).results[0]

    def run(self, *command, **options):
        with (self._folder / "log").open("a") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **options
            )
        self.processes.append(process)
        return process

    def start(self, module, *remaps, **parameters):
        arguments = [part for remap in remaps for part in ("-r", remap)]
        arguments += [
            part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")
        ]
        return self.run(sys.executable, "-m", f"evsnn_ros.{module}", "--ros-args", *arguments)

    def start_node(self, *remaps, module="node", **parameters):
        process = self.start(module, *remaps, **parameters)
        self.until(lambda: self.reports)
        return process

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def until(self, is_done, timeout_s=120):
        deadline = time.monotonic() + timeout_s
        while not is_done():
            assert time.monotonic() < deadline, self.log
            self._rclpy.spin_once(self.node, timeout_sec=0.05)

    def until_report(self, text="", **values):
        def matches(report):
            return text in report["message"] and all(
                report.get(key) == str(values[key]) for key in values
            )

        self.reports.clear()
        self.until(lambda: any(map(matches, self.reports)), 20)
        return next(filter(matches, self.reports))

    def call(self, service, kind=None, **fields):
        from std_srvs.srv import Trigger

        client = self.node.create_client(kind or Trigger, f"/evsnn/{service}")
        self.until(client.service_is_ready)
        future = client.call_async((kind or Trigger).Request(**fields))
        self.until(future.done)
        return future.result()

    def pictures(self):
        from cv_bridge import CvBridge

        bridge = CvBridge()
        stamps = [one.header.stamp.sec * 10**9 + one.header.stamp.nanosec for one in self.images]
        return stamps, [bridge.imgmsg_to_cv2(one) for one in self.images]

    def _note_report(self, message):
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            heading = {"name": status.name, "message": status.message, "level": ord(status.level)}
            self.reports.append({**heading, "topic": status.hardware_id, **values})


@pytest.fixture
def ros(tmp_path):
    import rclpy

    rclpy.init()
    harness = Harness(rclpy, tmp_path)
    yield harness
    for driver in harness.drivers:
        if driver.is_alive():
            driver.exit()
    for process in harness.processes:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(10)
        process.kill()
        process.wait()
    harness.node.destroy_node()
    rclpy.shutdown()
