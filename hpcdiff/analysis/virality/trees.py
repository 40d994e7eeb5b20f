"""Boosted trees as plain arrays. LightGBM grows them; reading them needs no library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff._ext.trees import add_trees

MAX_DEPTH = 6


@dataclass(frozen=True)
class Trees:
    """A row goes to child[node, 1] if its feature exceeds the threshold. Leaves lead nowhere."""

    root: np.ndarray
    depth: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    value: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        total = np.zeros(len(features))
        add_trees(np.ascontiguousarray(features, np.float32), *vars(self).values(), total)
        return total

    def fit_for(self, columns: int) -> bool:
        """Whether every index is in range, which the kernel takes on trust."""
        nodes = len(self.value)
        limits = (self.root, nodes), (self.child, nodes), (self.feature, columns)
        return (
            self.child.shape == (nodes, 2)
            and len(self.feature) == len(self.threshold) == nodes
            and len(self.root) == len(self.depth)
            and self.depth.max(initial=0) <= MAX_DEPTH
            and all(((index >= 0) & (index < limit)).all() for index, limit in limits)
        )


def from_dumps(weighted: Sequence[tuple[float, list[dict[str, Any]]]]) -> Trees:
    """The weighted sum of lists of trees, each tree as in LightGBM's `dump_model`."""
    nodes: list[Any] = []

    def add(node: dict[str, Any], weight: float) -> tuple[int, int]:
        index = len(nodes)
        nodes.append((0, 0.0, index, index, weight * node.get("leaf_value", 0)))
        if "leaf_value" in node:
            return index, 0
        (left, deep), (right, other) = (add(node[f"{s}_child"], weight) for s in ("left", "right"))
        nodes[index] = node["split_feature"], node["threshold"], left, right, 0.0
        return index, 1 + max(deep, other)

    roots = [
        add(t["tree_structure"], weight) for weight, trees in weighted if weight for t in trees
    ]
    root, depth = np.array(roots, np.int32).reshape(-1, 2).T.copy()
    table = np.array(nodes, float).reshape(-1, 5)
    feature, child = table[:, 0].astype(np.int32), table[:, 2:4].astype(np.int32, order="C")
    return Trees(root, depth, feature, table[:, 1].copy(), child, table[:, 4].copy())
