"""Boosted trees as plain arrays. LightGBM grows them; reading them needs no library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcdiff._ext.trees import add_trees

MAX_DEPTH = 6


@dataclass(frozen=True)
class Trees:
    """A row goes to child[node, 1] if its feature exceeds the threshold, else to child[node, 0].

    A leaf is its own child. Each tree's nodes lie together, its root first.
    """

    root: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    value: np.ndarray

    def __call__(self, features: np.ndarray, some: slice = slice(None)) -> np.ndarray:
        """Each row's sum over the trees, or over `some` of them."""
        total, rows = np.zeros(len(features)), np.ascontiguousarray(features, np.float32)
        nodes = self.feature, self.threshold, self.child, self.value
        add_trees(rows, self.root[some], *nodes, MAX_DEPTH, total)
        return total

    def first(self, count: int) -> Trees:
        end = self.root[count] if count < len(self.root) else None
        nodes = self.feature, self.threshold, self.child, self.value
        return Trees(self.root[:count], *(column[:end] for column in nodes))

    def times(self, factor: float) -> Trees:
        return replace(self, value=self.value * factor) if factor else self.first(0)

    def fit_for(self, columns: int) -> bool:
        """Whether every index is in range, which the kernel takes on trust."""
        nodes = len(self.value)
        limits = (self.root, nodes), (self.child, nodes), (self.feature, columns)
        return (
            self.child.shape == (nodes, 2)
            and len(self.feature) == len(self.threshold) == nodes
            and all(((index >= 0) & (index < limit)).all() for index, limit in limits)
        )


def summed(parts: Sequence[Trees]) -> Trees:
    offsets = np.cumsum([0, *(len(part.value) for part in parts[:-1])], dtype=np.int32)
    moved = [
        replace(part, root=part.root + offset, child=part.child + offset)
        for part, offset in zip(parts, offsets, strict=True)
    ]
    return Trees(*map(np.concatenate, zip(*(vars(part).values() for part in moved), strict=True)))


def from_lightgbm(model_text: str) -> Trees:
    """Its text model lists each tree's splits and leaves apart; the child ~k is leaf k."""

    def column(name: str) -> np.ndarray:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", model_text)).split(), float)

    leaves = column("num_leaves").astype(np.int64)
    sizes = 2 * leaves - 1
    root, nodes = np.cumsum(sizes) - sizes, np.arange(sizes.sum())
    own_root, own_splits = np.repeat(root, sizes), np.repeat(leaves - 1, sizes)
    is_split = nodes - own_root < own_splits
    feature, child = np.zeros(len(nodes), np.int32), np.column_stack([nodes, nodes])
    threshold, value = np.zeros(len(nodes)), np.zeros(len(nodes))
    feature[is_split], threshold[is_split] = column("split_feature"), column("threshold")
    value[~is_split] = column("leaf_value")
    for side, name in enumerate(["left_child", "right_child"]):
        local = column(name).astype(np.int64)
        local = np.where(local < 0, own_splits[is_split] + ~local, local)
        child[is_split, side] = own_root[is_split] + local
    return Trees(root.astype(np.int32), feature, threshold, child.astype(np.int32), value)
