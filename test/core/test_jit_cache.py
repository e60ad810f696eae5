"""The JIT cache never serves stale or damaged code, and a fault costs only a recompilation."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import llvmlite
import numba
import pytest

from evsnn_core import jit_cache
from evsnn_core.jit import callback, kernel
from support import ROOT


def add_one(value):
    return value + 1


def is_cache_hit():
    """Compile `add_one` as a new process would, and check its result."""
    dispatcher = kernel(add_one)
    assert dispatcher(1) == 2
    return bool(dispatcher.stats.cache_hits)


def list_entries(directory):
    return sorted(directory.glob("evsnn-jit/*/*"))


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    numba.config.reload_config()  # Otherwise a compilation might reload it and undo the patch.
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def flip_bit(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: flip_bit(data, len(data) // 4),
        lambda data: data + data[-100:],
    ],
    ids=["empty", "truncated", "zeroed", "bit-flipped", "overlapping-writes"],
)
def test_a_damaged_entry_is_recompiled_and_repaired(cache_directory, damage):
    assert [is_cache_hit(), is_cache_hit()] == [False, True]
    (entry,) = list_entries(cache_directory)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_cache_hit(), is_cache_hit()] == [False, True]


def test_callbacks_are_cached_by_signature_and_swapped_entries_miss(cache_directory):
    def count_hits():
        compiled = [callback(add_one, dtype(dtype)) for dtype in (numba.int64, numba.float64)]
        assert [compiled[0].ctypes(1), compiled[1].ctypes(0.5)] == [2, 1.5]
        return sum(function.cache_hits for function in compiled)

    assert [count_hits(), count_hits()] == [0, 2]
    shutil.copyfile(*list_entries(cache_directory))
    assert [count_hits(), count_hits()] == [1, 2]


def test_a_full_filesystem_gives_one_warning_and_no_partial_entry(cache_directory, monkeypatch):
    def write_partially(path, data, write_bytes=Path.write_bytes):
        write_bytes(path, data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    warnings = []
    monkeypatch.setattr(jit_cache._log, "warning", lambda text, *args: warnings.append(text % args))
    monkeypatch.setattr(Path, "write_bytes", write_partially)
    assert [is_cache_hit(), is_cache_hit()] == [False, False]
    assert list_entries(cache_directory) == []
    (warning,) = warnings
    assert "No space left" in warning and "NUMBA_CACHE_DIR" in warning


def test_an_unwritable_package_falls_back_to_the_users_cache(
    cache_directory, tmp_path, monkeypatch
):
    (tmp_path / "__pycache__").touch()  # Unlike permissions, this also stops root.
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit_cache, "_PACKAGE_DIRECTORY", tmp_path)
    monkeypatch.setattr(jit_cache, "_IMPORTED_SOURCE_HASH", jit_cache._hash_package_source())
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name, **_: cache_directory / name)
    cache_directory.touch()
    assert [is_cache_hit(), is_cache_hit()] == [False, False]
    cache_directory.unlink()
    assert [is_cache_hit(), is_cache_hit()] == [False, True]
    assert len(list_entries(cache_directory)) == 1


@pytest.mark.usefixtures("cache_directory")
@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (numba.config, "BOUNDSCHECK", int(not numba.config.BOUNDSCHECK)),
        (numba.config, "LOOP_VECTORIZE", int(not numba.config.LOOP_VECTORIZE)),
        (numba, "__version__", "0.1"),
        (llvmlite, "__version__", "0.1"),
        (sys, "version", "3.0"),
        (numba.core.codegen.JITCPUCodegen, "magic_tuple", lambda _: ("triple", "other CPU", "")),
    ],
)
def test_another_environment_has_its_own_entries(monkeypatch, owner, name, value):
    assert not is_cache_hit()
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        assert [is_cache_hit(), is_cache_hit()] == [False, True]
    assert is_cache_hit()


def test_only_the_least_recently_used_builds_are_evicted(cache_directory, monkeypatch):
    assert not is_cache_hit()
    (entry,) = list_entries(cache_directory)
    root = entry.parent.parent
    os.utime(entry.parent, (0, 0))
    for age_rank in range(1, 20):
        (root / str(age_rank)).mkdir()
        os.utime(root / str(age_rank), (age_rank, age_rank))
    assert is_cache_hit()
    monkeypatch.setattr(numba, "__version__", "0.1")
    assert not is_cache_hit()
    names = {build.name for build in root.iterdir()}
    assert len(names) == jit_cache.MAX_BUILD_COUNT and {entry.parent.name, "19"} <= names


PROBE = """
from evsnn_core.jit import kernel
from evsnn_core.probe_inputs import OFFSET, scale

@kernel
def compute(value):
    return scale(value) + OFFSET
"""
PROBE_INPUTS = """
from evsnn_core.jit import inlined

OFFSET = {offset}

@inlined
def scale(value):
    return {factor} * value
"""


def install_probe(directory, offset=1, factor=2):
    """Copy the package, and add a kernel that depends on another file."""
    package = directory / "evsnn_core"
    ignored = shutil.ignore_patterns("__pycache__", "weights")
    shutil.copytree(ROOT / "evsnn_core", package, ignore=ignored, dirs_exist_ok=True)
    (package / "probe.py").write_text(PROBE)
    (package / "probe_inputs.py").write_text(PROBE_INPUTS.format(offset=offset, factor=factor))
    os.utime(package / "probe.py", (0, 0))
    return directory


def start_probe(directory, cache_directory="", before_call=""):
    script = f"from evsnn_core.probe import compute\n{before_call}\n"
    script += "print(compute(10), 'hit' if compute.stats.cache_hits else 'miss', end='')"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    command = sys.executable, "-B", "-c", script
    return subprocess.Popen(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
    )


def run_probe(*arguments, **options):
    return start_probe(*arguments, **options).communicate()[0]


def test_a_change_in_another_file_takes_effect(tmp_path):
    assert run_probe(install_probe(tmp_path)) == "21 miss"
    assert run_probe(install_probe(tmp_path, offset=5)) == "25 miss"
    assert run_probe(install_probe(tmp_path, factor=3)) == "31 miss"
    assert run_probe(install_probe(tmp_path)) == "21 hit"
    assert len(list_entries(tmp_path / "evsnn_core/__pycache__")) == 3


def test_a_process_whose_source_has_changed_saves_nothing(tmp_path):
    upgrade = "open('evsnn_core/probe_inputs.py', 'w').close()"
    assert run_probe(install_probe(tmp_path), before_call=upgrade) == "21 miss"
    assert list_entries(tmp_path / "evsnn_core/__pycache__") == []


def test_concurrent_processes_and_copies_of_the_source_share_a_cache(tmp_path):
    first, second = (install_probe(tmp_path / name) for name in ("first", "second"))
    processes = [start_probe(first, tmp_path / "cache") for _ in range(3)]
    assert [process.communicate()[0].split()[0] for process in processes] == ["21"] * 3
    assert run_probe(first, tmp_path / "cache").startswith("21")  # This repairs a torn write.
    assert run_probe(second, tmp_path / "cache") == "21 hit"
