"""Time `kmeans-c fit` against a pandas and scikit-learn script, from start to written file.

    python -m benchmarks.command [--rows 150 5000000] [--repeats 3]

Both read a CSV of an id, a word and six measurements, make eight clusters, and write the rows
with a cluster column. Each run is a fresh process. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import machine

CLUSTERS = 8
LONG_SECONDS = 10  # a longer run is not repeated
COLUMNS = list("abcdef")
PEER = f"""
import sys
import pandas as pd
from sklearn.cluster import KMeans

table = pd.read_csv(sys.argv[1])
table["cluster"] = KMeans({CLUSTERS}, random_state=0).fit(table[{COLUMNS}]).labels_
table.to_csv(sys.argv[2], index=False)
"""


def write_table(path: Path, n_rows: int) -> None:
    import polars as pl

    rng = np.random.default_rng(0)
    centers = rng.normal(scale=3, size=(CLUSTERS, len(COLUMNS)))
    x = centers[rng.integers(CLUSTERS, size=n_rows)] + rng.normal(size=(n_rows, len(COLUMNS)))
    regions = pl.Series("region", ["north", "south", "east", "west"])[rng.integers(4, size=n_rows)]
    table = pl.DataFrame(x.round(4), schema=COLUMNS, orient="row").insert_column(0, regions)
    table.with_row_index("id", 1).write_csv(path)


def sum_of_squares(path: Path) -> float:
    """Judge a written file, so that neither side's own figure is trusted."""
    import polars as pl

    errors = (pl.col(COLUMNS) - pl.col(COLUMNS).mean().over("cluster")) ** 2
    return float(pl.read_csv(path).select(errors).sum().to_numpy().sum())


def run(arguments: list[str | Path]) -> tuple[float, float]:
    """Return the seconds and the peak resident megabytes of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        env=machine.environment(machine.usable_cores(), None),
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[150, 5_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    versions = [f"{name} {machine.version(name)}" for name in ("polars", "pandas", "scikit-learn")]
    print(f"{machine.cpu_name()}, {machine.usable_cores()} cores; {', '.join(versions)}\n")
    print("| Rows | Program | Median time (s) | Peak memory (MB) | Sum of squares |")
    print("|---:|---|---:|---:|---:|")
    # A child's peak memory starts from its parent's, so our own heavy work is done elsewhere.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as aside:
        source, output = Path(folder, "in.csv"), Path(folder, "out.csv")
        programs: dict[str, list[str | Path]] = {
            "kmeans-c": ["-m", "kmeans_c", "fit", source, "-k", str(CLUSTERS), "-o", output],
            "pandas + scikit-learn": ["-c", PEER, source, output],
        }
        for n_rows in options.rows:
            aside.submit(write_table, source, n_rows).result()
            for name, arguments in programs.items():
                runs = [run(arguments)]
                while len(runs) < options.repeats and runs[0][0] < LONG_SECONDS:
                    runs.append(run(arguments))
                times, peaks = zip(*runs, strict=True)
                squares = aside.submit(sum_of_squares, output).result()
                figures = f"{median(times):.2f} | {max(peaks):,.0f} | {squares:,.0f}"
                print(f"| {n_rows:,} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
