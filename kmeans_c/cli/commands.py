"""The three commands, each from its options to its output."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kmeans_c
from kmeans_c.cli import clustering, writing
from kmeans_c.cli.messages import counted, tell
from kmeans_c.cli.points import Points, choose_points, match_points
from kmeans_c.cli.sources import Reading, Source, TextSource, open_source
from kmeans_c.cli.summary import column_report, scaling_hint, summarise


def fit(options: Namespace) -> None:
    outputs = [options.output, options.model, options.plot]
    writing.check_destinations([options.file, options.init], outputs)
    writing.check_rows_format(options.output)
    if options.plot is not None:
        writing.check_plot_format(options.plot)

    with _table(options) as (source, points):
        scaling = clustering.standardisation(points.x) if options.scale else None
        x = clustering.scaled(points.x, scaling)
        if options.init is None:
            k = None if options.k == "auto" else options.k
            model = clustering.fit_best(x, k, options.metric, options.seed)
        else:
            centers = clustering.scaled(_starting_centers(options, points), scaling)
            model = clustering.fit_from(x, centers, options.metric)
        summary = summarise(model, points, x, scaling)
        model.scaling_, model.progress = scaling, False  # the same file from a terminal or a script
        if source.header or points.left_out:
            model.feature_names_in_ = points.names

        if options.plot is not None:
            writing.write_plot(options.plot, x, model, points.names)
        labels = model.labels_
        if options.model is not None:
            del model.labels_  # one number a row would make the file as long as the table
            model.save(options.model)
        if options.output is not None:
            writing.write_rows(options.output, source, points, labels)
        hint = None if options.scale else scaling_hint(points)

    stream = sys.stderr if options.output == "-" else sys.stdout
    print(summary.as_json() if options.json else summary.as_text(), file=stream)
    if hint:
        print(hint, file=sys.stderr if options.json else stream)


def predict(options: Namespace) -> None:
    writing.check_destinations([options.file, options.model], [options.output])
    writing.check_rows_format(options.output)
    model = kmeans_c.load(options.model)
    with _table(options, model) as (source, points):
        if points.n_dropped:
            tell(f"no cluster for {counted(points.n_dropped, 'row')} with missing values")
        x = points.x[:, 0] if model.centers_.ndim == 1 else points.x
        writing.write_rows(options.output, source, points, model.predict(x))


def distances(options: Namespace) -> None:
    writing.check_destinations([options.file], [options.output])
    writing.check_matrix_format(options.output)
    with _table(options) as (_, points):
        for line in column_report(points.names, points.left_out):
            tell(line)
        if points.n_dropped:
            tell(f"no distances for {counted(points.n_dropped, 'row')} with missing values")
        scaling = clustering.standardisation(points.x) if options.scale else None
        writing.write_distances(options.output, clustering.scaled(points.x, scaling), points)


@contextmanager
def _table(
    options: Namespace, model: kmeans_c.KMeans_class | None = None
) -> Iterator[tuple[Source, Points]]:
    """Open FILE and read the model's columns, or without a model those that the options choose."""
    reading = Reading(options.encoding, options.separator, options.header, options.decimal_comma)
    with ExitStack() as stack:
        with _about(options.file):
            source = stack.enter_context(open_source(options.file, reading))
            if model is None:
                points = choose_points(
                    source, options.columns, options.exclude, options.drop_missing
                )
            else:
                names = model.feature_names_in_
                points = match_points(source, names, model.centers_[0].size, options.drop_missing)
        if isinstance(source, TextSource) and source.header is None:
            tell("found no header, so the first line of the table is data")
        if source.decimal_comma and not options.decimal_comma:
            tell("read commas as decimal marks")
        if source.empty_rows:
            tell(f"skipped {counted(source.empty_rows, 'empty row')}")
        yield source, points


def _starting_centers(options: Namespace, points: Points) -> NDArray[Any]:
    reading = Reading(options.encoding, decimal_comma=options.decimal_comma)
    with _about(options.init), open_source(options.init, reading) as source:
        found = match_points(source, points.names, len(points.names), drop_missing=False)
        if options.k not in (None, len(found.x)):
            raise ValueError(f"it has {counted(len(found.x), 'centre')}, but -k is {options.k}")
        return np.array(found.x, float)


@contextmanager
def _about(path: str) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from error
