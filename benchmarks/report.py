"""Results as Markdown for people, and as JSON for the chart."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from benchmarks.contestants import OURS
from benchmarks.jobs import BOTH_OURS, JOBS, Row, mean_ratio
from benchmarks.measure import Result

LEGEND = (
    "Times are in milliseconds: the best of several runs, averaged over seeds. `>` marks a run "
    "stopped at that time. A ratio is the fastest peer's time over ours. Sums of squares are "
    "recomputed on all rows, and a percentage is the excess over the fastest peer's, shown beside "
    "another peer's time from 0.1%. Memory is the peak that our call adds to its process."
)
# Peers that follow the same path still differ by less than this, through float32 rounding.
NOTABLE_EXCESS = 1e-3


@dataclass
class Report:
    machine: dict[str, str]
    jobs: dict[str, list[Row]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        def to_row(workload: str, shape: str, results: dict[str, dict], dense: bool) -> Row:
            found = {name: Result(**kept) for name, kept in results.items()}
            return Row(workload, shape, found, dense)

        saved = json.loads(path.read_text())
        jobs = {job: [to_row(**row) for row in rows] for job, rows in saved["jobs"].items()}
        return cls(saved["machine"], jobs)


def milliseconds(seconds: float) -> str:
    value = 1000 * seconds
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def time_text(result: Result) -> str:
    if result.seconds is not None:
        return milliseconds(result.seconds)
    if result.stopped_after is not None:
        return f"> {milliseconds(result.stopped_after)}"
    return "" if result.error is None else "not run"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"**{ratio:.2f}x**"


def memory_text(result: Result) -> str:
    return "" if result.peak_bytes is None else f"{result.peak_bytes / 1e6:,.1f} MB"


def excess(result: Result, baseline: Result) -> float | None:
    if result.sum_of_squares is None or not baseline.sum_of_squares:
        return None
    return result.sum_of_squares / baseline.sum_of_squares - 1


def bullets(items: dict[str, str]) -> str:
    return "\n".join(f"- {key}: {value}" for key, value in items.items())


def table(lines: list[dict[str, str]]) -> str:
    """Lay out dictionaries as a table whose columns are the first one's keys."""
    grid = [list(lines[0]), *([line.get(key, "") for key in lines[0]] for line in lines)]
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ["-" * width for width in widths])
    padded = (map(str.ljust, cells, widths, strict=True) for cells in grid)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def errors(results: Iterable[tuple[str, Result]]) -> list[str]:
    """Say once for each contestant and cause why it was not run."""
    causes = (f"- {name} was not run: {result.error}" for name, result in results if result.error)
    return list(dict.fromkeys(causes))


def row_cells(row: Row, others: list[str], ours: list[str]) -> dict[str, str]:
    peer = row.peer_result
    cells = {"Workload": row.workload, "Shape": row.shape}
    for name in others:
        result = row.results.get(name, Result())
        cells[name] = time_text(result)
        if (more := excess(result, peer)) is not None and not abs(more) < NOTABLE_EXCESS:
            cells[name] += f" ({more:+.1%})"
    cells["Fastest peer"] = f"{time_text(peer)} {row.fastest_peer or ''}"
    cells["Its sum of squares"] = "" if peer.seconds is None else f"{peer.sum_of_squares:.6g}"
    for name in ours:
        result, prefix = row.results[name], column_prefix(name)
        more = excess(result, peer)
        cells[name] = time_text(result)
        cells[f"{prefix} ratio"] = ratio_text(row.ratio(name))
        cells[f"{prefix} sum"] = "" if more is None else f"{more:+.3%}"
        cells[f"{prefix} memory"] = memory_text(result)
    return cells


def column_prefix(name: str) -> str:
    return "Our" if name == OURS.name else "Estimator's"


def job_section(job: str, rows: list[Row]) -> str:
    results = [pair for row in rows for pair in row.results.items()]
    ran = {name for name, result in results if result.error is None}
    ours = [entrant.name for entrant in BOTH_OURS if entrant.name in ran]
    others = [entrant.name for entrant in JOBS[job].contestants if entrant.name in ran - {*ours}]
    lines = [row_cells(row, others, ours) for row in rows]
    if ours:
        means = {
            f"{column_prefix(name)} ratio": ratio_text(mean_ratio(rows, name)) for name in ours
        }
        lines.append({"Workload": "Geometric mean, dense", **means})
    parts = [f"## {job}", JOBS[job].summary, table(lines), "\n".join(errors(results))]
    return "\n\n".join(filter(None, parts))
