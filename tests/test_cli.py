"""The command as its user meets it: results, output files and mistakes."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kmeans_c
from kmeans_c.cli import main, messages

pl = pytest.importorskip("polars")

TEN = np.array([[3, 4], [3, 6], [7, 3], [4, 7], [3, 8], [8, 5], [4, 5], [4, 1], [7, 4], [5, 5]])
SHOPS = """\
id,name,age,income
007,Pier,60,9000
008,Mill,20,1000
009,"Park, East",22,1200
010,Quay,62,9400
011,Hill,24,1100
"""
SHOPS_CENTERS = [[22, 1100], [61, 9200]]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder that holds ten.csv and shops.csv."""
    monkeypatch.chdir(tmp_path)
    np.savetxt("ten.csv", TEN, "%d", ",")
    Path("shops.csv").write_text(SHOPS)

    def run(line, *more):
        try:
            code = main([*line.split(), *more])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


def table(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def clusters(text):
    return [row[-1] for row in table(text)[1:]]


def test_the_lessons_distance_matrix(run, monkeypatch):
    monkeypatch.setattr("kmeans_c.cli.sources.BLOCK_CELLS", 30)
    matrix = np.array(table(run("distances ten.csv").out), float)
    assert np.array_equal(matrix, np.sqrt(((TEN[:, None] - TEN) ** 2).sum(axis=2)))


def test_the_lessons_clusters(run):
    Path("start.csv").write_text("4,5\n5,5\n")
    result = json.loads(run("fit ten.csv --init start.csv --json -o out.csv").out)
    assert result["centers"] == [[26 / 7, 36 / 7], [22 / 3, 4]]
    assert clusters(Path("out.csv").read_text()) == list("0010010010")


def test_starting_centres_are_in_file_units_and_keep_their_order(run):
    Path("start.csv").write_text("income,age\n9000,60\n1000,20\n")
    result = json.loads(run("fit shops.csv --init start.csv --scale --json").out)
    assert np.allclose(result["centers"], SHOPS_CENTERS[::-1])


def test_summary(run):
    assert run("fit shops.csv -k 2").out.splitlines() == [
        "5 rows in 2 clusters",
        "Columns used: age, income",
        "Left out: id (identifiers)",
        "Left out: name (text, such as 'Pier')",
        "",
        "cluster  size   spread  age  income",
        "      0     3   81.666   22    1100",
        "      1     2  200.002   61    9200",
        "",
        "Sum of squares: 100010",
        "income holds 100% of the variance; --scale gives every column the same weight.",
    ]


def test_auto_numbers_clusters_from_the_largest(run):
    means = np.repeat([[0, 0], [30, 0], [0, 30]], [40, 80, 60], axis=0)
    np.save("x.npy", means + np.random.default_rng(0).normal(size=means.shape))
    assert json.loads(run("fit x.npy -k auto --json -o labels.npy").out)["sizes"] == [80, 60, 40]
    assert np.array_equal(np.load("labels.npy"), np.repeat([2, 0, 1], [40, 80, 60]))


@pytest.mark.parametrize("seed", range(5))
def test_predict_agrees_with_fit_on_a_grid_full_of_ties(run, seed):
    np.save("grid.npy", np.indices((5, 4)).reshape(2, -1).T)
    fitted = run(f"fit grid.npy -k 6 --seed {seed} --model m -o -").out
    assert run("predict m grid.npy").out == fitted
    sizes = np.bincount(np.array(clusters(fitted), int)).tolist()
    assert sizes == sorted(sizes, reverse=True)


def test_a_head_start_on_a_sample_loses_no_rare_row(run, monkeypatch):
    monkeypatch.setattr("kmeans_c.cli.clustering._MANY_ROWS", 50)
    np.save("x.npy", np.repeat([[0, 0], [1, 0], [0, 900]], [2000, 1000, 1], axis=0))
    result = run("fit x.npy -k 3 --json")
    assert json.loads(result.out)["sizes"] == [2000, 1000, 1]
    assert "warning" not in result.err


def test_cosine_shows_means(run):
    Path("x.csv").write_text("a,b\n1,0\n8,0\n30,0\n0,2\n0,40\n")
    result = json.loads(run("fit x.csv -k 2 --metric cosine --json").out)
    assert result["centers"] == [[13, 0], [0, 21]]
    Path("x.csv").write_text("a,b\n3,0\n0,5\n0,0\n")
    result = run("fit x.csv -k 1 --metric cosine")
    assert f"Sum of 1 - cos: {2 - 2**0.5:.6g}" in result.out
    assert "1 row of zeros" in result.err


def test_a_terminal_changes_no_result(run, monkeypatch):
    plain = run("fit ten.csv -k 2 --model plain")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run("fit ten.csv -k 2 --model short") == plain  # too quick for a bar
    monkeypatch.setitem(messages._BAR, "delay", 0)
    shown = run("fit ten.csv -k 2 --model long -o out.csv")
    assert all(stage in shown.err for stage in ("reading", "seeding", "epochs", "writing"))
    assert (shown.out, Path("long").read_bytes()) == (plain.out, Path("plain").read_bytes())


def test_spreads_add_up_over_blocks(run, monkeypatch):
    monkeypatch.setattr("kmeans_c.cli.sources.BLOCK_CELLS", 6)
    Path("start.csv").write_text("4,5\n5,5\n")
    result = json.loads(run("fit ten.csv --init start.csv --json").out)
    assert np.allclose(result["spreads"], np.sqrt([240 / 49, 8 / 9]))


def test_a_scaled_model_predicts_in_file_units(run):
    run("fit shops.csv -k 2 --scale --model m")
    Path("new.csv").write_text("Income,shoe,age\n8000,44,55\n1500,38,30\n")
    assert clusters(run("predict m new.csv").out) == ["1", "0"]
    assert kmeans_c.load("m").predict(np.array([[55, 8000], [30, 1500]])).tolist() == [1, 0]
    Path("bare.csv").write_text("55,8000\n30,1500\n")
    assert "as age, income" in run("predict m bare.csv").err
    Path("other.csv").write_text("age,wage\n55,8000\n")
    assert "no column 'income'" in run("predict m other.csv").err


def test_cells_come_out_as_they_went_in(run):
    out = run("fit shops.csv -k 2 -o -").out
    ends = ["cluster", *"10010"]
    assert out.splitlines() == [f"{a},{b}" for a, b in zip(SHOPS.splitlines(), ends, strict=True)]
    Path("again.csv").write_text(out)
    again = run("fit again.csv -k 2 -o -")
    assert table(again.out)[0][-2:] == ["cluster", "cluster_2"]
    assert "cluster (clusters from an earlier run)" in again.err


def test_formulas_are_escaped_and_numbers_are_not(run):
    notes = ["=1+1", "@SUM(A1)", "-A1", " +A1", "-5", "-", "a=b"]
    Path("x.csv").write_text("=note,x\n" + "".join(f"{note},-1.50\n" for note in notes))
    rows = table(run("fit x.csv -k 1 -o -").out)
    assert [row[0] for row in rows] == [f"'{cell}" for cell in ["=note", *notes[:4]]] + notes[4:]
    assert rows[1][1] == "-1.50"


def test_dropped_rows_keep_their_place(run):
    Path("x.csv").write_text("x,y\n0,0\n5,NA\n0,1\n3,4\n")
    assert clusters(run("fit x.csv -k 2 --drop-missing -o -").out) == ["0", "", "0", "1"]
    matrix = table(run("distances x.csv --drop-missing").out)
    assert matrix[:2] == [["0.0", "", "1.0", "5.0"], [""] * 4]


def test_a_value_out_of_range_is_placed_in_the_file(run):
    Path("x.csv").write_text("x,y\n0,0\n5,NA\n1,-1e200\n")
    assert "(line 4), column 'y': -1e+200 is beyond" in run("fit x.csv -k 1 --drop-missing").err


def test_npy_is_fitted_from_the_mapped_file(run, monkeypatch):
    from kmeans_c.cli import clustering

    np.save("x.npy", TEN.astype("f4"))
    seen, fit_best = [], clustering.fit_best
    monkeypatch.setattr(clustering, "fit_best", lambda x, *a: seen.append(x) or fit_best(x, *a))
    assert run("fit x.npy -k 2").code == run("fit x.npy -k 2 --scale").code == 0
    assert isinstance(seen[0], np.memmap) and seen[0].dtype == "f4"
    assert np.array_equal(np.load("x.npy"), TEN)


def test_parquet_in_and_out(run):
    shops = pl.read_csv(SHOPS.encode()).with_columns(member=True, tags=pl.lit([1]))
    shops.write_parquet("p.parquet")
    result = json.loads(run("fit p.parquet -k 2 --json -o out.parquet").out)
    assert result["centers"] == SHOPS_CENTERS
    assert result["left_out"]["member"] == "Boolean values"
    assert pl.read_parquet("out.parquet").equals(
        shops.with_columns(cluster=pl.Series([1, 0, 0, 1, 0]))
    )
    assert ".parquet" in run("fit p.parquet -k 2 -o out.csv").err
    assert not Path("out.csv").exists()


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SHOPS.encode())))
    assert clusters(run("fit - -k 2 -o -").out) == list("10010")


