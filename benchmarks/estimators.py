"""Time MiniBatchKMeans against scikit-learn's, with their defaults and the same seeds."""

import argparse
from functools import partial
from importlib import import_module

from benchmarks import machine, report, workloads
from benchmarks.__main__ import positive
from benchmarks.calls import compare
from benchmarks.measure import Answer, Call, Trial, measure
from benchmarks.workloads import Workload

MODULES = {"scikit-learn": "sklearn.cluster", "kmeans_c": "kmeans_c.sklearn"}
WORKLOADS = ["iris", "pixels", "cities", "flights", "noise", "fashion10", "glosses"]
STREAMED = ["pixels", "noise", "fashion10", "glosses"]
STREAM_ROWS, BATCH_ROWS = 30_000, 1024


def fit(module: str, workload: Workload, seed: int, threads: int) -> Call:
    kind = import_module(module).MiniBatchKMeans

    def call() -> Answer:
        model = kind(workload.k, random_state=seed).fit(workload.x)
        return Answer(model.cluster_centers_, model.labels_)

    return call


def partial_fit(module: str, workload: Workload, seed: int, threads: int) -> Call:
    """Feed in evenly spaced rows, a batch at a time, and then label every row."""
    kind, x = import_module(module).MiniBatchKMeans, workload.x
    rows = x[:: max(1, x.shape[0] // STREAM_ROWS)]
    count = -(-rows.shape[0] // BATCH_ROWS)
    batches = [rows[start::count].copy() for start in range(count)]

    def call() -> Answer:
        model = kind(workload.k, random_state=seed)
        for batch in batches:
            model.partial_fit(batch)
        return Answer(model.cluster_centers_, model.predict(x))

    return call


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.estimators", description=__doc__)
    parser.add_argument("workloads", nargs="*", type=workloads.check_name)
    parser.add_argument("--threads", type=positive, default=machine.usable_cores())
    parser.add_argument("--seeds", type=positive, default=1, help="average over this many (1)")
    args = parser.parse_args()
    # The trials' processes find these functions by the module's name, which is not __main__.
    jobs = import_module("benchmarks.estimators")
    env, lines = machine.environment(args.threads, None), []
    for job, names in (jobs.fit, WORKLOADS), (jobs.partial_fit, STREAMED):
        for name in args.workloads or names:
            line = {"Call": job.__name__, "Workload": name}
            try:
                line["K"] = f"{workloads.load(name).k:,}"
            except workloads.MissingDataError as error:
                print(f"{name} is skipped: {error}\n")
                continue
            settings = name, args.threads, 0.4, 300, args.seeds
            results = {
                title: measure(Trial(partial(job, module), *settings), env)
                for title, module in MODULES.items()
            }
            more = report.excess(results["kmeans_c"], results["scikit-learn"])
            line |= compare(results)
            line["Our sum of squares"] = "" if more is None else f"{more:+.3%}"
            lines.append(line)
    print(f"{report.table(lines)}\n\nThreads: {args.threads}.")


if __name__ == "__main__":
    main()
