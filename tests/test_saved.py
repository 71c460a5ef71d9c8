"""The model format: every bit comes back, or the error is clear."""

import dataclasses
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

from kmeans_c import _saved
from kmeans_c._atomic import whole_file

VERSION_1 = Path(__file__).parent / "data" / "version-1.kmeans"
RECORD = _saved.Record(
    settings={"K": 2, "epochs": 50, "init": np.array([[4.0, 5.0], [5.0, 5.0]]), "tol": 0.0},
    centers=np.array([[26 / 7, 36 / 7], [22 / 3, 4.0]]),
    labels=np.array([0, 0, 1, 0, 0, 1, 0, 0, 1, 0]),
    inertia=2 / 3 + 2 + 240 / 7,
    n_iter=3,
    converged=True,
    cluster_sizes=np.array([7, 3]),
    cluster_inertia=np.array([240 / 7, 8 / 3]),
    feature_names=["x", "高さ"],
    scaling=(np.array([1.0, -2.0]), np.array([0.5, 4.0])),
)


def assert_same(record, expected):
    np.testing.assert_equal(dataclasses.asdict(record), dataclasses.asdict(expected))
    assert record.centers.dtype == expected.centers.dtype
    assert record.centers.tobytes() == expected.centers.tobytes()


def edited(path, **changes):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        new.writestr("model.json", json.dumps(json.loads(old.read("model.json")) | changes))
        for name in set(old.namelist()) - {"model.json"}:
            new.writestr(name, old.read(name))
    return path


def test_version_1_stays_readable():
    assert_same(_saved.read(VERSION_1), RECORD)


@pytest.mark.parametrize(
    "record", [RECORD, _saved.Record({"init": "random"}, np.array([0.1, -0.0, 1e-45], "f4"))]
)
def test_round_trip(tmp_path, record):
    _saved.write(tmp_path / "model", record)
    assert os.listdir(tmp_path) == ["model"]
    assert_same(_saved.read(tmp_path / "model"), record)


def test_numpy_scalars_are_saved_as_numbers(tmp_path):
    _saved.write(tmp_path / "m", _saved.Record({"K": np.int32(1)}, np.ones(1), n_iter=np.int64(2)))
    record = _saved.read(tmp_path / "m")
    assert (record.settings, record.n_iter) == ({"K": 1}, 2)


def test_damage_anywhere_is_reported_or_harmless(tmp_path):
    whole, path = VERSION_1.read_bytes(), tmp_path / "m"
    flipped = (whole[:i] + bytes([whole[i] ^ 0x11]) + whole[i + 1 :] for i in range(len(whole)))
    for data in [b"", b"x,y\n1,2\n", whole[:-30], *flipped]:
        path.write_bytes(data)
        try:
            record = _saved.read(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert_same(record, RECORD)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"format": "other"}, "not a kmeans_c model"),
        ({"feature_names": ["x"]}, "one name"),
        ({"inertia": "low"}, "inertia is not a number"),
        ({"arrays": ["centers", "offset"]}, "damaged"),
    ],
)
def test_unreadable_manifest(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        _saved.read(edited(tmp_path / "m", **changes))


def test_a_setting_that_needs_pickle_is_refused(tmp_path):
    record = _saved.Record({"random_state": np.random.default_rng(0)}, np.ones(1))
    with pytest.raises(TypeError, match="random_state"):
        _saved.write(tmp_path / "m", record)
    assert not os.listdir(tmp_path)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "m"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (os.listdir(tmp_path), path.read_bytes()) == (["m"], b"old")


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_replacing_keeps_links_and_privacy(tmp_path):
    path, link = tmp_path / "m", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with whole_file(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
