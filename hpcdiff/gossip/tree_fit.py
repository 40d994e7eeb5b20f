"""Fitting the Information Cascade Model to the trees of RPIs."""

from dataclasses import replace

import numpy as np

from hpcdiff._ext.call_trees import shapes
from hpcdiff.gossip.dgx import DGX, fit_together, log_moments
from hpcdiff.gossip.propagations import Propagations
from hpcdiff.gossip.tree_model import DEGREES, LAYERS, TreeModel, degree_group

_PARENTS_IN_A_CELL = 50  # Cells are pooled until this many of their nodes have children.


class Sample:
    """The trees that the model can describe, as counts of children by layer and root degree."""

    def __init__(self, found: Propagations) -> None:
        self.min_size = max(5, found.sure_size)
        sizes, roots = found.rpis["subscribers"], found.roots
        depth, children = shapes(sizes, found.nodes["parent"])
        self.admitted = (sizes >= self.min_size) & (sizes <= TreeModel.max_size)
        if len(found):
            self.admitted &= np.maximum.reduceat(depth, roots) <= TreeModel.max_depth
        self.degrees = children[roots][self.admitted]
        used = np.repeat(self.admitted, sizes) & (depth > 0) & (depth < TreeModel.max_depth)
        group = np.repeat(degree_group(children[roots]), sizes)[used]
        self.cell = (np.minimum(depth[used], LAYERS) - 1) * len(DEGREES) + group
        self.children = children[used]


def fit_tree_model(sample: Sample) -> TreeModel:
    """Maximum likelihood, given that trees below the least size were never seen."""
    parents = np.bincount(sample.cell[sample.children > 0], minlength=LAYERS * len(DEGREES))
    pool = _pools(parents.reshape(LAYERS, -1))
    below = log_moments(sample.children + 1, pool.ravel()[sample.cell], pool.max() + 1)
    moments = np.column_stack([below, log_moments(sample.degrees)])

    def model(mu: np.ndarray, sigma: np.ndarray) -> TreeModel:
        rest = TreeModel(mu[pool].tolist(), sigma[pool].tolist(), min_size=sample.min_size)
        return replace(rest, root_mu=float(mu[-1]), root_sigma=float(sigma[-1]))

    def log_likelihood(mu: np.ndarray, sigma: np.ndarray) -> float:
        seen = max(1 - model(mu, sigma).size_chances(sample.min_size - 1).sum(), 1e-6)
        return DGX(mu, sigma).log_likelihood(moments) - len(sample.degrees) * np.log(seen)

    return model(*fit_together(moments, log_likelihood))


def _pools(parents: np.ndarray) -> np.ndarray:
    """A pool for each [layer, degree group]: neighbours join, and a sparse layer the one above."""
    pool, pools = np.zeros(parents.shape, int), 0
    for layer, counts in enumerate(parents):
        if layer and counts.sum() < _PARENTS_IN_A_CELL:
            pool[layer] = pool[layer - 1]
            continue
        held = 0
        for group, count in enumerate(counts):
            pool[layer, group], held = pools, held + count
            if min(held, counts[group + 1 :].sum()) >= _PARENTS_IN_A_CELL:
                pools, held = pools + 1, 0
        pools += 1
    return pool
