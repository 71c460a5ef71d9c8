"""Draw a saved result as bars: how many times faster than the fastest peer, a panel to a job."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.contestants import OURS
from benchmarks.jobs import Row, mean_ratio
from benchmarks.report import Report

FASTER, SLOWER, INK, MUTED = "#2a78b8", "#d1622b", "#222222", "#6b6b6b"
TITLES = {
    "lloyd": "Lloyd's epochs",
    "default": "k-means++ and convergence",
    "sampled": "Fit on a sample",
    "predict": "Predict",
}


def draw_panel(axes: Axes, job: str, rows: list[Row], workloads: list[str]) -> None:
    longest = 1.0
    for row in rows:
        ratio, place = row.ratio(OURS.name), workloads.index(row.workload)
        if ratio is None:
            continue
        longest = max(longest, ratio)
        axes.barh(place, ratio, height=0.68, color=FASTER if ratio >= 1 else SLOWER)
        # Never left of the line at 1x, which would strike through the text.
        number = axes.annotate(
            f"{ratio:.1f}x", (max(ratio, 1), place), (4, 0), textcoords="offset points", va="center"
        )
        axes.annotate(
            f" {row.fastest_peer}", (1, 0.5), xycoords=number, va="center", color=MUTED, size=8
        )
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set_xlim(0, 1.65 * longest)  # Room for the longest bar's label.
    axes.set_xticks([1], ["1x"])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    mean = mean_ratio(rows, OURS.name)
    axes.set_title(f"{TITLES[job]}\ndense geometric mean {mean:.1f}x", loc="left", size=11)


def draw(report: Report, path: Path) -> None:
    jobs = {job: rows for job, rows in report.jobs.items() if mean_ratio(rows, OURS.name)}
    if not jobs:
        raise SystemExit("nothing to draw: no workload has a time for both kmeans_c and a peer")
    workloads = list(dict.fromkeys(row.workload for rows in jobs.values() for row in rows))
    size = (max(7.5, 1 + 3.2 * len(jobs)), 1.7 + 0.29 * len(workloads))
    figure = Figure(size, layout="constrained")
    panels = figure.subplots(1, len(jobs), sharey=True, squeeze=False)[0]
    for axes, (job, rows) in zip(panels, jobs.items(), strict=True):
        draw_panel(axes, job, rows, workloads)
    panels[0].set_yticks(range(len(workloads)), workloads)
    panels[0].set_ylim(len(workloads) - 0.4, -0.6)
    figure.suptitle("Speed of kmeans_c over the fastest peer", x=0.01, ha="left", weight="bold")
    footer = f"{report.machine['CPU']}, {report.machine['Threads']} threads."
    if len(jobs) > 1:
        footer += " Each panel has its own scale."
    figure.supxlabel(footer, x=0.01, ha="left", color=MUTED, size=9)
    figure.savefig(path, dpi=150)
