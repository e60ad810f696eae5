"""The node as a process: the images that it publishes, its parameters and its services."""

import signal
import sys

import av
import msgspec
import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters
from ruamel.yaml import YAML

from evsnn_core import Reconstructor, Settings
from evsnn_core.io.messages.wire import encode_cdr_packet
from evsnn_ros.parameters import CameraSettings, NodeSettings
from support import (
    HEIGHT,
    ROOT,
    WIDTH,
    cdr_event_array,
    evsnn,
    joined,
    needs_training_extra,
    read_folder,
    shared,
)

FROM_PLAYER = "~/events:=/evsnn_player/events"


def replay(ros, path, tmp_path, model="pa-evsnn-rt"):
    """The stamps and images of the node, and of the command line."""
    evsnn("reconstruct", path, "-o", tmp_path / "out", "--model", model)
    expected = read_folder(tmp_path / "out")
    ros.start_node(FROM_PLAYER, max_lag_s=0, model=model)
    player = ros.start("player", bag=path, speed=4)
    ros.until(lambda: player.poll() is not None and len(ros.images) >= len(expected[0]))
    assert player.returncode == 0
    return ros.pictures(), expected


def offline(model, views):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    return reconstructor.push(joined(views)) + reconstructor.flush()


@pytest.mark.parametrize("name", [None, "shake.bag", "libcaer-cmp-davis346", "ecd-slider"])
def test_the_nodes_images_equal_the_command_lines(ros, bag, tmp_path, name):
    (stamps, images), expected = replay(
        ros, shared(f"recordings/{name}") if name else bag, tmp_path
    )
    assert stamps == expected[0]
    np.testing.assert_array_equal(images, expected[1])
    ros.until_report(frames=len(images), dropped_messages=0, lost_messages=0)


def test_sensor_time_is_moved_to_the_headers_clock(ros, tmp_path):
    (stamps, images), expected = replay(ros, shared("recordings/evt3-vga.bag"), tmp_path)
    np.testing.assert_array_equal(images, expected[1])
    np.testing.assert_allclose(np.diff(stamps), np.diff(expected[0]), atol=100_000)
    assert stamps[0] > 10**18 > expected[0][0]


def test_bag_to_extract_to_train_to_node(ros, bag, tmp_path):
    needs_training_extra()
    evsnn("extract", bag, "-o", tmp_path / "clip.h5")
    recipe = ROOT / "test/core/training/tiny.yaml"
    data = f"data.recordings=[{tmp_path / 'clip.h5'}]"
    evsnn("train", recipe, "-o", tmp_path / "run", data, "data.recorded_share=0.5")
    (_, images), expected = replay(ros, bag, tmp_path, tmp_path / "run/best.safetensors")
    np.testing.assert_array_equal(images, expected[1])
    assert images[-1].std() > 10


@pytest.mark.parametrize(
    ("package", "reliable"),
    [
        ("dvs_msgs", True),
        ("event_camera_msgs", False),
    ],
)
def test_a_late_publisher_is_found_with_no_setting(ros, model, views, package, reliable):
    ros.start_node(max_lag_s=0)
    assert ros.until_report("waiting for an EventArray or EventPacket topic")["level"] == 1
    source = ros.connected("/some/camera", package, reliable)
    for view in views[:6]:
        is_array = package == "dvs_msgs"
        source.publish(
            cdr_event_array(view.packet.events, "davis_left")
            if is_array
            else encode_cdr_packet(view.packet)
        )
    ros.until(lambda: len(ros.images) == len(ros.spike_rates) == 5)
    frames = offline(model, views[:6])[:5]
    np.testing.assert_array_equal(ros.pictures()[1], [frame.image for frame in frames])
    assert (ros.images[-1].encoding, ros.images[-1].header.frame_id) == ("mono8", "davis_left")
    assert ros.spike_rates[-1].header == ros.images[-1].header
    rates = {pair.key: float(pair.value) for pair in ros.spike_rates[-1].status[0].values}
    assert rates == pytest.approx(frames[-1].spike_rates, rel=1e-5)


