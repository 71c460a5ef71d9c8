"""The saved-model format of docs/model-format.md: a ZIP of one JSON file and some .npy arrays.

Nothing is pickled, arrays keep their bits, and every member is checked against its checksum.
"""

import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmeans_c._atomic import whole_file

FORMAT = "kmeans_c model"
VERSION = 1

_MANIFEST = "model.json"
_ARRAYS = ("centers", "labels")
_SCALARS = {"inertia": float, "n_iter": int, "converged": bool}
_ATTRIBUTES = {name: f"{name}_" for name in (*_ARRAYS, *_SCALARS, "scaling")}
_ATTRIBUTES["feature_names"] = "feature_names_in_"

# What zipfile, json, NumPy and our own checks raise when bytes are not what they should be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError),
    *(KeyError, TypeError, ValueError),
)


@dataclass(frozen=True, eq=False)
class Record:
    """What a model file holds. `_ATTRIBUTES` gives a model's name for each fitted field."""

    settings: dict[str, Any]
    centers: NDArray[Any]
    labels: NDArray[Any] | None = None
    inertia: float | None = None
    n_iter: int | None = None
    converged: bool | None = None
    feature_names: list[str] | None = None
    scaling: tuple[NDArray[Any], NDArray[Any]] | None = None

    @classmethod
    def of(cls, model: Any, settings: dict[str, Any], centers: NDArray[Any]) -> Record:
        """`centers` are the model's as a checked matrix. A generator has no seed to keep."""
        if isinstance(settings["random_state"], np.random.RandomState | np.random.Generator):
            settings = settings | {"random_state": None}
        fitted: dict[str, Any] = {key: getattr(model, at, None) for key, at in _ATTRIBUTES.items()}
        fitted["centers"] = centers.reshape(np.shape(model.centers_))
        if fitted["labels"] is not None:
            fitted["labels"] = np.asarray(fitted["labels"])
        return cls(settings, **fitted)

    def attributes(self) -> dict[str, Any]:
        values = {name: getattr(self, field) for field, name in _ATTRIBUTES.items()}
        return {name: value for name, value in values.items() if value is not None}


def write(path: str | os.PathLike[str], record: Record) -> None:
    """Save `record` under exactly the name `path`. Equal records give equal bytes."""
    _check(record)
    arrays = {name: getattr(record, name) for name in _ARRAYS if getattr(record, name) is not None}
    if record.scaling is not None:
        arrays["offset"], arrays["scale"] = record.scaling
    settings = dict(record.settings)
    if np.ndim(settings.get("init", "")) > 0:
        arrays["init"] = np.asarray(settings.pop("init"))

    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "settings": {name: _plain(name, value) for name, value in settings.items()},
        **{name: _plain(name, getattr(record, name)) for name in _SCALARS},
        "feature_names": None if record.feature_names is None else list(record.feature_names),
        "arrays": list(arrays),
    }
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=2))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str], options: Collection[str]) -> Record:
    """Load a record whose settings are among `options`. A bad file raises ValueError."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                _require(manifest["format"] == FORMAT, "it has another format's name")
                if manifest["version"] <= VERSION:
                    unknown = set(manifest["settings"]).difference(options)
                    _require(not unknown, f"it has the unknown settings {sorted(unknown)}")
                    return _record(manifest, archive)
        except _DAMAGE as error:
            raise ValueError(
                f"{os.fspath(path)} is not a kmeans_c model, or is damaged ({error}); "
                "copy or save it again"
            ) from error
    raise ValueError(
        f"{os.fspath(path)} is in model format version {manifest['version']}, newer than the "
        f"version {VERSION} that this kmeans_c reads; upgrade kmeans_c"
    )


def _record(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Record:
    # The manifest lists the arrays, so that a lost scaling cannot pass for no scaling.
    arrays = {
        name: np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
        for name in manifest["arrays"]
    }
    settings = dict(manifest["settings"])
    if "init" in arrays:
        settings["init"] = arrays.pop("init")
    scaling = (arrays.pop("offset"), arrays.pop("scale")) if "scale" in arrays else None
    for name, kind in _SCALARS.items():
        _require(isinstance(manifest[name], (kind, int, type(None))), f"{name} is not a number")
    record = Record(
        settings=settings,
        feature_names=manifest["feature_names"],
        scaling=scaling,
        **{name: manifest[name] for name in _SCALARS},
        **arrays,
    )
    _check(record)
    return record


def _plain(name: str, value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if value is not None and not isinstance(value, (str, int, float)):
        raise TypeError(
            f"cannot save {name}={value!r}; set it to a number, a string or None before saving"
        )
    return value


def _check(record: Record) -> None:
    """Refuse a record whose parts disagree, on the way out as on the way in."""
    centers = record.centers
    _require(centers.dtype.str[1:] in ("f4", "f8"), "the centres must be float32 or float64")
    _require(centers.ndim in (1, 2) and centers.size > 0, "the centres must be a 1-D or 2-D array")
    _require(np.isfinite(centers).all(), "the centres must be finite")
    n_clusters, n_columns = centers.reshape(len(centers), -1).shape

    if (labels := record.labels) is not None:
        _require(labels.ndim == 1 and labels.dtype.kind in "iu", "the labels must be integers")
        _require(((labels >= 0) & (labels < n_clusters)).all(), "each label must name a centre")
    if (names := record.feature_names) is not None:
        _require(
            len(names) == n_columns and all(isinstance(name, str) for name in names),
            "each column must have one name, a string",
        )
    if record.scaling is not None:
        _require(
            all(np.shape(part) == (n_columns,) for part in record.scaling)
            and all(np.isfinite(part).all() for part in record.scaling)
            and np.all(np.greater(record.scaling[1], 0)),
            "each column must have one finite offset and one positive scale",
        )


def _require(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
