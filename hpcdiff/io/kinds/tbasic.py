"""A fitted T-BaSIC model's summary and coefficients."""

import json
from typing import Any

import numpy as np

from hpcdiff.io.atomic import PathLike
from hpcdiff.io.hdf5 import open_file, read_text

KIND = "tbasic"
_Z = 1.959963984540054


def with_intervals(terms: Any, weights: np.ndarray, covariance: np.ndarray) -> dict[str, Any]:
    """Each term's posterior mode and 95% interval."""
    margin = _Z * np.sqrt(covariance.diagonal())
    return {"term": terms, "weight": weights, "low": weights - margin, "high": weights + margin}


def _coefficients(path: PathLike) -> dict[str, Any]:
    with open_file(path, KIND) as file:
        group = file["coefficients"]
        return with_intervals(read_text(group["term"]), group["weight"][:], group["covariance"][:])


def info(path: PathLike) -> dict[str, Any]:
    columns = _coefficients(path)
    with open_file(path, KIND) as file:
        return {
            **json.loads(file.attrs["training"]),
            "weights": dict(zip(columns["term"], columns["weight"].tolist(), strict=True)),
            **{name: float(file.attrs[name]) for name in ("delay_scale_hours", "adjustment")},
        }


TABLES = {"coefficients": _coefficients}
