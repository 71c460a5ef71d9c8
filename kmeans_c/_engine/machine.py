"""The CPUs and the memory that this process may really use, container limits included."""

import math
import os
import re
import sys
from collections.abc import Iterator
from functools import cache

ASK_ABOVE = 64 << 20  # smaller needs are not worth the time that asking takes
_CGROUP_FILES = {  # by the controller's name in /proc/self/cgroup, which version 2 leaves out
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def _text(path: str) -> str:
    """A system file; empty where there is none."""
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def _numbers(path: str) -> list[int]:
    """The numbers in a system file; none where it is missing, or says "max"."""
    words = _text(path).split()
    return [] if "max" in words else [int(word) for word in words]


@cache
def _cpu_quota() -> float:
    quota = _numbers("/sys/fs/cgroup/cpu.max") or [
        *_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
        *_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
    ]
    return quota[0] / quota[1] if len(quota) == 2 and quota[0] > 0 else math.inf


def cpus() -> int:
    """The least of CPU affinity, container quota and OMP_NUM_THREADS, which joblib and Dask set."""
    own = os.process_cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return math.ceil(min(own, _cpu_quota(), (asked.isdecimal() and int(asked)) or own))


def _fields(path: str) -> dict[str, int]:
    """The lines of a system file that name a number, in bytes."""
    found = re.findall(r"^(\w+):?\s+(\d+)( kB)?$", _text(path), re.MULTILINE)
    return {name: int(number) * (1024 if unit else 1) for name, number, unit in found}


def _system_free() -> Iterator[int]:
    if (available := _fields("/proc/meminfo").get("MemAvailable")) is not None:
        yield available
    elif sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
        if ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            yield status[2]
    else:  # macOS compresses and evicts on demand, and has no one figure for what is available
        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _cgroups_free() -> Iterator[int]:
    """What is left in this process's control group and in each above it. Cached files give way."""
    for version, path in re.findall(r"^\d+:(|memory):/(.*)$", _text("/proc/self/cgroup"), re.M):
        limit_file, usage_file, prefix = _CGROUP_FILES[version]
        steps = path.split("/") if path else []
        for depth in range(len(steps) + 1):
            folder = os.path.join("/sys/fs/cgroup", version, *steps[:depth], "")
            for limit in _numbers(folder + limit_file):
                stat = _fields(folder + "memory.stat")
                cached = sum(stat.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                yield limit - sum(_numbers(folder + usage_file)) + cached


def _limits_free() -> Iterator[int]:
    """What `ulimit -d` and `ulimit -v` leave."""
    if sys.platform != "win32":
        import resource

        for kind, used in ((resource.RLIMIT_DATA, "VmData"), (resource.RLIMIT_AS, "VmSize")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - _fields("/proc/self/status").get(used, 0)


def free_memory() -> float:
    """Bytes that can still be had. Asking reads several files, so do it only above `ASK_ABOVE`."""
    return max(min([math.inf, *_system_free(), *_cgroups_free(), *_limits_free()]), 0)