def test_plot(run):
    pytest.importorskip("matplotlib")
    assert run("fit shops.csv -k 2 --plot p.png").code == 0
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert "cannot draw" in run("fit shops.csv -k 2 --plot p.doc").err


def test_names_are_only_names(run):
    Path("[t]en.csv").write_text("^.*$,a'); DROP TABLE t;--\n1,2\n3,4\n")
    result = json.loads(run("fit [t]en.csv -k 1 --json -o out.csv").out)
    assert result["columns"] == ["^.*$", "a'); DROP TABLE t;--"]
    assert result["centers"] == [[2, 3]]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "choose a command"),
        ("fit ten.csv", 2, "-k 3"),
        ("fit ten.csv -k 0", 2, "from 1 up"),
        ("fit ten.csv -k 2 --json -o -", 2, "both need standard output"),
        ("fit ten.csv -k 2 --encoding nope", 2, "not a known text encoding"),
        ("fit ten.csv -k 11", 1, "11 clusters from 10 rows"),
        ("fit t*.csv -k 2", 1, "t*.csv"),
        ("fit ten.csv -k 2 --init ten.csv", 1, "10 centres, but -k is 2"),
        ("fit ten.csv -k 2 -o ./ten.csv", 1, "also an input"),
        ("fit ten.csv -k 2 -o a --model a", 1, "also another output"),
        ("fit ten.csv -k 2 -o no/a.csv", 1, "no folder"),
        ("fit ten.csv -k 2 -o a.xlsx", 1, "name it .csv"),
        ("fit shops.csv -k 2 --columns wage", 1, "the columns are id, name, age, income"),
        ("fit shops.csv -k 2 --columns name,age", 1, "'Pier' is not a number"),
        ("predict shops.csv ten.csv", 1, "not a kmeans_c model"),
    ],
)
def test_mistakes_are_explained_and_change_nothing(run, line, code, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert (result.code, result.out) == (code, "")
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def python(*arguments):
    root = str(Path(kmeans_c.__file__).parents[1])
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": root},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe differently")
def test_a_closed_pipe_is_quiet(run):
    np.save("x.npy", np.arange(500.0))
    with python("-m", "kmeans_c", "distances", "x.npy") as process:
        assert process.stdout.readline().startswith("0.0,1.0,2.0")
        process.stdout.close()
        assert process.stderr.read() == "kmeans-c: Columns used: column1\n"
    assert process.returncode == 141


def test_a_missing_extra_takes_one_line(run):
    code = "import sys; sys.modules['polars'] = None; import kmeans_c.__main__ as m; m.main()"
    _, err = python("-c", code, "distances", "ten.csv").communicate()
    assert err == "kmeans-c: error: polars is missing; run: pip install 'kmeans_c[cli]'\n"


def test_the_run_in_the_docs_is_real(run):
    root = Path(__file__).parents[1]
    out = run("fit -k auto --scale", str(root / "examples" / "customers.csv")).out
    assert f"customers.png\n{out}```" in (root / "docs" / "command.md").read_text("utf-8")
