"""A model's nodes, from wherever the model is: their vectors and their responses."""

import os
from dataclasses import dataclass

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.embedding.estimator import Embedding
from hpcdiff.embedding.model import Model, load_model
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.storage.hdf5 import read_text

type ModelSource = PathLike | Model | Embedding | np.ndarray


@dataclass(frozen=True)
class NodeVectors:
    id: np.ndarray
    vector: np.ndarray
    events: np.ndarray | None = None
    partner: np.ndarray | None = None  # each node's cascades in turn, if the model kept them


def node_vectors(model: ModelSource, with_responses: bool = False) -> NodeVectors:
    """From a model file, a Model, a fitted estimator, or an array whose rows are nodes 0, 1, 2…"""
    model = getattr(model, "model_", model)
    require(not hasattr(model, "fit"), "fit the estimator first")
    if isinstance(model, np.ndarray):
        require(model.ndim == 2 and model.size, "the vectors must be a table, one row a node")
        ids, vector, known = np.arange(len(model)).astype(str), model, []
    elif isinstance(model, Model | str | os.PathLike):
        more = ("nodes/events", "nodes/partner") if with_responses else ("nodes/events",)
        held = load_model(model, only=("nodes/id", "nodes/vector", *more))
        ids, vector, known = held.node_ids, held.node_vectors, [*map(held.arrays.get, more)]
    else:
        raise HpcdiffError(f"model must be a path, Model, estimator or array, not {model!r:.80}")
    vector = np.ascontiguousarray(vector, np.float32)
    require(np.isfinite([vector.min(), vector.max()]).all(), "some vectors are not finite")
    return NodeVectors(read_text(ids), vector, *known)
