"""The jobs, who takes part in each, and one round of a job on one workload."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

from scipy import sparse

from benchmarks import contestants as c
from benchmarks import machine
from benchmarks.measure import LONG_CALL_SECONDS, Result, Trial, measure
from benchmarks.workloads import Workload

# A peer this many times slower than the best so far will not catch up by being repeated.
HOPELESS_FACTOR = 1.5
RETRY_FACTOR = 2  # A peer that is further behind the best one sits out the later rounds.


@dataclass(frozen=True)
class Job:
    """`name` is also the contestants' method. Likely winners come first, to set the time limit."""

    name: str
    summary: str
    contestants: tuple[c.Contestant, ...]

    def running_order(self, workload: Workload) -> list[c.Contestant]:
        entrants = [entrant for entrant in self.contestants if entrant.accepts(workload)]
        if self.name == "default" and (sparse.issparse(workload.x) or workload.x.shape[1] < 128):
            entrants.sort(key=lambda entrant: entrant != c.SKLEARN)
        return entrants


BOTH_OURS = (c.OURS, c.OUR_ESTIMATOR)
LLOYD_PEERS = (c.FAISS, c.SKLEARN, c.INTELEX, c.SUPER, c.SUPER_SQ8, c.ELKAN, c.MLPACK)
JOBS = {
    job.name: job
    for job in (
        Job(
            "lloyd",
            f"{c.LLOYD_EPOCHS} epochs on every row from the same starting rows, and the final "
            "labels. `elkan` is scikit-learn's other method. SuperKMeans is approximate and picks "
            "its own starts.",
            (*LLOYD_PEERS, c.LESSON, *BOTH_OURS),
        ),
        Job(
            "default",
            "k-means++ and convergence with `tol=1e-4`: the peers' defaults.",
            (c.INTELEX, c.SKLEARN, *BOTH_OURS),
        ),
        Job(
            "sampled",
            "FAISS's default (256 rows a centre, random starts, 25 epochs) against our "
            "`sampled_settings`. Both then label every row.",
            (c.FAISS, c.OURS),
        ),
        Job(
            "predict",
            "Label every row against the same fitted centres.",
            (c.FAISS, c.INTELEX, c.SKLEARN, c.SUPER, *BOTH_OURS),
        ),
    )
}
CONTESTANTS = {entrant.name: entrant for job in JOBS.values() for entrant in job.contestants}


@dataclass(frozen=True)
class Settings:
    """The choices that hold for every contestant in a run."""

    threads: int
    simd: str | None
    budget: float
    timeout: float
    patience: float = math.inf
    seeds: int = 1
    rounds: int = 1


@dataclass(frozen=True)
class Row:
    """Every contestant's result for one job on one workload."""

    workload: str
    shape: str
    results: dict[str, Result]
    dense: bool

    @property
    def fastest_peer(self) -> str | None:
        times = {
            name: result.seconds
            for name, result in self.results.items()
            if CONTESTANTS[name].is_peer and result.seconds is not None
        }
        return min(times, key=times.__getitem__, default=None)

    @property
    def peer_result(self) -> Result:
        return self.results[self.fastest_peer] if self.fastest_peer else Result()

    def ratio(self, name: str) -> float | None:
        """Say how many times faster than the fastest peer the contestant `name` was."""
        theirs, ours = self.peer_result.seconds, self.results.get(name, Result()).seconds
        return theirs / ours if theirs and ours else None


def mean_ratio(rows: list[Row], name: str) -> float | None:
    """Over the dense workloads; several peers take no sparse rows."""
    ratios = [ratio for row in rows if row.dense and (ratio := row.ratio(name))]
    return geometric_mean(ratios) if ratios else None


def run(job: Job, workload: Workload, names: list[str], settings: Settings) -> Row:
    """Time the contestants of `job` that are in `names`, in turn; each one's best round counts."""
    if job.name == "predict":
        workload.fitted_centers()  # Cached now, so that no contestant's process has to fit them.
    rows, columns = workload.x.shape
    shape = f"{rows:,} x {columns:,}, K={workload.k:,}"
    row = Row(workload.name, shape, {}, dense=not sparse.issparse(workload.x))
    for entrant in job.running_order(workload) * settings.rounds:
        to_beat = (row.peer_result.seconds if entrant.is_peer else None) or math.inf
        before = row.results.get(entrant.name)
        best = (before and before.seconds) or math.inf
        if entrant.name not in names or (before and not best < RETRY_FACTOR * to_beat):
            continue
        # A long call is never repeated, so one that is also behind the best peer cannot win.
        limit = max(LONG_CALL_SECONDS, settings.patience * to_beat)
        trial = Trial(
            getattr(entrant, job.name),
            workload.name,
            settings.threads,
            settings.budget,
            timeout=min(settings.timeout, limit),
            seeds=settings.seeds,
            hopeless=max(settings.budget, HOPELESS_FACTOR * to_beat),
        )
        env = machine.environment(settings.threads, settings.simd, entrant.old_openblas)
        result = measure(trial, env)
        if not before or (result.seconds or math.inf) < best:
            row.results[entrant.name] = result
    return row
