"""Turns a model's options, which its user may change at any time, into checked settings."""

import sys
from typing import TYPE_CHECKING

from kmeans_c import _checks, _fit, _options
from kmeans_c._checks import Floats
from kmeans_c._metrics import METRICS, Euclidean

if TYPE_CHECKING:
    from kmeans_c.model import KMeans_class

_METRIC_NAMES = tuple(METRICS)


def metric(name: object) -> type[Euclidean]:
    return METRICS[_checks.choice(name, "metric", _METRIC_NAMES)]


def memory(max_memory: object) -> int | None:
    return None if max_memory is None else _checks.whole(max_memory, "max_memory")


def of(model: KMeans_class, shape: tuple[int, ...], single: bool, flat: bool) -> _fit.Settings:
    k = _checks.whole(model.K, "K", 1, _checks.MOST_CENTERS)
    _checks.enough_rows(k, shape[0])
    checked = _fit.Settings(
        k,
        _checks.whole(model.epochs, "epochs"),
        _checks.choice(model.init, "init", ("random", "k-means++", "k-means||"))
        if isinstance(model.init, str)
        else _checks.init(model.init, k, shape, single),
        _checks.whole(model.n_init, "n_init"),
        _checks.tolerance(model.tol),
        _checks.random_state(model.random_state),
        _checks.thread_count(model.n_threads),
        None if model.max_samples is None else _checks.whole(model.max_samples, "max_samples"),
        memory(model.max_memory),
    )
    _options.set_refine(checked, model.refine)
    if model.verbose:
        checked.trace = lambda _, centers, epoch, moved: _print_epoch(
            centers[:, 0] if flat else centers, epoch, moved
        )
    return checked


def _print_epoch(centers: Floats, epoch: int, moved: bool) -> None:
    if moved:
        print("-" * 50, f"epoch: {epoch}", "class_center:", centers, sep="\n")
    else:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print("聚类结束".encode(encoding, "backslashreplace").decode(encoding))
