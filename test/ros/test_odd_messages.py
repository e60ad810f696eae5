"""No message kills a node, on any topic."""

import itertools
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu, PointCloud

from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.packets import Packet
from evsnn_core.io.messages.wire import encode_cdr_packet
from evsnn_ros.messages import header_message, image_message, info_message, time_message
from support import HEIGHT, ROOT, WIDTH, cdr_event_array, random_events, shifted, stamps_of

LENS = Calibration.of((WIDTH, HEIGHT), [80, 0, 49.5, 0, 80, 34.5, 0, 0, 1])
NOISE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8)


def encode_events(package, events):
    if package == "dvs_msgs":
        return cdr_event_array(events)
    return encode_cdr_packet(Packet(events, WIDTH, HEIGHT))


def repeat_until(ros, action, is_done):
    """Repeat a send that a full queue or unfinished discovery may drop, until it has its effect."""

    def check_or_repeat():
        if is_done():
            return True
        action()
        return False

    ros.until(check_or_repeat)


def has_stamp(messages, stamp_ns):
    return stamp_ns in stamps_of(messages)


def damaged(whole, count=40):
    """Cut short, or with extreme bytes among the fields at the front."""
    random = np.random.default_rng(len(whole))
    front = min(len(whole), 120)
    for _ in range(count):
        yield whole[: random.integers(4, front)]
        changed = np.frombuffer(whole, np.uint8).copy()
        changed[random.integers(4, front, 2)] = random.choice([0, 0x7F, 0x80, 0xFF], 2)
        yield changed.tobytes()


def test_the_node_outlives_damaged_messages_on_every_topic(ros, views):
    header = header_message(views[0].packet.header_ns, "camera")
    wholes = {
        "/cam/camera_info": info_message(header, LENS),
        "/cam/image_raw": image_message(header, NOISE),
        "/cam/imu": Imu(header=header),
        "/other/image": image_message(header, NOISE),
        "/clock": Clock(clock=header.stamp),
    }
    sources = {
        topic: ros.node.create_publisher(type(wholes[topic]), topic, 100) for topic in wholes
    }
    infos = ros.listen(CameraInfo, "/evsnn/camera_info")
    options = {"fuse_frames": True, "rectify": True, "use_sim_time": True}
    node = ros.start_node(sync_topic="/other/image", max_lag_s=0, **options)
    events = ros.connected("/cam/events")
    ros.until(lambda: all(source.get_subscription_count() for source in sources.values()))
    events.publish(encode_cdr_packet(views[0].packet))
    for topic, source in sources.items():
        for data in damaged(serialize_message(wholes[topic])):
            source.publish(data)
    ros.until(lambda: "skipped a message on /cam/camera_info" in ros.log)
    assert ros.call("reset").success

    def send_cue(stamp_ns):
        sources["/cam/camera_info"].publish(wholes["/cam/camera_info"])
        sources["/clock"].publish(Clock(clock=time_message(stamp_ns)))
        sources["/other/image"].publish(image_message(header_message(stamp_ns, "other"), NOISE))

    shift_ns = 1000 * 10**9  # Far from the stamps of damaged cues that may still be in transit.
    for packet, _ in views[:8]:
        later = shifted(packet.events, shift_ns)
        events.publish(encode_cdr_packet(Packet(later, WIDTH, HEIGHT, packet.header_ns + shift_ns)))
        stamp_ns = int(later.t_ns[len(later) // 2])
        repeat_until(ros, partial(send_cue, stamp_ns), partial(has_stamp, infos, stamp_ns))
    assert (node.poll(), infos[-1].k[0]) == (None, 80)


@pytest.mark.parametrize("package", ["event_camera_msgs", "dvs_msgs"])
def test_the_node_outlives_damaged_events(ros, views, package):
    def encoded(packet):
        is_array = package == "dvs_msgs"
        return cdr_event_array(packet.events) if is_array else encode_cdr_packet(packet)

    node = ros.start_node(max_lag_s=0)
    source = ros.connected("/evsnn/events", package)
    for data in damaged(encoded(views[0].packet)):
        source.publish(data)
    ros.until_report("cannot use messages")
    assert ros.call("reset").success
    ros.images.clear()
    for packet, _ in views:
        source.publish(encoded(packet))
    ros.until(lambda: len(ros.images) > 25)
    assert node.poll() is None


def test_the_tracker_outlives_damaged_images(ros):
    whole = image_message(header_message(1, "camera"), NOISE)
    source = ros.node.create_publisher(Image, "/image", 100)
    features = ros.listen(PointCloud, "/evsnn_tracker/features")
    ros.start("examples.tracker")
    ros.until(source.get_subscription_count)
    for data in damaged(serialize_message(whole)):
        source.publish(data)
    whole.header.frame_id = "last"
    source.publish(whole)
    ros.until(lambda: features and features[-1].header.frame_id == "last")
    assert len(features[-1].points) > 20


@pytest.mark.parametrize(
    "type_name", ["event_camera_msgs/msg/EventPacket", "dvs_msgs/msg/EventArray"]
)
def test_large_best_effort_messages_arrive_with_the_shipped_profile(
    ros, tmp_path, monkeypatch, type_name
):
    package = type_name.partition("/")[0]
    event_count = 80_000 if package == "dvs_msgs" else 160_000  # 1.3 MB.
    message_count = 20  # Together they fit the profile's segment, however slow the reader is.
    (tmp_path / "probe").write_bytes(encode_events(package, random_events(0, 1)))
    (tmp_path / "large").write_bytes(encode_events(package, random_events(0, event_count)))
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        monkeypatch.setenv(name, str(ROOT / "config/fastdds_large_messages.xml"))
    ros.start_node(max_lag_s=0)
    command = sys.executable, ROOT / "test/ros/publish_files.py", type_name, "/evsnn/events"
    driver = ros.run(*command, stdin=subprocess.PIPE, text=True)

    def publish(name):
        print(tmp_path / name, file=driver.stdin, flush=True)

    def get_event_count():
        return int(ros.reports[-1]["events"])

    repeat_until(ros, partial(publish, "probe"), get_event_count)
    for _ in range(message_count):
        publish("large")
    ros.until(lambda: get_event_count() // event_count == message_count)
    driver.stdin.close()
    assert (ros.reports[-1]["lost_messages"], ros.reports[-1]["bad_messages"]) == ("0", "0")


@pytest.mark.parametrize("reliable", [False, True])
def test_lost_messages_name_the_profile_only_for_a_best_effort_driver(ros, reliable):
    ros.start_node(max_lag_s=0)
    source = ros.connected("/evsnn/events", reliable=reliable)
    sequences = itertools.count(step=2)  # As if every second message were lost.

    def publish_packet():
        packet = Packet(random_events(0, 1), WIDTH, HEIGHT, sequence=next(sequences))
        source.publish(encode_cdr_packet(packet))

    def list_loss_messages():
        return [one["message"] for one in ros.reports if "lost in transport" in one["message"]]

    repeat_until(ros, publish_packet, list_loss_messages)
    assert ("fastdds_large_messages.xml" in list_loss_messages()[0]) == (not reliable)


def test_best_effort_driver_whose_messages_never_arrive_names_the_profile(ros):
    ros.start_node()
    ros.connected("/evsnn/events", "dvs_msgs", reliable=False)
    assert "fastdds_large_messages.xml" in ros.until_report("has been silent")["message"]
