"""A fitted T-BaSIC model and its HDF5 file."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.io.storage.hdf5 import create_file, open_file, read_parameters, to_json, write_text
from hpcdiff.io.storage.inspection import Inspection, declare_kind
from hpcdiff.parameters import Parameter, checked, path_like
from hpcdiff.report import Report
from hpcdiff.simulation.intervals import Z_95
from hpcdiff.tbasic.settings import FIT

ATTRIBUTES = (
    *("I_sender", "dTR_sender", "mR_sender", "hK_sender", "A_sender", "hM_sender"),
    *("I_receiver", "dTR_receiver", "mR_receiver", "hK_receiver", "A_receiver", "hM_receiver"),
    "H",
)
TERMS = "intercept", *ATTRIBUTES


def _declaration(file: Inspection) -> None:
    decided = dict.fromkeys(("history", "bin", "horizon", "match", "delays"), str)
    settings = file.document("parameters", {**decided, "first_users": (int, None)})
    checked(FIT, {each.name: settings.get(each.name) for each in FIT}, "setting")
    file.document("training", {})
    for name in "delay_scale_hours", "adjustment":
        require(file.attribute(name, float) >= 0, f"{name} is negative")
    file.array("coefficients/weight", np.float64, len(TERMS))
    file.array("coefficients/covariance", np.float64, len(TERMS), len(TERMS))
    require(file.read("coefficients/covariance").diagonal().min() >= 0, "a variance is negative")


KIND = declare_kind("tbasic", _declaration)


@dataclass(frozen=True)
class Fitted:
    weights: np.ndarray  # for TERMS, as simulation uses them
    covariance: np.ndarray
    delay_scale: float  # σ, in hours
    settings: dict[str, Any]  # settings.FIT, with the horizon and the delays decided
    adjustment: float = 1.0  # c
    seed: int = 0
    training: dict[str, Any] = field(default_factory=dict)  # counts and cross-validated scores

    def table(self) -> dict[str, Any]:
        """Each term's posterior mode and 95% interval."""
        weight, margin = self.weights, Z_95 * np.sqrt(self.covariance.diagonal())
        return {"term": TERMS, "weight": weight, "low": weight - margin, "high": weight + margin}

    @property
    def report(self) -> Report:
        columns = self.table()
        rows = zip(*columns.values(), strict=True)
        return Report(
            self.training,
            coefficients=[dict(zip(columns, row, strict=True)) for row in rows],
            delay_scale_hours=self.delay_scale,
            delays=self.settings["delays"],
            adjustment=self.adjustment,
            bin=self.settings["bin"],
            horizon=self.settings["horizon"],
        )

    @public
    def save(self, path: PathLike) -> None:
        with create_file(path, KIND, self.settings, self.seed) as file:
            write_text(file, "coefficients/term", TERMS)
            file["coefficients/weight"] = self.weights
            file["coefficients/covariance"] = self.covariance
            file.attrs.update(
                delay_scale_hours=self.delay_scale,
                adjustment=self.adjustment,
                training=to_json(self.training),
            )


def load_fitted(source: object) -> Fitted:
    """From a file, a fitted TBasic or a Fitted."""
    if isinstance(source, Fitted):
        return source
    if hasattr(source, "fitted"):
        return source.fitted()
    with open_file(Parameter("fitted", path_like, None, "").checked(source), KIND) as file:
        return Fitted(
            file["coefficients/weight"][:],
            file["coefficients/covariance"][:],
            float(file.attrs["delay_scale_hours"]),
            read_parameters(file),
            float(file.attrs["adjustment"]),
            int(file.attrs["seed"]),
            json.loads(file.attrs["training"]),
        )


def fit_delay_scale(delay: np.ndarray, activity: np.ndarray) -> float:
    """Least squares for delay = σ (1 - I). Where every I is 1, the published 10 stands."""
    idle = 1 - activity
    return float(delay @ idle / (idle @ idle)) if idle.any() else 10.0


def nearest_delay_law(delay: np.ndarray, activity: np.ndarray, scale: float) -> str:
    """Delays stray from their mean by nothing if fixed, and by 2/e of it if exponential."""
    stray = np.abs(delay - scale * (1 - activity)).sum() / delay.sum()
    return "exponential" if stray > 1 / math.e else "fixed"
