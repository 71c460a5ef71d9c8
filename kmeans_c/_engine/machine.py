"""The CPUs and the memory that this process may really use, container limits included."""

from __future__ import annotations

import math
import os
from functools import cache

ASK_ABOVE = 64 << 20  # smaller needs are not worth the time that asking takes


def _numbers(path: str) -> list[int]:
    """The numbers in a system file; none where it is missing, or says "max"."""
    try:
        with open(path) as file:
            return [int(word) for word in file.read().split()]
    except (OSError, ValueError):
        return []


@cache
def _cpu_quota() -> float:
    quota = _numbers("/sys/fs/cgroup/cpu.max") or [
        *_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
        *_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
    ]
    return quota[0] / quota[1] if len(quota) == 2 and quota[0] > 0 else math.inf


def cpus() -> int:
    """The least of CPU affinity, container quota and OMP_NUM_THREADS, which joblib and Dask set."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return math.ceil(min(own, _cpu_quota(), (asked.isdecimal() and int(asked)) or own))


def free_memory() -> float:
    """Bytes that can still be had."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
