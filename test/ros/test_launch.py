"""The real `colcon build` and `ros2 launch`."""

import os
import re
import shlex
import signal
import subprocess

import numpy as np
import pytest

from support import KALIBR_PAIR, ROOT, evsnn, read_folder, stamps_of

pytestmark = pytest.mark.launch

PARENT = """
from launch import LaunchDescription
from launch.actions import *
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node, PushRosNamespace
from launch_ros.substitutions import FindPackageShare

LATER = "use_sim_time", "params_file", "rate", "rate_hz", "bag"

def ours(file="reconstruct", **arguments):
    path = PathJoinSubstitution([FindPackageShare("evsnn_ros"), "launch", f"{file}.launch.py"])
    return IncludeLaunchDescription(path, launch_arguments=arguments.items())

def tell(*names):
    def log(context):
        pairs = (f"{name}={context.launch_configurations[name]}" for name in names)
        return [LogInfo(msg=" ".join(pairs))]
    return log

def generate_launch_description():
    return LaunchDescription([ACTIONS])
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    subprocess.run(["colcon", "build", "--paths", ROOT], cwd=folder, check=True)
    return folder


def launch(ros, workspace, *arguments, file="reconstruct"):
    command = shlex.join(["ros2", "launch", "evsnn_ros", f"{file}.launch.py", *arguments])
    return ros.run("bash", "-c", f". install/local_setup.bash && exec {command}", cwd=workspace)


def test_a_bag_is_played_to_its_end_with_nothing_dropped(ros, workspace, bag, tmp_path):
    evsnn("reconstruct", bag, "-o", tmp_path / "out")
    process = launch(ros, workspace, f"bag:={bag}")
    ros.until(lambda: process.poll() is not None and len(ros.images) >= 30)
    stamps, images = ros.pictures()
    expected = read_folder(tmp_path / "out")
    assert (process.returncode, stamps) == (0, expected[0])
    np.testing.assert_array_equal(images, expected[1])
    assert "frames 30, dropped_messages 0, lost_messages 0" in ros.log


@pytest.mark.parametrize("with_bag", [False, True])
def test_ctrl_c_exits_cleanly(ros, workspace, bag, with_bag):
    process = launch(ros, workspace, *[f"bag:={bag}", "loop:=true"] * with_bag)
    ros.until(lambda: ros.images or "waiting for an EventArray" in ros.log)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(20) == 0
    assert ros.log.count("process has finished cleanly") == 1 + with_bag
    assert "Traceback" not in ros.log


def test_stereo_takes_a_preset_and_loops_a_part_of_a_bag(ros, workspace, rig_bag):
    from sensor_msgs.msg import Image

    left, right = (ros.listen(Image, f"/evsnn/{side}/image_rect") for side in ("left", "right"))
    replay = f"bag:={rig_bag}", "loop:=true", "start:=0.2", "end:=0.8", "speed:=2"
    launch(ros, workspace, *replay, "preset:=mvsec", "binning:=2", file="stereo")
    ros.until(lambda: min(len(left), len(right)) > 100)
    assert set(stamps_of(left)[40:60]) <= set(stamps_of(right))
    assert (right[-1].width, right[-1].header.frame_id) == (50, "davis_right")


def test_the_right_camera_of_a_bag_gets_its_own_frame_and_calibration(
    ros, workspace, rig_bag, tmp_path
):
    from sensor_msgs.msg import CameraInfo

    (chain := tmp_path / "c.yaml").write_text(KALIBR_PAIR)
    infos = ros.listen(CameraInfo, "/evsnn/camera_info")
    replay = f"bag:={rig_bag}", "loop:=true", "events:=/davis/right/events"
    launch(ros, workspace, *replay, "preset:=mvsec", f"calibration:={chain}")
    ros.until(lambda: infos)
    assert (infos[0].header.frame_id, infos[0].k[0]) == ("davis_right", 82)


def test_arguments_beat_a_file_that_names_the_node_and_it_beats_the_preset(
    ros, workspace, rig_bag, tmp_path
):
    from sensor_msgs.msg import CameraInfo

    (own := tmp_path / "p.yaml").write_text(
        "evsnn: {ros__parameters: {binning: 1, frame_id: mine}}"
    )
    infos = ros.listen(CameraInfo, "/evsnn/camera_info")
    choices = "preset:=libcaer", f"params_file:={own}", "binning:=2"
    launch(ros, workspace, f"bag:={rig_bag}", "loop:=true", *choices)
    ros.until(lambda: infos)
    assert (infos[0].header.frame_id, infos[0].width, infos[0].k[0]) == ("mine", 50, 40)


@pytest.mark.parametrize("preset", ["libcaer", "metavision"])
def test_a_drivers_preset_waits_for_its_topic(ros, workspace, preset):
    launch(ros, workspace, f"preset:={preset}")
    assert ros.until_report("events on /event_camera/events")["level"] == 1


def test_advice_names_the_launch_arguments(ros, workspace, rig_bag):
    launch(ros, workspace, f"bag:={rig_bag}", "events:=/absent").wait(120)
    assert "choose an event topic with events:=" in ros.log


def test_a_missing_bag_ends_the_launch_with_its_name(ros, workspace):
    launch(ros, workspace, "bag:=2024").wait(120)
    assert "2024 does not exist" in ros.log
    assert "Traceback" not in ros.log


def launch_parent(ros, workspace, tmp_path, actions):
    """Run a launch file with these actions. `ours` includes one of our files."""
    (path := tmp_path / "robot.launch.py").write_text(PARENT.replace("ACTIONS", actions))
    command = f". install/local_setup.bash && exec ros2 launch {path}"
    return ros.run("bash", "-c", command, cwd=workspace)


def test_a_parent_and_its_includes_keep_their_own_arguments(ros, workspace, tmp_path):
    from sensor_msgs.msg import Image

    images = ros.listen(Image, "/front/evsnn/image_raw")
    ros.drive("/front/camera/events")
    actions = """
        DeclareLaunchArgument("model", default_value="robot.urdf"),
        DeclareLaunchArgument("preset", default_value="sport"),
        DeclareLaunchArgument("namespace", default_value="robot"),
        ours(rate_hz="20", namespace="front", frame_id="front_optical", binnning="2"),
        ours(namespace="rear", rectify="perhaps"),
        *[DeclareLaunchArgument(name, default_value="own") for name in LATER],
        OpaqueFunction(function=tell("model", "namespace", *LATER)),
    """
    launch_parent(ros, workspace, tmp_path, actions)
    ros.until(lambda: len(images) > 5)
    assert images[-1].header.frame_id == "front_optical"
    np.testing.assert_allclose(np.diff(stamps_of(images))[-3:], 50e6, rtol=0.01)
    own = "use_sim_time=own params_file=own rate=own rate_hz=own bag=own"
    assert f"model=robot.urdf namespace=robot {own}" in ros.log
    assert "did you mean binning" in ros.log
    assert "not started: rectify:=perhaps" in ros.log


def test_a_robot_runs_on_when_one_of_our_nodes_dies_or_a_replay_ends(ros, workspace, tmp_path, bag):
    from sensor_msgs.msg import Image

    names = "front/evsnn", "rear/eye", "head/evsnn/left", "head/evsnn/right", "old/evsnn"
    images = {name: ros.listen(Image, f"/{name}/image_raw") for name in names}
    for topic in ("front/camera", "rear/event_camera", "head/left", "head/right"):
        ros.drive(f"/{topic}/events")
    actions = f"""
        ours(namespace="front"),
        GroupAction([PushRosNamespace("rear"), ours(name="eye", preset="libcaer")]),
        ours("stereo", namespace="head"),
        TimerAction(period=0.1, actions=[ours(namespace="old", bag="{bag}")]),
        Node(package="evsnn_ros", executable="tracker_node", name="unrelated"),
    """
    parent = launch_parent(ros, workspace, tmp_path, actions)
    ros.until(lambda: all(images.values()) and "process has finished cleanly" in ros.log)
    first_node = re.search(r"reconstruct_node-1\]: process started with pid \[(\d+)", ros.log)
    os.kill(int(first_node[1]), signal.SIGKILL)
    ros.until(lambda: "process has died" in ros.log)
    ros.spin(1)
    for received in images.values():
        received.clear()
    ros.until(lambda: all(images[name] for name in names[1:4]), 10)
    assert not images["front/evsnn"]
    assert parent.poll() is None and "unrelated" in ros.node.get_node_names()


def test_an_xml_parent_passes_arguments_too(ros, workspace, tmp_path):
    (path := tmp_path / "robot.launch.xml").write_text("""<launch>
      <arg name="model" default="robot.urdf"/>
      <include file="$(find-pkg-share evsnn_ros)/launch/reconstruct.launch.py">
        <arg name="namespace" value="front"/>
      </include>
    </launch>""")
    ros.run("bash", "-c", f". install/local_setup.bash && exec ros2 launch {path}", cwd=workspace)
    assert ros.until_report("under /front")["name"] == "evsnn: reconstruction (/front/evsnn)"


def test_arguments_are_listed_and_a_near_miss_stops_a_launch_on_its_own(ros, workspace):
    assert launch(ros, workspace, "--show-args").wait(60) == 0
    assert "'tone_time_s'" in ros.log
    assert launch(ros, workspace, "rate_hertz:=20").wait(60) != 0
    assert "did you mean rate_hz" in ros.log
