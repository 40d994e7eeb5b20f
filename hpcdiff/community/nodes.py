"""A model's nodes, from wherever the model is: their vectors and their responses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff.embedding.model import KIND
from hpcdiff.errors import require
from hpcdiff.io.storage.hdf5 import open_file, read_text


@dataclass(frozen=True)
class NodeVectors:
    id: np.ndarray
    vector: np.ndarray
    events: np.ndarray | None = None
    partner: np.ndarray | None = None  # each node's cascades in turn, if the model kept them


def node_vectors(model: Any, with_responses: bool = False) -> NodeVectors:
    """From a model file, a Model, a fitted estimator, or an array whose rows are nodes 0, 1, 2…"""
    model = getattr(model, "model_", model)
    require(not hasattr(model, "fit"), "fit the estimator first")
    if isinstance(model, np.ndarray):
        require(model.ndim == 2 and model.size, "the vectors must be a table, one row a node")
        arrays = {"nodes/id": np.arange(len(model)).astype(str), "nodes/vector": model}
        return _from_arrays(arrays, with_responses)
    if hasattr(model, "arrays"):
        return _from_arrays(model.arrays, with_responses)
    with open_file(model, KIND) as file:
        return _from_arrays(file, with_responses)


def _from_arrays(arrays: Any, with_responses: bool) -> NodeVectors:
    vector = np.ascontiguousarray(arrays["nodes/vector"][:], np.float32)
    require(np.isfinite([vector.min(), vector.max()]).all(), "some vectors are not finite")
    events = arrays["nodes/events"][:] if "nodes/events" in arrays else None
    partner = arrays["nodes/partner"][:] if with_responses and "nodes/partner" in arrays else None
    return NodeVectors(read_text(arrays["nodes/id"]), vector, events, partner)
