"""A model's nodes, from wherever the model is: their ids and vectors."""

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
    model: Model | None = None

    @property
    def activity(self) -> np.ndarray | None:
        """The events, if the vectors follow them: those of format 1 and pairwise ones do not."""
        return self.events if self.model and "power" in self.model.parameters else None


def node_vectors(model: ModelSource, with_responses: bool = False) -> NodeVectors:
    """From a model file, a Model, a fitted estimator, or an array whose rows are nodes 0, 1, 2…"""
    model = getattr(model, "model_", model)
    require(not hasattr(model, "fit"), "fit the estimator first")
    if isinstance(model, np.ndarray):
        require(model.ndim == 2 and model.size, "the vectors must be a table, one row a node")
        ids, vector, events, held = np.arange(len(model)).astype(str), model, None, None
    elif isinstance(model, Model | str | os.PathLike):
        more = ("nodes/events", "nodes/partner") if with_responses else ("nodes/events",)
        held = load_model(model, only=("nodes/id", "nodes/vector", *more))
        ids, vector, events = held.node_ids, held.node_vectors, held.arrays.get("nodes/events")
    else:
        raise HpcdiffError(f"model must be a path, Model, estimator or array, not {model!r:.80}")
    vector = np.ascontiguousarray(vector, np.float32)
    require(np.isfinite([vector.min(), vector.max()]).all(), "some vectors are not finite")
    return NodeVectors(read_text(ids), vector, events, held)
