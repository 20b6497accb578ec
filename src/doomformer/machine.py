"""What this machine, or the container on it, has to spare."""

import math
import os
import resource
from pathlib import Path

import psutil

from doomformer.errors import InputError, RangeError

_CGROUP = Path("/sys/fs/cgroup")
_SPARE_FILES = 64


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (quota := _cgroup("cpu.max")) and quota[0] != "max":
        return min(count, math.ceil(int(quota[0]) / int(quota[1])))
    return count


def free_memory() -> float:
    """In bytes. DOOMFORMER_MEMORY_GB overrides it."""
    if setting := os.environ.get("DOOMFORMER_MEMORY_GB"):
        try:
            return float(setting) * 1e9
        except ValueError:
            raise InputError(f"DOOMFORMER_MEMORY_GB is {setting!r}; give a number, such as 12") from None
    free = psutil.virtual_memory().available
    if (limit := _cgroup("memory.max")) and limit[0] != "max":
        usage = _cgroup("memory.stat")
        return min(free, int(limit[0]) - int(usage[usage.index("anon") + 1]))
    return free


def own_memory() -> float:
    """What this process may still take, in bytes, also under `ulimit -v`."""
    cap, _ = resource.getrlimit(resource.RLIMIT_AS)
    room = math.inf if cap == resource.RLIM_INFINITY else cap - psutil.Process().memory_info().vms
    return min(room, psutil.virtual_memory().available)


def allow_open_files(count: int) -> None:
    """So many more than a process has now. The usual soft limit is 1,024 in all, and 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = psutil.Process().num_fds() + count + _SPARE_FILES
    if 0 <= hard < wanted:
        raise RangeError(f"the games need {wanted} open files and `ulimit -Hn` allows {hard}; raise it")
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _cgroup(name: str) -> list[str]:
    path = _CGROUP / name
    return path.read_text().split() if path.exists() else []
