"""The command line, and so the Python API beneath it, needs nothing that only POSIX has."""

import json
import subprocess
import sys

from support import ROOT, joined, read_folder
from writers import ros2_arrays


def test_commands_run_under_the_restrictions_of_windows(bag, views, tmp_path):
    (input_directory := tmp_path / "input").mkdir()
    # With Python 3.10's apsw, rosbags itself deletes a temporary SQLite file that is still open.
    options = {"storage": "MCAP"} if sys.version_info < (3, 11) else {}
    events = joined(views[:3])
    compressed_bag = ros2_arrays(input_directory / "scene", events, compression="FILE", **options)
    outputs = "frames", "video.mp4", "images.mcap", "images.bag"
    commands = [
        ["simulate", "--seconds=0.1", "-o", "simulated.bag"],
        ["info", "simulated.bag"],
        ["extract", bag, "-o", "clip.h5"],
        ["convert", "pa-evsnn-rt", "-o", "model.safetensors"],
        ["reconstruct", compressed_bag, "-o", "frames", "--model=model.safetensors"],
        *(["reconstruct", bag, "-o", name, "--threads=2", "--overwrite"] for name in outputs),
    ]
    script = ROOT / "test/without_posix.py"
    result = subprocess.run(
        [sys.executable, "-X", "warn_default_encoding", script, json.dumps(commands, default=str)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "violation" not in result.stdout
    assert len(read_folder(tmp_path / "frames")[1]) == 30
    expected = {"input", "simulated.bag", "clip.h5", "model.safetensors", *outputs}
    assert {path.name for path in tmp_path.iterdir()} == expected
