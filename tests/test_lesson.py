"""The lesson's printed results, its algorithm and its trace are reproduced."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from makers import distances, engines

from kmeans_c import KMeans_class, KMeans_fun, pairwise_distances, reference

# The centres that the lesson printed after each epoch of its 11 runs on iris, to 8 decimals.
RUNS = json.loads((Path(__file__).parent / "data" / "lesson_runs.json").read_text())
POINTS = [(3, 4), (3, 6), (7, 3), (4, 7), (3, 8), (8, 5), (4, 5), (4, 1), (7, 4), (5, 5)]


def lesson(x, K, epochs=50):
    """The lesson's algorithm. None where it meets an empty cluster or does not converge."""
    centers = x[np.random.choice(len(x), K)]
    for _ in range(epochs):
        labels = distances(x, centers).argmin(axis=1)
        if not np.bincount(labels, minlength=K).all():
            return None
        means = np.array([x[labels == k].mean(axis=0) for k in range(K)])
        if (means == centers).all():
            return centers, labels
        centers = means
    return None


@pytest.mark.parametrize("run", RUNS, ids=[f"{i}-K{run['K']}" for i, run in enumerate(RUNS)])
def test_printed_run(iris, run):
    printed = np.array(run["centers_by_epoch"])
    for name in engines():
        for epoch in range(1, len(printed)):
            model = KMeans_class(run["K"], epoch, init=printed[0]).fit(iris)
            assert np.abs(model.centers_ - printed[epoch]).max() < 5.1e-9, name
        model = KMeans_class(run["K"], init=printed[0]).fit(iris)
        assert np.abs(model.centers_ - printed[-1]).max() < 5.1e-9, name
        # With K=1 the start is already the answer but for its rounding, which costs an epoch.
        assert (model.n_iter_, model.converged_) == (max(len(printed), 2), True), name
        if "labels" in run:
            assert model.labels_.tolist() == run["labels"], name


def test_first_run_has_the_printed_sum_of_squares(iris):
    assert len(RUNS) == 11
    model = KMeans_class(init=RUNS[0]["centers_by_epoch"][0]).fit(iris)
    assert model.inertia_ == pytest.approx(78.8556658259773, rel=1e-14)


@pytest.mark.parametrize("kind", [KMeans_class, reference.KMeans_class])
def test_ten_points(kind):
    model = kind(2, init=[(4, 5), (5, 5)]).fit(POINTS)
    assert model.labels_.tolist() == [0, 0, 1, 0, 0, 1, 0, 0, 1, 0]
    assert model.centers_.tolist() == [[26 / 7, 36 / 7], [22 / 3, 4]]


def test_ten_points_through_comma_separated_files(tmp_path):
    np.savetxt(tmp_path / "points.txt", POINTS, "%d", ",")
    x = np.loadtxt(tmp_path / "points.txt", delimiter=",")
    np.savetxt(tmp_path / "distances.txt", pairwise_distances(x), delimiter=",")
    expected = [[np.sqrt(np.sum((a - b) ** 2)) for b in x] for a in x]
    assert np.loadtxt(tmp_path / "distances.txt", delimiter=",").tolist() == expected
    assert KMeans_fun(x, 2, init=[(4, 5), (5, 5)])[1].tolist() == [0, 0, 1, 0, 0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize("every_k", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_thousand_seeds_give_the_lessons_clusters(iris, every_k):
    compared = 0
    for seed in range(1000):
        for K in range(1, 9) if every_k else [1 + seed % 8]:
            np.random.seed(seed)
            expected = lesson(iris, K)
            if expected is not None:
                np.random.seed(seed)
                centers, labels = KMeans_fun(iris, K)
                assert np.array_equal(labels, expected[1]), (seed, K)
                assert np.abs(centers - expected[0]).max() < 1e-13, (seed, K)
                compared += 1
    assert compared > (7200 if every_k else 900)


def test_trace_has_the_lessons_format(iris, capsys):
    KMeans_class(1, verbose=True, random_state=0).fit(iris)
    assert capsys.readouterr().out == (
        "--------------------------------------------------\n"
        "epoch: 1\n"
        "class_center:\n"
        "[[5.84333333 3.05733333 3.758      1.19933333]]\n"
        "聚类结束\n"
    )


def test_trace_prints_each_epoch_and_ends_only_on_convergence(iris, capsys):
    first, *later = np.array(RUNS[0]["centers_by_epoch"])
    blocks = [f"{'-' * 50}\nepoch: {i}\nclass_center:\n{c}\n" for i, c in enumerate(later, 1)]
    KMeans_fun(iris, init=first, verbose=True)
    assert capsys.readouterr().out == "".join(blocks) + "聚类结束\n"
    KMeans_fun(iris, epochs=2, init=first, verbose=True)
    assert capsys.readouterr().out == "".join(blocks[:2])
    KMeans_fun(iris, init=first)
    assert capsys.readouterr().out == ""


def test_trace_of_one_column_prints_flat_centres(capsys):
    KMeans_fun([1, 2, 10, 12], 2, init=[0, 20], verbose=True)
    assert "\n[ 4.33333333 12.        ]\n" in capsys.readouterr().out


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "gbk"])
def test_trace_survives_any_console(iris, monkeypatch, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert KMeans_class(1, verbose=True).fit(iris).converged_
    last = console.buffer.getvalue().decode(encoding).splitlines()[-1]
    assert last == ("聚类结束" if encoding == "gbk" else r"\u805a\u7c7b\u7ed3\u675f")
