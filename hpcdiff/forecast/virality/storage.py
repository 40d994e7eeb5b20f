"""The predictor file: plain arrays in HDF5."""

from dataclasses import fields
from typing import Any

import h5py
import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.forecast.trees import Trees
from hpcdiff.forecast.virality.distribution import PERCENTILES, Distribution
from hpcdiff.forecast.virality.effects import Effects
from hpcdiff.forecast.virality.learner import Head
from hpcdiff.forecast.virality.predictor import NodeHistory, Predictor, SizeModel
from hpcdiff.forecast.virality.vectors import Vectors
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.storage.hdf5 import create_file, open_file, read_parameters, read_text, write_text
from hpcdiff.io.storage.inspection import TIME_UNITS, Inspection, declare_kind
from hpcdiff.report import Report


def _declaration(file: Inspection) -> None:
    """`_try_out` finds whether the remaining lengths fit the features."""
    spans = dict.fromkeys(("window", "horizon"), (str, float))
    settings = {"model": str, "dim": int, "epochs": (int, None), "seed": int}
    file.document("parameters", {**spans, **settings, "time_unit": (None, *TIME_UNITS)})
    nodes = file.text("nodes/id")
    for name in "record", "weight":
        file.array(f"nodes/{name}", np.float32, nodes, None)
    _, axes = file.array("nodes/vector", np.float32, nodes, None)
    for name in "centre", "variance":
        file.array(f"axes/{name}", np.float64, axes)
    for name, length in ("mean", axes + 1), ("sum", axes + 1), ("top", 2 * axes + 1):
        file.array(f"axes/{name}_weights", np.float64, length)
    for name, length in ("blend", 3), ("location", 4), ("scale", 4), ("tail", 2):
        file.array(f"distribution/{name}", np.float64, length)
    file.array("distribution/viral_sizes", np.float64, len(PERCENTILES), low=0)
    (anchors,) = file.array("distribution/anchors", np.float64, None)
    file.array("distribution/errors", np.float64, anchors, None)
    for head in "growth", "top":
        (size,) = file.array(f"{head}/value", np.float64, None)
        file.array(f"{head}/threshold", np.float64, size)
        file.array(f"{head}/feature", np.int32, size, low=0)
        file.array(f"{head}/child", np.int32, size, 2, low=0, below=size)
        file.array(f"{head}/root", np.int32, None, low=0, below=size)
        file.array(f"{head}/start", np.float64, None)
        file.array(f"{head}/shift", np.float64)


KIND = declare_kind("predictor", _declaration)


def write_predictor(path: PathLike, predictor: Predictor, parameters: Report) -> None:
    nodes, model = predictor.nodes, predictor.model
    axes = dict(vars(nodes.vectors))
    groups = {
        "nodes": vars(nodes.effects) | {"vector": axes.pop("vector")},
        "axes": axes,
        "distribution": vars(model.distribution) | {"viral_sizes": predictor.viral_sizes},
    }
    for name, head in ("growth", model.growth), ("top", model.top):
        groups[name] = vars(head.trees) | {"shift": head.shift, "start": head.start}
    with create_file(path, KIND, parameters, parameters["seed"]) as file:
        write_text(file, "nodes/id", predictor.node_ids)
        for group, arrays in groups.items():
            for name, values in arrays.items():
                file[f"{group}/{name}"] = values


def read_predictor(path: PathLike) -> tuple[Predictor, Report]:
    with open_file(path, KIND) as file:
        try:
            predictor, report = _read(file), Report(read_parameters(file))
            _try_out(predictor, report["time_unit"])
        except (KeyError, ValueError, IndexError, TypeError, OSError) as error:
            raise HpcdiffError(f"{path} is damaged: {error}") from error
        return predictor, report


def _read(file: h5py.File) -> Predictor:
    def record(kind: Any, group: str, **given: Any) -> Any:
        names = [item.name for item in fields(kind) if item.name not in given]
        return kind(**{name: file[group][name][()] for name in names}, **given)

    vectors = record(Vectors, "axes", vector=file["nodes/vector"][()])
    growth, top = (record(Head, name, trees=record(Trees, name)) for name in ("growth", "top"))
    return Predictor(
        read_text(file["nodes/id"]),
        NodeHistory(record(Effects, "nodes"), vectors),
        SizeModel(growth, top, record(Distribution, "distribution")),
        file["distribution/viral_sizes"][()],
    )


def _try_out(predictor: Predictor, time_unit: str | None) -> None:
    """Score one cascade, so that arrays which do not fit together fail here."""
    ids = predictor.node_ids[-1:]
    lone = Events(ids, ids, np.arange(2), np.zeros(1, np.int32), np.zeros(1))
    nodes = predictor.nodes.aligned(predictor.node_ids, ids)
    features = nodes.all_features(lone, 1, time_unit)
    for head in predictor.model.growth, predictor.model.top:
        require(head.trees.fit_for(features.shape[1]), "a tree points outside its arrays")
    predictor.model.forecast(features, lone.sizes).logits(predictor.viral_sizes)
