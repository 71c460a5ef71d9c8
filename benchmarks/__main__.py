"""The command line: tables go to standard output, and progress to standard error."""

import argparse
import sys
from pathlib import Path

from benchmarks import jobs, machine, report, sweep, workloads


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Time kmeans_c and peers.")
    commands = parser.add_subparsers(dest="command", required=True)

    timing = argparse.ArgumentParser(add_help=False)
    add = timing.add_argument
    add("--threads", type=positive, default=machine.usable_cores(), help="default: all cores")
    add("--simd", choices=["avx2"], help="hold everyone to this, as far as their switches allow")
    add("--budget", type=float, default=0.4, help="seconds to repeat a short call for (0.4)")
    add("--timeout", type=float, default=300, help="seconds after which a call is stopped (300)")
    add("--rounds", type=positive, default=1, help="turns for each contestant; the best counts (1)")

    contest = argparse.ArgumentParser(add_help=False, parents=[timing])
    add = contest.add_argument
    add("workloads", nargs="*", help=f"{', '.join(workloads.NAMED)} (the default), or sweep cells")
    add("--sweep", type=int, metavar="SEED", help="run generated shapes drawn from this seed")
    add("--cells", type=positive, default=24, help="how many shapes the sweep draws (24)")
    add("--seeds", type=positive, default=1, help="average over this many random starts (1)")
    add(
        "--only",
        type=lambda text: text.split(","),
        default=list(jobs.CONTESTANTS),
        help=f"some of {', '.join(jobs.CONTESTANTS)}, joined by commas",
    )
    add(
        "--patience",
        type=float,
        default=1.25,
        help="stop a peer at this many times the best peer's time (1.25); inf lets all finish",
    )
    add("--json", type=Path, metavar="FILE", help="also save the results here")
    for job in jobs.JOBS.values():
        commands.add_parser(job.name, parents=[contest], help=job.summary)
    commands.add_parser("all", parents=[contest], help="The four jobs above.")

    calls = commands.add_parser("calls", parents=[timing], help="Other calls, and scaling.")
    calls.add_argument("sections", nargs="*", help="distances, small, import, threads or rows")

    chart = commands.add_parser("chart", help="Draw the ratios in a saved result.")
    chart.add_argument("json", type=Path)
    chart.add_argument("png", type=Path)
    return parser


def check_choices(given: list[str], known: list[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        sys.exit(f"{unknown[0]!r} is unknown; choose from {', '.join(known)}")


def chosen_workloads(args: argparse.Namespace) -> list[str]:
    try:
        names = [workloads.check_name(name) for name in args.workloads]
    except ValueError as error:
        sys.exit(str(error))
    if args.sweep is not None:
        names += sweep.draw(args.sweep, args.cells)
    return names or list(workloads.NAMED)


def run_jobs(args: argparse.Namespace) -> None:
    names = chosen_workloads(args)
    check_choices(args.only, list(jobs.CONTESTANTS))
    settings = jobs.Settings(
        args.threads, args.simd, args.budget, args.timeout, args.patience, args.seeds, args.rounds
    )
    results = report.Report(machine.describe(args.threads, args.simd))
    print(f"{report.bullets(results.machine)}\n\n{report.LEGEND}\n", flush=True)
    notes = {name: workloads.NAMED[name].source.credit for name in names if name in workloads.NAMED}
    for job in jobs.JOBS if args.command == "all" else [args.command]:
        for name in names:
            try:
                workload = workloads.load(name)
            except workloads.MissingDataError as error:
                notes[name] = f"skipped: {error}"
                continue
            row = jobs.run(jobs.JOBS[job], workload, args.only, settings)
            results.jobs.setdefault(job, []).append(row)
            times = (f"{who} {report.time_text(result)}" for who, result in row.results.items())
            print(f"{job} {name}: {', '.join(times)}", file=sys.stderr)
            if args.json:
                results.save(args.json)  # After every row, so that an interrupted run is kept.
        if job in results.jobs:
            print(f"{report.job_section(job, results.jobs[job])}\n", flush=True)
    if notes:
        print(f"## Data\n\n{report.bullets(notes)}")


def run_calls(args: argparse.Namespace) -> None:
    from benchmarks import calls

    check_choices(args.sections, list(calls.SECTIONS))
    settings = jobs.Settings(args.threads, args.simd, args.budget, args.timeout, rounds=args.rounds)
    print(report.bullets(machine.describe(args.threads, args.simd)), flush=True)
    for name in args.sections or calls.SECTIONS:
        print(f"\n{calls.section(name, settings)}", flush=True)


def main() -> None:
    args = build_parser().parse_args()
    if args.command == "chart":
        from benchmarks import chart

        chart.draw(report.Report.load(args.json), args.png)
    elif args.command == "calls":
        run_calls(args)
    else:
        run_jobs(args)


if __name__ == "__main__":
    main()
