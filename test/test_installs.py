"""The package as users install it, run from outside the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, read_folder


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "demo", "runs")
    return shutil.copytree(ROOT, tmp_path / "src/evsnn_ros", ignore=ignored)


def assert_is_whole(source, prefix, library):
    homes = {"evsnn_core": library, "evsnn_ros": library}
    homes |= dict.fromkeys(["config", "launch"], prefix / "share/evsnn_ros")
    wanted = [
        home / path.relative_to(source)
        for folder, home in homes.items()
        for path in (source / folder).rglob("*.*")
        if "__pycache__" not in path.parts
    ]
    assert library / "evsnn_core/network/weights/pa-evsnn.safetensors" in wanted
    assert [path for path in wanted if not path.exists()] == []
    assert (prefix / "share/ament_index/resource_index/packages/evsnn_ros").exists()


def test_a_wheel_built_from_the_sdist_is_whole_and_reconstructs(source, bag, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "-o", "dist", source, cwd=tmp_path)
    prefix = tmp_path / "prefix"
    wheel = next(tmp_path.glob("dist/*.whl"))
    alone = "--no-deps", "--no-index", "--ignore-installed", "--prefix", prefix
    run(sys.executable, "-m", "pip", "install", *alone, wheel)
    library = next(prefix.glob("lib/*/*/evsnn_core")).parent
    assert_is_whole(source, prefix, library)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(library)}}
    run(prefix / "bin/evsnn", "reconstruct", bag, "-o", "out", **there)
    assert len(read_folder(tmp_path / "out")[1]) == 30


@pytest.mark.parametrize("flags", [(), ("--symlink-install",)])
def test_colcon_builds_and_tests_it_for_the_active_environment(source, bag, tmp_path, flags):
    # Under another name, so that it is not colcon's own Python.
    (venv := tmp_path / ".venv").symlink_to(sys.prefix)
    there = {"cwd": tmp_path, "env": os.environ | {"VIRTUAL_ENV": str(venv)}}
    colcon = sys.executable, "-m", "colcon"
    run(*colcon, "build", *flags, **there)

    def sourced(*command):
        line = shlex.join(map(str, command))
        return run("bash", "-c", f". install/local_setup.bash && {line}", **there)

    prefix = tmp_path / "install/evsnn_ros"
    where = "import evsnn_core; print(evsnn_core.__path__[0])"
    library = Path(sourced(sys.executable, "-c", where).strip()).parent
    assert library.is_relative_to(tmp_path)
    assert_is_whole(source, prefix, library)
    node = prefix / "lib/evsnn_ros/reconstruct_node"
    assert node.read_text().startswith(f"#!{venv}/bin/python3\n")
    sourced(node.with_name("evsnn"), "reconstruct", bag, "-o", "out")
    assert len(read_folder(tmp_path / "out")[1]) == 30
    run(*colcon, "test", "--pytest-args", "test/core/camera/test_events.py", **there)
    assert "0 errors, 0 failures" in (summary := run(*colcon, "test-result", "--all", **there))
    assert "pytest.xml" in summary and ": 0 tests" not in summary
