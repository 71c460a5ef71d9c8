"""Each example runs, and finds what it says it finds."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="needs the source's examples")


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_iris(run):
    lines = run("iris.py").splitlines()
    assert lines[0].endswith("78.8514")
    counts = sorted([int(cell) for cell in line.split()[-3:]] for line in lines[3:6])
    assert counts == [[0, 2, 36], [0, 48, 14], [50, 0, 0]]


def test_lesson(run, tmp_path):
    pytest.importorskip("matplotlib").use("agg")
    out = run("lesson.py", tmp_path / "iris.png")
    assert "聚类结束" in out and "labels [0 0 1 0 0 1 0 0 1 0]" in out
    assert "refine=True: sums of squares [78.851]" in out
    assert (tmp_path / "iris.png").read_bytes().startswith(b"\x89PNG")


def test_colors(run, tmp_path, rng):
    Image = pytest.importorskip("PIL.Image")
    flat = np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200]])[rng.integers(3, size=(40, 50))]
    Image.fromarray((flat + rng.integers(-5, 6, flat.shape)).astype("u1")).save(tmp_path / "a.png")
    run("colors.py", tmp_path / "a.png", tmp_path / "b.png", "--colors", 3)
    with Image.open(tmp_path / "b.png") as picture:
        assert np.array_equal(picture.convert("RGB"), flat)


def test_topics(run):
    pytest.importorskip("sklearn")
    bread, sky, bicycles = run("topics.py").splitlines()[::2]
    assert bread.startswith("8 ") and "dough" in bread
    assert sky.startswith("7 ") and "star" in sky
    assert bicycles.startswith("6 ") and "chain" in bicycles
