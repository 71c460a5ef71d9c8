"""Where a fit with k-means++ and 20 epochs spends its time, and how much of that is serial.

A cell is a phase's share of the time on two threads, and in brackets the share that ran on one.
The last column is what Amdahl's law makes of the serial share; memory bandwidth is left out.
"""

import time
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.report import milliseconds, table
from kmeans_c import _checks, _fit
from kmeans_c._engine.rows import Centers
from kmeans_c._engine.seeding import Seeded
from kmeans_c._engine.threads import Team
from kmeans_c._metrics import Euclidean

NAMES = ("pixels", "cities", "flights", "noise", "sift", "fashion", "gpt2", "glosses")
THREADS, MANY, RUNS = 2, 32, 3


def phases(workload: workloads.Workload, team: Team) -> Iterator[str]:
    """Do the fit, and name each phase as it ends."""
    settings = _fit.Settings(workload.k, 20, "k-means++")
    problem = _fit.Problem(_checks.table(workload.x), None, Euclidean(), team)
    yield "Checks"
    with Seeded(0) as rng:
        (start,) = problem.starts(settings, rng)
    yield "Seeding"
    centers, data = Centers(start), problem.new_pass(workload.k, 21)
    yield "Set-up"
    _fit.improve(data, centers, settings)
    yield "Epochs"
    data.inertia(centers)
    yield "Inertia"


def timed_phases(workload: workloads.Workload) -> dict[str, tuple[float, float]]:
    """Each phase's seconds in all, and those outside the team's parallel runs."""
    times = {}
    with Team(THREADS) as team:
        start, shared = time.perf_counter(), 0.0
        for name in phases(workload, team):
            now = time.perf_counter()
            times[name] = (now - start, now - start - (team.shared_seconds - shared))
            start, shared = now, team.shared_seconds
    return times


def line(name: str) -> dict[str, str]:
    workload = workloads.load(name)
    runs = (timed_phases(workload) for _ in range(RUNS))
    times = min(runs, key=lambda run: sum(whole for whole, _ in run.values()))
    total, serial = map(sum, zip(*times.values(), strict=True))
    work = THREADS * (total - serial)
    return {
        "Workload": name,
        "ms": milliseconds(total),
        **{phase: f"{a / total:.0%} ({b / total:.1%})" for phase, (a, b) in times.items()},
        f"Limit on {MANY} cores": f"{(serial + work) / (serial + work / MANY):.0f}x",
    }


if __name__ == "__main__":
    print(table([line(name) for name in NAMES]))
