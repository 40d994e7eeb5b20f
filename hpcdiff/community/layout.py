"""A few hundred nodes chosen to be looked at: their distances, and a flat map of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpcdiff.aliases import ColumnName
from hpcdiff.community.communities import communities
from hpcdiff.community.nearest import directions
from hpcdiff.community.nodes import ModelSource, node_vectors
from hpcdiff.embedding.history import History
from hpcdiff.embedding.model import load_model
from hpcdiff.errors import require
from hpcdiff.io.labels import Labels, LabelSource, read_labels
from hpcdiff.io.read_options import column_setting
from hpcdiff.parameters import Checked, seed_setting, setting
from hpcdiff.rng import generator

MOST_NODES = 3000
_MOST_GROUPS = 10
_SCALING_STEPS = 100


@dataclass(frozen=True)
class Excerpt:
    """Nodes in order of group."""

    rows: np.ndarray  # in the model
    vectors: np.ndarray
    group: np.ndarray  # positions in `names`
    names: list[str]

    @cached_property
    def distances(self) -> np.ndarray:
        """One minus the cosine."""
        points = directions(self.vectors)
        distances = np.maximum(1 - points @ points.T, 0)
        np.fill_diagonal(distances, 0)
        return distances

    def map(self) -> np.ndarray:
        """Metric multidimensional scaling of the distances, from the classical solution."""
        points = directions(self.vectors)
        if not self.distances.any():
            return np.zeros((len(points), 2))
        from sklearn.manifold import smacof

        left, spread, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        start = np.pad(left * spread, ((0, 0), (0, 1)))[:, :2].astype(np.float64)
        distances = (self.distances + self.distances.T) / 2
        return smacof(distances, init=start, n_init=1, max_iter=_SCALING_STEPS, eps=1e-5)[0]


def excerpt(vectors: np.ndarray, labels: Labels, nodes: int = 500, seed: int = 0) -> Excerpt:
    """Up to `nodes` nodes, drawn at random and evenly from the ten largest groups."""
    require(2 <= nodes <= MOST_NODES, f"can draw from 2 to {MOST_NODES} nodes, not {nodes}")
    sizes = np.bincount(labels.code[labels.known])
    groups = np.argsort(-sizes, kind="stable")[: min(_MOST_GROUPS, np.count_nonzero(sizes), nodes)]
    rng, each = generator(seed, "excerpt"), nodes // len(groups)
    rows = [rng.permutation(np.flatnonzero(labels.code == group))[:each] for group in groups]
    place = np.repeat(np.arange(len(groups)), [len(members) for members in rows])
    chosen = np.concatenate(rows)
    return Excerpt(chosen, vectors[chosen], place, [str(n) for n in labels.names[groups]])


@dataclass(eq=False)
class ModelView(Checked):
    """What the figures of a model show, each part worked out only if it is drawn."""

    model: ModelSource
    labels: LabelSource | None = setting(object, None, "by default, the model's own communities")
    label_column: ColumnName | None = column_setting("label")
    k: int | None = setting(int, None, "the number of communities to find")
    nodes: int = setting(int, 500, "how many to show")
    seed: int = seed_setting()

    @cached_property
    def excerpt(self) -> Excerpt:
        require(self.labels is None or self.k is None, "give either labels or k, not both")
        require(self.labels is not None or self.label_column is None, "a label column needs labels")
        nodes = node_vectors(self.model)
        if self.labels is None:
            found = communities(self.model, self.k, seed=self.seed)
            labels = Labels(found.labels, np.arange(found.k))
        else:
            labels = read_labels(self.labels, nodes.id, self.label_column)
        return excerpt(nodes.vector, labels, self.nodes, self.seed)

    @property
    def history(self) -> History:
        model: Any = getattr(self.model, "model_", self.model)
        return load_model(model, only=()).history
