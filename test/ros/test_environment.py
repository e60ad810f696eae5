"""The node and the player among hidden topics, and under a signal during a compilation."""

import signal
import subprocess
import sys

import pytest

from support import ROOT, joined
from writers import write


@pytest.mark.parametrize("namespace", ["", "/_robot"])
def test_hidden_topics_are_not_cameras(ros, namespace):
    topic = f"{namespace}/event_camera/events"
    for hidden_topic in (f"{topic}/_buf_cpu", f"{topic}/_buf/a1f0", f"{namespace}/_debug/left"):
        ros.publisher(hidden_topic)
    ros.drive(topic)
    ros.start_node(f"__ns:={namespace or '/'}")
    assert ros.until_report("reconstructing")["topic"] == topic


def test_a_hidden_topic_is_read_if_it_is_named(ros):
    ros.drive("/_debug/events")
    ros.start_node(events_topic="/_debug/events")
    assert ros.until_report("reconstructing")["topic"] == "/_debug/events"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("module", ["node", "player"])
def test_a_signal_ends_a_compiling_process(ros, tmp_path, views, module, signal_number):
    bag = write("evt3", tmp_path, joined(views[:2]))  # Its decoder is compiled.
    marker = tmp_path / "compiling"
    script = ROOT / "test/block_compilation.py"
    arguments = f"evsnn_ros.{module}", "--ros-args", "-p", f"bag:={bag}"
    process = ros.run(sys.executable, script, marker, "*", *arguments, cwd=tmp_path)
    ros.until(marker.exists)
    process.send_signal(signal_number)
    assert process.wait(60) == 0
    assert "Traceback" not in ros.log


@pytest.mark.parametrize("name", ["reconstruct", "stereo", "player", "tracker"])
def test_a_signal_during_the_imports_ends_a_process_cleanly(name):
    script = f"""
import signal, sys
from evsnn_ros.executables import run_{name}_node

def interrupt_import(event, arguments):
    if event == "import" and arguments[0].startswith("rclpy"):
        signal.raise_signal(signal.SIGINT)
        raise AssertionError("the process survived the signal")

sys.addaudithook(interrupt_import)
run_{name}_node()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
