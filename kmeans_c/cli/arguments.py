"""The command's options. No extra is needed to parse them or to show help."""

import argparse
import codecs
import io
from collections.abc import Callable, Sequence

from kmeans_c import __version__

BLANKS = " "  # as a separator: any run of spaces and tabs
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "blanks": BLANKS}


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="kmeans-c",
        description="Cluster the rows of a table with k-means.",
        epilog="example: kmeans-c fit customers.csv -k 3 --scale --output clustered.csv",
    )
    parser.add_argument("--version", action="version", version=f"kmeans-c {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, job: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=job, description=job.capitalize() + ".")

    fit = command("fit", "find clusters and describe them")
    _add_fitting(fit)
    _add_choosing(fit)
    _add_reading(fit)

    predict = command("predict", "add a saved model's clusters to the rows of a table")
    predict.add_argument("model", metavar="MODEL", help="a file written by fit --model")
    _add_output(predict, "the rows with a cluster column", default="-")
    _add_reading(predict)

    distances = command("distances", "write the distance between every two rows, as CSV")
    _add_output(distances, "the matrix", default="-")
    _add_choosing(distances)
    _add_reading(distances)

    options = parser.parse_args(argv)
    if options.command is None:
        parser.error("choose a command: fit, predict or distances")
    if options.command == "fit":
        if options.k is None and options.init is None:
            fit.error("say how many clusters, as in -k 3 or -k auto")
        if options.seed >= 2**32:
            fit.error(f"--seed must be below {2**32}")
        if options.k == "auto" and options.init is not None:
            fit.error("--init fixes the number of clusters; leave out -k auto")
        if options.json and options.output == "-":
            fit.error("--json and --output - both need standard output; give --output a file")
        if "-" in (options.model, options.plot):
            fit.error("--model and --plot need a file name, not -")
        if options.file == options.init == "-":
            fit.error("FILE and --init cannot both be standard input")
    return options


def _add_fitting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-k", type=_clusters, help="the number of clusters, or auto to try 2 to 10")
    add("--init", metavar="CENTRES", help="run plain Lloyd from the centres in this file")
    add("--seed", type=_at_least(0), default=0, help="seed of the random start (default: 0)")
    add("--metric", choices=["euclidean", "cosine"], default="euclidean", help="the distance")
    _add_output(parser, "the rows with a cluster column", default=None)
    add("--model", metavar="PATH", help="save the model, for predict or kmeans_c.load")
    add("--plot", metavar="PATH", help="draw the clusters, as .png, .svg or .pdf")
    add("--json", action="store_true", help="print the summary as JSON")


def _add_output(parser: argparse.ArgumentParser, what: str, default: str | None) -> None:
    text = f"write {what} here; - is standard output" + (" (the default)" if default else "")
    parser.add_argument("-o", "--output", metavar="PATH", default=default, help=text)


def _add_choosing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("columns (by default, all that hold measurements)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--columns", metavar="LIST", help="use these: names or positions, as in age,income or 1-7")
    add("--exclude", metavar="LIST", help="leave these out")
    group.add_argument("--scale", action="store_true", help="give each mean 0 and variance 1")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="CSV, TSV, blank-separated text, Parquet or .npy; - is standard input",
    )
    add = parser.add_argument_group("reading FILE").add_argument
    add("--drop-missing", action="store_true", help="skip rows with a missing value")
    add("--decimal-comma", action="store_true", help="read 1,234 as a little over one")
    add("--separator", type=_separator, metavar="CHAR", help="a character, tab or blanks")
    add("--header", type=_at_least(0), metavar="LINE", help="the line of column names; 0 for none")
    add("--encoding", type=_encoding, default="utf-8-sig", help="of a text file (default: UTF-8)")


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return whole_number


def _clusters(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else _at_least(1)(text)


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text, text)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character, tab or blanks")
    return separator


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known text encoding") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
