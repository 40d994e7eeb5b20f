"""The Information Cascade Model: a branching process whose degrees depend on depth and root."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import hpcdiff._ext.call_models as kernel
from hpcdiff.errors import require
from hpcdiff.gossip.dgx import DGX, MU_RANGE, SIGMA_RANGE
from hpcdiff.gossip.fitted import FITTED, fitted_values, given, overridable
from hpcdiff.gossip.sweep_figures import tree_classes
from hpcdiff.gossip.topology import TOPOLOGIES
from hpcdiff.gossip.tree_theory import class_chances, size_chances
from hpcdiff.simulation.model import Batch, Model, Table

LAYERS = 3  # Deeper nodes behave like those at this depth.
DEGREES = (1, 2, 3, 4, 5, 7, 11)  # A root's degree counts as the largest of these that it reaches.

_ROWS_IN_A_BATCH = 2**21
_LEAST_ADMITTED = 1e-4
_TRENDS = {"child_mu": -0.5, "child_sigma": 0.9, "depth_slope": -0.5, "degree_slope": -0.7}


@dataclass(frozen=True)
class TreeModel:
    """A node at depth h has one child fewer than a draw from DGX(mu[h - 1][g], sigma[h - 1][g]).

    g is the place of the root's degree among DEGREES.
    """

    mu: list[list[float]]
    sigma: list[list[float]]
    root_mu: float = 1.0
    root_sigma: float = 0.7
    min_size: int = 5
    max_size: int = 500
    max_depth: int = 20

    def size_chances(self, largest: int) -> np.ndarray:
        """The chance of each size up to `largest`, before any tree is rejected."""
        return size_chances(*self._branching(largest))

    def class_chances(self) -> np.ndarray:
        """The chance of each [topology, size] among admitted trees."""
        chances = class_chances(*self._branching(self.max_size))
        chances[:, : self.min_size] = 0
        return chances / chances.sum()

    def __call__(self, key: int, first: int, count: int, record: Collection[str]) -> Batch:
        room = _ROWS_IN_A_BATCH * ("trees" in record)
        trees, parent = kernel.trees(
            key, first, count, *self._draws, self.min_size, self.max_size, room
        )
        batch = Batch(trees)
        if "trees" in record:
            tree = np.repeat(np.arange(len(batch)), trees["size"])
            node = np.arange(len(parent)) - np.flatnonzero(parent < 0)[tree]
            batch.tables["trees"] = {"run": first + tree, "node": node, "parent": parent}
        return batch

    def _layers(self) -> np.ndarray:
        """The row of mu and sigma for each depth at which nodes may have children."""
        return np.minimum(np.arange(self.max_depth - 1), LAYERS - 1)

    def _branching(self, largest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counts = np.arange(largest)
        children = DGX(np.array(self.mu), np.array(self.sigma)).pmf(counts + 1)[self._layers()]
        return DGX(self.root_mu, self.root_sigma).pmf(counts), degree_group(counts), children

    @cached_property
    def _draws(self) -> tuple[kernel.Draws, kernel.Draws, np.ndarray]:
        row = self._layers()[:, None] * len(DEGREES) + degree_group(np.arange(self.max_size + 1))
        root = kernel.Draws(DGX(self.root_mu, self.root_sigma).draw_table())
        below = kernel.Draws(DGX(np.array(self.mu), np.array(self.sigma)).draw_table())
        return root, below, row.astype(np.int32)


def degree_group(degree: np.ndarray) -> np.ndarray:
    return np.searchsorted(DEGREES[1:], degree, "right")


def tree_model(values: Mapping[str, Any]) -> TreeModel:
    chosen = given(values)
    trends = {name: chosen.pop(name) for name in _TRENDS if name in chosen}
    if values.get("fitted") is None:
        model = _from_trends(**{**_TRENDS, **trends})
    else:
        require(not trends, f"a fit has its own mu and sigma, so leave out {', '.join(trends)}")
        model = TreeModel(**fitted_values(values["fitted"], "tree"))
    model = replace(model, **chosen)
    require(model.min_size <= model.max_size, "min_size is above max_size")
    # The smallest admitted sizes nearly always settle this, at far less cost than all would.
    require(
        any(
            model.size_chances(min(reach, model.max_size))[model.min_size :].sum() > _LEAST_ADMITTED
            for reach in (model.min_size + 20, 1000)
        ),
        f"fewer than 1 tree in {1 / _LEAST_ADMITTED:,.0f} would have {model.min_size} to "
        f"{min(model.max_size, 1000)} nodes; change the mus, or min_size and max_size",
    )
    return model


def _from_trends(
    child_mu: float, child_sigma: float, depth_slope: float, degree_slope: float
) -> TreeModel:
    mu = child_mu + depth_slope * np.arange(LAYERS)[:, None] + degree_slope * np.log(DEGREES)
    return TreeModel(mu.tolist(), np.full_like(mu, child_sigma).tolist())


_parameter = partial(overridable, {**vars(TreeModel), **_TRENDS})

SHAPE = (
    _parameter("root_mu", "mu of d, the root's children", **MU_RANGE),
    _parameter("root_sigma", "sigma of d", **SIGMA_RANGE),
    _parameter("child_mu", "mu of 1 + the children at depth 1, when d is 1", **MU_RANGE),
    _parameter("child_sigma", "their sigma, at every depth", **SIGMA_RANGE),
    _parameter("depth_slope", "added to mu at depth 2, and again at 3", low=-100, high=100),
    _parameter("degree_slope", "times ln d, added to mu", low=-100, high=100),
)

GOSSIP_TREE = Model(
    name="gossip-tree",
    summary="cascades of calls as a branching process",
    example="hpcdiff simulate gossip-tree --root-mu 1.2 --runs 100000 -o trees.csv",
    parameters=(
        *SHAPE,
        _parameter("min_size", "smaller trees are drawn again", int, low=5, high=1000),
        _parameter("max_size", "larger trees are drawn again", int, low=5, high=100_000),
        _parameter("max_depth", "nodes at this depth have no children", int, low=1, high=100),
        FITTED,
    ),
    prepare=lambda _, values: tree_model(values),
    uses_graph=False,
    default_runs=100_000,
    outputs={"trees": Table("each node's parent, with nodes numbered layer by layer")},
    labels={"topology": TOPOLOGIES},
    figures={"classes": tree_classes},
)
