"""The CPU and memory limits of this process's Linux control groups, version 1 or 2.

`docker run --cpus`, Kubernetes and systemd set them, and neither the core count nor the affinity
mask shows them. A limit also applies to all descendants, so each ancestor group is read.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_PROCESS_DIRECTORY = Path("/proc/self")


def read_cpu_quota() -> float:
    """Return the CPU time allowed, in cores, or infinity without a quota."""
    return _find_min_limit("cpu", _parse_cpu_quota)


def read_memory_limit() -> float:
    """Return the memory allowed, in bytes, or infinity without a limit."""
    return _find_min_limit("memory", _parse_memory_limit)


def _parse_cpu_quota(group: Path) -> float:
    if (group / "cpu.max").exists():
        quota_us, period_us = (group / "cpu.max").read_bytes().split()
    else:
        quota_us = (group / "cpu.cfs_quota_us").read_bytes()
        period_us = (group / "cpu.cfs_period_us").read_bytes()
    return int(quota_us) / int(period_us)


def _parse_memory_limit(group: Path) -> float:
    name = "memory.max" if (group / "memory.max").exists() else "memory.limit_in_bytes"
    return int((group / name).read_bytes())


def _find_min_limit(controller: str, parse_limit: Callable[[Path], float]) -> float:
    limits = [math.inf]
    with suppress(OSError):  # Other systems have no /proc.
        for group in _list_groups(controller):
            # "No limit" is an absent file, "max" in version 2, or -1 in version 1.
            with suppress(OSError, ValueError):
                limits.append(parse_limit(group))
    return min(limit for limit in limits if limit > 0)


def _list_groups(controller: str) -> Iterator[Path]:
    """Yield the directories of the process's group and of its visible ancestors."""
    group_paths: dict[str, PurePosixPath] = {}
    for line in _read_lines("cgroup"):
        _, controllers, path = line.split(":", 2)
        group_paths |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    for line in _read_lines("mountinfo"):
        mount_fields, _, filesystem_fields = line.partition(" - ")
        root, mount_point = mount_fields.split(" ")[3:5]
        filesystem, *_, options = filesystem_fields.split(" ")
        if filesystem == "cgroup2":
            group_path = group_paths.get("")
        elif filesystem == "cgroup" and controller in options.split(","):
            group_path = group_paths.get(controller)
        else:
            continue
        # In a container, the mount's root is the container's own group.
        if group_path and group_path.is_relative_to(root):
            relative_path = group_path.relative_to(root)
            yield from (Path(mount_point, path) for path in (relative_path, *relative_path.parents))


def _read_lines(name: str) -> list[str]:
    return [os.fsdecode(line) for line in (_PROCESS_DIRECTORY / name).read_bytes().splitlines()]
