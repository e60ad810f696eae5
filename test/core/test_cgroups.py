"""Control group limits, read from replicas of /proc and /sys/fs/cgroup."""

import math
import os

import pytest

from evsnn_core import Reconstructor, cgroups
from evsnn_core.engines import automatic_threads
from evsnn_core.errors import SettingsError
from evsnn_core.pipeline.overload import automatic_binning
from support import needs_training_extra

pytestmark = pytest.mark.linux

V2 = "/ {} rw - cgroup2 cgroup2 rw"
V1 = "/ {} rw shared:9 - cgroup cgroup rw,cpu,cpuacct"
V1_CONTAINER = "/docker/id {} ro - cgroup cgroup rw,cpu,cpuacct"


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    """A host with 64 cores. The returned function gives it a cgroup hierarchy."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cgroups, "_PROCESS_DIRECTORY", tmp_path)

    def create(mount, membership, files):
        mounts = "1 0 8:1 / / rw - ext4 /dev/sda rw", "2 1 0:2 " + mount.format(tmp_path / "sys")
        (tmp_path / "mountinfo").write_text("\n".join(mounts))
        (tmp_path / "cgroup").write_text(membership)
        for name, text in files.items():
            (path := tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    return create


def create_v1_files(group, quota_us):
    return {f"{group}cpu.cfs_quota_us": quota_us, f"{group}cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("mount", "membership", "files", "expected_quota", "expected_threads"),
    [
        (V2, "0::/", {"cpu.max": "100000 100000"}, 1, 1),
        (V2, "0::/", {"cpu.max": "max 100000"}, math.inf, 4),
        (V2, "0::/", {"cpu.max": "25000 50000"}, 0.5, 1),
        (V2, "0::/", {"cpu.max": ""}, math.inf, 4),
        (V2, "0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2.5, 2),
        (V2, "0::/a/b", {"a/cpu.max": "800000 100000", "a/b/cpu.max": "300000 100000"}, 3, 3),
        (V2, "0::/a", {"other/cpu.max": "100000 100000"}, math.inf, 4),
        (V1, "3:cpuset:/x\n2:cpu,cpuacct:/a/b\n0::/", create_v1_files("a/", 200_000), 2, 2),
        (V1, "2:cpu,cpuacct:/a", create_v1_files("a/", -1), math.inf, 4),
        (V1_CONTAINER, "2:cpu,cpuacct:/docker/id", create_v1_files("", 100_000), 1, 1),
    ],
)
def test_the_thread_count_respects_the_quota(
    create_cgroups, mount, membership, files, expected_quota, expected_threads
):
    create_cgroups(mount, membership, files)
    assert (cgroups.read_cpu_quota(), automatic_threads()) == (expected_quota, expected_threads)


@pytest.mark.usefixtures("create_cgroups")
def test_a_system_without_proc_has_no_limits():
    assert cgroups.read_cpu_quota() == cgroups.read_memory_limit() == math.inf


@pytest.mark.parametrize("threads", [0, 4])
@pytest.mark.parametrize(("quota_us", "expected"), [("max", 1), (100_000, 2), (50_000, 3)])
def test_automatic_binning_respects_the_quota(create_cgroups, threads, quota_us, expected):
    create_cgroups(V2, "0::/", {"cpu.max": f"{quota_us} 100000"})
    assert automatic_binning(1280, 720, threads) == expected


def test_the_dense_engine_respects_the_quota(create_cgroups, model, request):
    needs_training_extra()
    import torch

    from evsnn_core.engines import create_engine

    create_cgroups(V2, "0::/", {"cpu.max": "200000 100000"})
    original_count = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(original_count))
    torch.set_num_threads(8)
    create_engine(model, 32, 32, "dense")
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize(
    ("mount", "membership", "name"),
    [
        (V2, "0::/a/b", "memory.max"),
        ("/ {} rw - cgroup cgroup rw,memory", "4:memory:/a/b", "memory.limit_in_bytes"),
    ],
)
def test_an_ancestors_memory_limit_counts(create_cgroups, model, mount, membership, name):
    create_cgroups(mount, membership, {f"a/{name}": 2**30, f"a/b/{name}": 2**40})
    with pytest.raises(SettingsError, match="memory"):
        Reconstructor(4000, 3000, model)
