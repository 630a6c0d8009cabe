"""The cores and memory that this process may use: its affinity's, its cgroups' and Slurm's."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

# By cgroup version: the limit, the usage, and the part of it that the kernel would give back.
_MEMORY_NAMES = (
    ("memory.max", "memory.current", "inactive_file", "active_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", "total_active_file"),
)


def usable_cores() -> int:
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(own, *cgroup_cores(), slurm_limits(os.environ)[0] or own)


def free_memory() -> int:
    free = [psutil.virtual_memory().available, *cgroup_memory()]
    if granted := slurm_limits(os.environ)[1]:
        free.append(granted - psutil.Process().memory_info().rss)
    return max(0, min(free))


def slurm_limits(variables: Mapping[str, str]) -> tuple[int, int]:
    """Cores and bytes, or 0 for no limit. Not every Slurm enforces them by cgroups."""

    def number(name: str) -> int:
        text = variables.get(f"SLURM_{name}", "")
        return int(text) if text.isdecimal() else 0

    # On a login node, `salloc` sets the others but not this one.
    if not (on_node := number("CPUS_ON_NODE")):
        return 0, 0
    # A batch script has all of the job's cores on its node, and a task of `srun` only its own.
    cores = (number("CPUS_PER_TASK") if "SLURM_STEP_ID" in variables else 0) or on_node
    mebibytes = number("MEM_PER_NODE") * cores // on_node or number("MEM_PER_CPU") * cores
    return cores, mebibytes * 2**20


def cgroup_cores(process: Path = Path("/proc/self")) -> Iterator[int]:
    for group in _groups(process, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # No limit is "max" in version 2, and -1 in version 1.
            with suppress(OSError, ValueError):
                quota, period = (int(n) for name in names for n in _words(group / name))
                if quota > 0:
                    yield max(1, quota // period)


def cgroup_memory(process: Path = Path("/proc/self")) -> Iterator[int]:
    """What is left under each limit."""
    for group in _groups(process, "memory"):
        for limit, usage, *cached in _MEMORY_NAMES:
            with suppress(OSError, ValueError):
                left = int(*_words(group / limit)) - int(*_words(group / usage))
                words = _words(group / "memory.stat")
                counts = dict(zip(words[::2], words[1::2], strict=True))
                yield left + sum(int(counts.get(name, 0)) for name in cached)


def _groups(process: Path, controller: str) -> Iterator[Path]:
    """The folders of the process's cgroups and of their ancestors, any of which may set a limit."""
    try:
        memberships = [line.split(":", 2) for line in _lines(process / "cgroup")]
        mounts = [line.split() for line in _lines(process / "mountinfo")]
    except OSError:
        return
    for _, controllers, path in memberships:
        for _, _, _, root, mounted_at, *_, kind, _, options in mounts:
            version_1 = controller in controllers.split(",") and controller in options.split(",")
            if (kind == "cgroup" and version_1) or (kind == "cgroup2" and not controllers):
                # A container mounts only its own part of the tree.
                own = PurePosixPath(path)
                parts = own.relative_to(root).parts if own.is_relative_to(root) else ()
                yield from (Path(mounted_at, *parts[:depth]) for depth in range(len(parts) + 1))


def _lines(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).splitlines()


def _words(file: Path) -> list[str]:
    return file.read_text().split()
