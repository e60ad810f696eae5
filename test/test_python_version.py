"""`make` finds a supported Python, and `make` and `pip` say how to get one."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT

VERSION = (ROOT / ".python-version").read_text().strip()
NEXT_VERSION = f"3.{int(VERSION[2:]) + 1}"
ADVICE = f"get {VERSION} with 'uv python install {VERSION}'"


def write_interpreter(path, version):
    """Write a launcher of this Python that reports another version. It supports only `-c`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    setup = f"import sys; sys.version_info = {(3, int(version[2:]))}; sys.executable = '{path}'"
    path.write_text(f'#!/bin/sh\nexec "{os.path.realpath(sys.executable)}" -I -c "{setup}\n$2"\n')
    path.chmod(0o755)


@pytest.fixture
def plan_demo(tmp_path):
    """Return a function that runs `make --dry-run demo`, with only tmp_path/bin on PATH."""
    for name in ("Makefile", ".python-version", "setup.py", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    write_interpreter(tmp_path / "bin/python3", NEXT_VERSION)
    for name in ("make", "sh", "cat", "dirname", "uname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))

    def plan(*arguments):
        command = "make", "--dry-run", "demo", *arguments
        environment = {"PATH": str(tmp_path / "bin")}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return plan


@pytest.mark.parametrize(
    ("installed", "arguments", "expected"),
    [
        ([NEXT_VERSION, VERSION, "3.12"], [], VERSION),
        (["3.9", "3.10", "3.12"], [], "3.12"),
        ([VERSION, "3.10"], ["PYTHON=bin/python3.10"], "3.10"),
    ],
)
def test_make_chooses_a_supported_python(plan_demo, tmp_path, installed, arguments, expected):
    for version in installed:
        write_interpreter(tmp_path / f"bin/python{version}", version)
    assert f'/bin/python{expected}" -m venv' in plan_demo(*arguments).stdout


@pytest.mark.parametrize("arguments", [[], ["PYTHON=python3"], ["PYTHON=absent"]])
def test_make_says_in_one_line_how_to_get_one(plan_demo, arguments):
    result = plan_demo(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert ADVICE in line


@pytest.mark.parametrize("venv_version", [VERSION, NEXT_VERSION, "3.11"])
def test_only_an_environment_of_another_python_is_replaced(plan_demo, tmp_path, venv_version):
    write_interpreter(tmp_path / f"bin/python{VERSION}", VERSION)
    write_interpreter(tmp_path / ".venv/bin/python", venv_version)
    for name in ("pyvenv.cfg", "constraints.txt", "has-package", "has-ros"):
        (tmp_path / ".venv" / name).touch()
    commands = plan_demo().stdout
    assert "reconstruction.mp4" in commands
    for text in (f"Replacing .venv (Python {venv_version})", "has-package", "has-ros"):
        assert (text in commands) == (venv_version != VERSION)


@pytest.mark.parametrize("version", [VERSION, NEXT_VERSION])
def test_setup_stops_on_a_newer_python_before_pip_builds_a_dependency(version):
    script = f"""
import runpy, sys, setuptools
sys.modules["h5py"] = None
sys.version_info = {(3, int(version[2:]))}
setuptools.setup = lambda **options: print(options["python_requires"])
runpy.run_path("setup.py")
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    if version == VERSION:
        assert (result.returncode, result.stdout) == (0, ">=3.10\n")
    else:
        (line,) = result.stderr.splitlines()
        assert result.returncode == 1 and ADVICE in line
