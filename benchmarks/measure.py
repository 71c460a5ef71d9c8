"""Time one contestant on one workload, in a process of its own.

`measure` sends a `Trial` to a fresh interpreter, which runs `serve` and prints a `Result`.
No contestant sees another's thread pools, caches or heap.
"""

import json
import math
import pickle
import re
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks import machine, workloads
from benchmarks.workloads import Matrix, Workload

MIN_RUNS = 3
# A call this long gains nothing from warm caches, and noise is a small part of it.
LONG_CALL_SECONDS = 2.0


class Answer(NamedTuple):
    centers: np.ndarray
    labels: np.ndarray


Call = Callable[[], object]
# Takes a workload, a seed and a thread count. Only the call that it returns is timed.
Prepare = Callable[[Workload, int, int], Call]


@dataclass(frozen=True)
class Trial:
    """What to time, and how hard to try. Times are in seconds."""

    prepare: Prepare
    workload: str
    threads: int
    budget: float
    """Short calls are repeated for this long."""
    timeout: float
    """The process is stopped when the first calls take longer than this, on average over seeds."""
    seeds: int = 1
    hopeless: float = math.inf
    """A call that takes longer than this is not repeated beyond the budget."""


@dataclass(frozen=True)
class Result:
    """Means over seeds of the best time and of the sum of squares, or why there are none."""

    seconds: float | None = None
    sum_of_squares: float | None = None
    peak_bytes: int | None = None
    stopped_after: float | None = None
    error: str | None = None


def sum_of_squares(x: Matrix, answer: Answer) -> float:
    """Add up every row's squared distance to the centre it was given, in float64."""
    centers, labels = np.asarray(answer.centers, np.float64), np.ravel(answer.labels).astype(int)
    if len(labels) != x.shape[0] or labels.min() < 0:
        raise ValueError("the answer does not label every row")
    if sparse.issparse(x):
        # Start as if every row were zero, then correct the terms of the stored values.
        facing = centers[np.repeat(labels, np.diff(x.indptr)), x.indices]
        as_zeros = np.square(centers).sum(axis=1)[labels].sum()
        return float(as_zeros + np.sum((x.data - facing) ** 2 - facing**2))
    step = max(1, 2**15 // x.shape[1])
    return math.fsum(
        np.square(x[start : start + step] - centers[labels[start : start + step]]).sum()
        for start in range(0, len(x), step)
    )


def peak_resident_bytes(reset: bool = False) -> int | None:
    """Read this process's peak memory, after lowering it to the present use if `reset`."""
    try:
        if reset:
            Path("/proc/self/clear_refs").write_text("5")
        status = Path("/proc/self/status").read_text()
    except OSError:  # Only Linux can do this.
        return None
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def timed(call: Call) -> tuple[float, object]:
    start = time.perf_counter()
    output = call()
    return time.perf_counter() - start, output


def best_time(call: Call, first: float, trial: Trial) -> float:
    """Repeat `call`, whose first run took `first`, for as long as that is worth it."""
    best, spent, runs = first, first, 1
    while spent < trial.budget / trial.seeds or (
        runs < MIN_RUNS and best < min(LONG_CALL_SECONDS, trial.hopeless)
    ):
        seconds = timed(call)[0]
        best, spent, runs = min(best, seconds), spent + seconds, runs + 1
    return best


def run_here(trial: Trial) -> Result:
    workload = workloads.load(trial.workload)
    allowance = trial.timeout * trial.seeds
    times, sums, peaks = [], [], []
    for seed in range(trial.seeds):
        call = trial.prepare(workload, seed, trial.threads)
        before = peak_resident_bytes(reset=True)
        # With no handler, the alarm ends the process even in the middle of compiled code.
        signal.setitimer(signal.ITIMER_REAL, max(allowance, 1e-6))
        first, output = timed(call)
        signal.setitimer(signal.ITIMER_REAL, 0)
        allowance -= first
        if before is not None and (after := peak_resident_bytes()) is not None:
            peaks.append(after - before)
        times.append(best_time(call, first, trial))
        if isinstance(output, Answer):
            sums.append(sum_of_squares(workload.x, output))
    return Result(fmean(times), fmean(sums) if sums else None, max(peaks, default=None))


def serve() -> None:
    """Run the trial on standard input, and print its result on a line of its own."""
    result = run_here(pickle.load(sys.stdin.buffer))
    print(f"\nresult: {json.dumps(asdict(result))}")


def measure(trial: Trial, env: dict[str, str]) -> Result:
    process = machine.run_python(
        ["-c", f"from {__name__} import serve; serve()"], env, pickle.dumps(trial)
    )
    if found := re.search(rb"^result: (.*)$", process.stdout, re.MULTILINE):
        return Result(**json.loads(found[1]))
    if process.returncode == -signal.SIGALRM:
        return Result(stopped_after=trial.timeout)
    complaint = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return Result(error=complaint if process.returncode == 1 else f"exit code {process.returncode}")