def test_among_several_topics_only_a_left_one_is_obvious(ros):
    ros.publisher("/cam0/events"), ros.publisher("/cam1/events")
    ros.start_node()
    ros.until_report("a choice among /cam0/events, /cam1/events")
    ros.connected("/davis/left/events")
    assert "reading /davis/left/events" in ros.log


def test_reset_forgets_the_membrane_potentials(ros, model, views):
    ros.start_node(max_lag_s=0)
    source = ros.connected("/evsnn/events")
    for lap, part in enumerate((views[:5], views[5:10]), 1):
        for view in part:
            source.publish(encode_cdr_packet(view.packet))
        ros.until_report(events=len(joined(views[: 5 * lap])))
        assert ros.call("flush").success
        assert ros.call("reset").success
    ros.until(lambda: len(ros.images) == 10)
    np.testing.assert_array_equal(
        ros.pictures()[1][5:], [one.image for one in offline(model, views[5:10])]
    )


def test_bad_lost_and_resized_messages_are_reported_and_survived(ros, views):
    ros.start_node(max_lag_s=0)
    source = ros.connected("/evsnn/events")
    source.publish(encode_cdr_packet(views[0].packet).replace(b"mono", b"evt9"))
    assert ros.until_report("unknown encoding 'evt9'")["level"] == 2
    for view in (*views[:2], *views[4:6]):
        source.publish(encode_cdr_packet(view.packet))
    for view in views[6:9]:
        source.publish(encode_cdr_packet(view.packet._replace(width=128, height=96)))
    ros.until_report(lost_messages=2, restarts=1)
    stamps, images = ros.pictures()
    assert (images[0].shape, images[-1].shape) == ((HEIGHT, WIDTH), (96, 128))
    assert (np.diff(stamps) > 0).all()


def test_overload_is_shed_and_reported(ros, views):
    ros.start_node(queue_megabytes=0.001, rate_hz=1000, hold=False)
    source = ros.connected("/evsnn/events")
    for view in views:
        source.publish(encode_cdr_packet(view.packet._replace(width=640, height=480)))
    assert ros.until_report("overloaded")["level"] == 1


def test_parameters_are_described_and_match_the_config(ros):
    config = YAML(typ="safe").load(ROOT / "config/evsnn.yaml")["/**"]["ros__parameters"]
    own, camera, settings = map(msgspec.to_builtins, (NodeSettings(), CameraSettings(), Settings()))
    assert config == own | camera | settings
    ros.start_node()
    described = ros.call("describe_parameters", DescribeParameters, names=list(config)).descriptors
    assert all(one.description for one in described)
    ranged = {one.name for one in described if one.integer_range or one.floating_point_range}
    assert ranged == {name for name, value in config.items() if type(value) in (int, float)}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rate_hz", "-1.0"),
        ("rate_hz", "0"),
        ("hold", "3"),
        ("model", "absent"),
        ("calibration", "absent"),
        ("crop", "x"),
        ("calibration_camera", "cam1"),
        ("events_topic", "/cam-0/events"),
        ("sync_topic", "/cam-0/image"),
    ],
)
def test_a_bad_parameter_stops_the_node_with_its_name(ros, name, value):
    assert ros.start("node", **{name: value}).wait(120) == 1
    assert name in ros.log
    assert "Traceback" not in ros.log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_both_processes_cleanly(ros, bag, number):
    processes = ros.start_node(FROM_PLAYER), ros.start("player", bag=bag, speed=0.1)
    ros.until(lambda: ros.images)
    for process in processes:
        process.send_signal(number)
    assert [process.wait(20) for process in processes] == [0, 0]
    assert "Traceback" not in ros.log


def test_the_demo_films_what_the_node_publishes(ros, bag, tmp_path):
    assert (
        ros.run(sys.executable, "-m", "evsnn_ros.examples.demo", bag, tmp_path / "demo.mp4").wait(
            120
        )
        == 0
    )
    with av.open(str(tmp_path / "demo.mp4")) as video:
        assert len(list(video.decode())) == 30
