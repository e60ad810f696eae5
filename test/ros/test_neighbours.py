"""The node beside other cameras, other replays and an IMU."""

import time

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Imu

from evsnn_core.io.messages.wire import encode_imu
from evsnn_core.io.recording import ImuSample
from support import MS, stamps_of, write_rig_bag


def test_each_node_takes_only_its_own_camera_and_has_its_own_name(ros):
    namespaces = "/left_arm", "/left_arm_2", "/"
    for namespace in namespaces:
        ros.start("node", f"__ns:={namespace}")
    ros.until(lambda: len({report["name"] for report in ros.reports}) == 3)
    assert all(report["name"].startswith("evsnn") for report in ros.reports)
    ros.drive("/left_arm_2/cam/events")
    ros.until_report("reconstructing", name="evsnn: reconstruction (/left_arm_2/evsnn)")
    ros.until_report("waiting for", name="evsnn: reconstruction")
    ros.until_report("waiting for", name="evsnn: reconstruction (/left_arm/evsnn)")
    for side in ("right", "left"):
        ros.drive(f"/left_arm/{side}/events")
    report = ros.until_report("reconstructing", name="evsnn: reconstruction (/left_arm/evsnn)")
    assert report["topic"] == "/left_arm/left/events"


@pytest.mark.parametrize("first_is_playing", [False, True])
def test_only_one_of_two_replays_drives_the_clock(ros, bag, rig_bag, first_is_playing):
    ticks = ros.listen(Clock, "/clock")
    images = {name: ros.listen(Image, f"/{name}/evsnn/image_raw") for name in "ba"}
    for name, path in zip("ba", (bag, rig_bag), strict=True):
        ros.start("node", f"__ns:=/{name}", max_lag_s=0)
        ros.start("player", f"__ns:=/{name}", bag=path, loop=True, start_s=0.5 * (name == "a"))
        ros.until(lambda: ticks or not first_is_playing)
    ros.until(lambda: min(map(len, images.values())) > 20)
    times_ns = [one.clock.sec * 10**9 + one.clock.nanosec for one in ticks]
    assert len(times_ns) > 30 and min(np.diff(times_ns)) > 0
    assert ros.log.count("leaving /clock") == 1


def test_a_pair_plays_though_its_right_camera_has_only_events(ros, tmp_path):
    bag = write_rig_bag(tmp_path / "a.bag", right_has_only_events=True)
    left, right = (ros.listen(Image, f"/evsnn/{side}/image_raw") for side in ("left", "right"))
    remaps = (f"~/{side}/events:=evsnn_player/{side}/events" for side in ("left", "right"))
    ros.start_node(*remaps, module="node.stereo", max_lag_s=0, rectify=True)
    ros.start("player", bag=bag, stereo=True)
    ros.until(lambda: len(left) == len(right) == 30)
    assert stamps_of(left) == stamps_of(right)
    ros.until_report(name="evsnn: left reconstruction", calibrated=1)
    ros.until_report(name="evsnn: right reconstruction", calibrated=0)


def test_an_imu_in_another_clock_is_reported_until_it_is_mended(ros):
    imu = ros.node.create_publisher(Imu, "/camera/imu", qos_profile_sensor_data)
    lead_ns = -700 * MS

    def send():
        sample = ImuSample(time.time_ns() + lead_ns, "imu", np.zeros(37))
        imu.publish(encode_imu(sample, is_cdr=True))

    ros.node.create_timer(0.01, send)
    ros.drive("/camera/events", has_wall_time=False)
    ros.start_node()
    report = ros.until_report("the IMU on /camera/imu is in another clock")
    assert report["level"] == 1 and "behind the images" in report["message"]
    lead_ns = 0
    assert ros.until_report("reconstructing")["level"] == 0
