"""What a launch decides, which needs no ROS."""

import subprocess
import sys

import pytest

from evsnn_core import Settings
from evsnn_core.schema import described_fields
from evsnn_ros.launching.arguments import Owner, launch_arguments
from evsnn_ros.launching.plan import ArgumentError, plan
from support import ROOT

MONO = [""]
STEREO = ["left", "right"]
CONFIG = ROOT / "config"


def planned(sides=MONO, is_alone=True, **passed):
    return plan(sides, passed, CONFIG, is_alone=is_alone)


def test_every_parameter_is_an_argument_with_its_type_and_description():
    from evsnn_ros.parameters import CameraSettings, NodeSettings

    arguments = launch_arguments(MONO)
    for table in (NodeSettings, CameraSettings, Settings):
        for name, default, description, _ in described_fields(table):
            (node,) = planned(**{name: str(default) or "2024"}).processes
            assert node.parameters == {name: "2024" if default == "" else default}
            assert type(node.parameters[name]) is type(default)
            assert arguments[name].description == description


def test_planning_needs_none_of_our_libraries():
    script = "from evsnn_ros.launching.plan import *; print(len(launch_arguments([''])))"
    output = subprocess.check_output([sys.executable, "-S", "-c", script], cwd=ROOT)
    assert int(output) == len(launch_arguments(MONO))


def test_no_arguments_start_one_node_that_never_ends_the_launch():
    result = planned(model="", bag="")
    (node,) = result.processes
    assert (node.executable, node.namespace, node.name) == ("reconstruct_node", "", "evsnn")
    assert (node.parameters, result.ends_launch, result.warnings) == ({}, False, [])


@pytest.mark.parametrize("is_alone", [True, False])
def test_only_a_replay_on_its_own_ends_the_launch(is_alone):
    assert planned(is_alone=is_alone, bag="a.bag").ends_launch == is_alone


def test_a_replay_is_wired_to_its_own_node():
    passed = {"namespace": "front", "name": "eye", "bag": "2024", "start": "1", "right": "/b"}
    player, node = planned(STEREO, **passed).processes
    assert (player.namespace, player.name) == ("front", "eye_player")
    assert player.parameters == {
        "bag": "2024",
        "start_s": 1.0,
        "node": "eye",
        "stereo": True,
        "topic": "",
        "right_topic": "/b",
    }
    assert node.remappings[1] == ("~/right/events", "eye_player/right/events")
    assert node.parameters["max_lag_s"] == 0


def test_what_is_given_for_one_camera_beats_what_is_given_for_both():
    passed = {"right_calibration": "r.yaml", "calibration": "both.yaml", "left.frame_id": "eye"}
    (node,) = planned(STEREO, **passed).processes
    assert node.parameters == {
        "left.calibration": "both.yaml",
        "right.calibration": "r.yaml",
        "left.frame_id": "eye",
    }


def test_a_users_file_comes_after_the_preset():
    (node,) = planned(preset="mvsec", params_file=str(CONFIG / "libcaer.yaml")).processes
    assert [path.name for path in node.files] == ["evsnn.yaml", "mvsec.yaml", "libcaer.yaml"]


@pytest.mark.parametrize("sides", [MONO, STEREO])
def test_a_name_with_a_letter_missing_is_reported_with_the_right_one(sides):
    for name in launch_arguments(sides):
        misspelt = {name[0] + name[2:]: "1"}
        with pytest.raises(ArgumentError, match=rf"did you mean (\w+ or )?{name}\b"):
            planned(sides, **misspelt)
        included = planned(sides, is_alone=False, **misspelt)
        assert len(included.processes) == 1 and name in included.warnings[0]


def test_a_replays_argument_without_a_bag_is_reported():
    for name, argument in launch_arguments(MONO).items():
        if argument.owner is Owner.PLAYER and name != "bag":
            with pytest.raises(ArgumentError, match=f"{name} has no effect without bag"):
                planned(**{name: "1"})


@pytest.mark.parametrize(
    "passed", [{"rate": "2"}, {"rate": "60", "bag": "a"}, {"rate": "2", "bag": "a", "speed": "1"}]
)
def test_a_rate_that_could_be_frames_a_second_is_refused(passed):
    with pytest.raises(ArgumentError, match=r"rate_hz:= for frames a second, or speed:="):
        planned(**passed)


def test_a_low_rate_of_a_replay_is_its_speed_and_says_so():
    result = planned(bag="a", rate="0.5")
    assert result.processes[0].parameters["speed"] == 0.5
    assert "0.5 times real time" in result.warnings[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("binning", "1.5"),
        ("rate_hz", "fast"),
        ("rectify", "yes"),
        ("preset", "davis"),
        ("params_file", "absent.yaml"),
        ("name", "front/eye"),
        ("namespace", "robot-1"),
    ],
)
def test_a_bad_value_is_refused_with_its_name(name, text):
    with pytest.raises(ArgumentError, match=f"{name}.*{text}"):
        planned(**{name: text})
