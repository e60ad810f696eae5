"""The errors that a ROS process reports, in the words of `ros2 launch`."""

import subprocess
import sys

# A process of its own, because `run_process` takes over the signals and the log.
SCRIPT = """
import sys
from evsnn_core import open_recording
from evsnn_ros.process import run_process

def body(stop):
    open_recording(sys.argv[1], time_unit="us")
    open_recording(sys.argv[1], columns="t,x")

sys.exit(run_process("reader", body))
"""


def test_advice_names_launch_arguments_and_leaves_the_files_name_alone(tmp_path):
    path = tmp_path / "take--size.txt"
    path.write_text("t x y p\n1000 3 7 1\n1001 5 9 0\n")
    result = subprocess.run([sys.executable, "-c", SCRIPT, path], capture_output=True, text=True)
    log = result.stdout + result.stderr
    assert result.returncode == 1
    assert "size:= overrides it" in log
    assert f"{path}: it has 4 columns, which 't,x' does not name; pass columns:= such as" in log
