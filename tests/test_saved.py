"""The model format: every bit comes back, or the error is clear."""

import dataclasses
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import kmeans_c
from kmeans_c import KMeans_class, _saved
from kmeans_c._atomic import whole_file

VERSION_1 = Path(__file__).parent / "data" / "version-1.kmeans"
RECORD = _saved.Record(
    settings={"K": 2, "epochs": 50, "init": np.array([[4.0, 5.0], [5.0, 5.0]]), "tol": 0.0},
    centers=np.array([[26 / 7, 36 / 7], [22 / 3, 4.0]]),
    labels=np.array([0, 0, 1, 0, 0, 1, 0, 0, 1, 0]),
    inertia=2 / 3 + 2 + 240 / 7,
    n_iter=3,
    converged=True,
    feature_names=["x", "高さ"],
    scaling=(np.array([1.0, -2.0]), np.array([0.5, 4.0])),
)


def read(path):
    return _saved.read(path, RECORD.settings)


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
    assert_same(read(VERSION_1), RECORD)


@pytest.mark.parametrize(
    "record", [RECORD, _saved.Record({"init": "random"}, np.array([0.1, -0.0, 1e-45], "f4"))]
)
def test_round_trip(tmp_path, record):
    _saved.write(tmp_path / "model", record)
    assert os.listdir(tmp_path) == ["model"]
    assert_same(read(tmp_path / "model"), record)


def test_version_1_predicts():
    model = kmeans_c.load(VERSION_1)
    assert model.predict(np.array([[3.0, 18.0], [4.5, 14.0]])).tolist() == [0, 1]
    assert (model.cluster_sizes_.tolist(), model.feature_names_in_) == ([7, 3], ["x", "高さ"])


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((60,), "f8", {"random_state": 3, "refine": 2}),
        ((60, 3), "f4", {"random_state": 3, "metric": "cosine", "init": "k-means++"}),
        ((60, 1), "i8", {"init": [[0], [1], [2]], "tol": 1e-3, "n_threads": 2}),
    ],
)
def test_a_model_comes_back_whole(tmp_path, rng, shape, dtype, options):
    x = (9 * rng.normal(size=shape)).astype(dtype)
    model = KMeans_class(3, 20, **options).fit(x)
    model.save(tmp_path / "m")
    loaded = kmeans_c.load(tmp_path / "m")
    np.testing.assert_equal({name: getattr(loaded, name) for name in vars(model)}, vars(model))
    assert loaded.centers_.dtype == model.centers_.dtype
    assert np.array_equal(loaded.predict(x), model.labels_)
    assert np.array_equal(loaded.fit(x).centers_, model.centers_)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_generator_is_saved_as_none(tmp_path, make):
    generator = make(0)
    model = KMeans_class(2, random_state=generator).fit([1, 2, 9])
    model.save(tmp_path / "m")
    loaded = kmeans_c.load(tmp_path / "m")
    assert (loaded.random_state, model.random_state) == (None, generator)
    assert sorted(loaded.centers_) == [1.5, 9]


def test_assigned_centres_are_enough(tmp_path):
    model = KMeans_class(2)
    with pytest.raises(kmeans_c.NotFittedError):
        model.save(tmp_path / "m")
    model.centers_ = [[0, 0], [5, 5]]
    model.save(tmp_path / "m")
    assert kmeans_c.load(tmp_path / "m").predict([[4, 4]]).tolist() == [1]


def test_an_overridden_dist_is_not_dropped_silently(tmp_path):
    class Manhattan(KMeans_class):
        def dist(self, a, b):
            return np.abs(a - b).sum()

    with pytest.raises(TypeError, match="overridden dist"):
        Manhattan(2).fit([1, 2, 9]).save(tmp_path / "m")


def test_numpy_scalars_are_saved_as_numbers(tmp_path):
    _saved.write(tmp_path / "m", _saved.Record({"K": np.int32(1)}, np.ones(1), n_iter=np.int64(2)))
    record = read(tmp_path / "m")
    assert (record.settings, record.n_iter) == ({"K": 1}, 2)


def test_damage_anywhere_is_reported_or_harmless(tmp_path):
    whole, path = VERSION_1.read_bytes(), tmp_path / "m"
    flipped = (whole[:i] + bytes([whole[i] ^ 0x11]) + whole[i + 1 :] for i in range(len(whole)))
    for data in [b"", b"x,y\n1,2\n", whole[:-30], *flipped]:
        path.write_bytes(data)
        try:
            record = read(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert_same(record, RECORD)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"settings": {"colour": 1}}, "unknown settings"),
        ({"format": "other"}, "not a kmeans_c model"),
        ({"feature_names": ["x"]}, "one name"),
        ({"inertia": "low"}, "inertia is not a number"),
        ({"arrays": ["centers", "offset"]}, "damaged"),
    ],
)
def test_unreadable_manifest(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        read(edited(tmp_path / "m", **changes))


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
