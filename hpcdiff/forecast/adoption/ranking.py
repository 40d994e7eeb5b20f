"""The nodes that score highest for each cascade, without the whole matrix of scores."""

import numpy as np

from hpcdiff._ext import vectorised
from hpcdiff.embedding.tables import aligned_zeros


class Ranking:
    """A node's score is its `prior` plus the product of its vector with the cascade's."""

    def __init__(self, prior: np.ndarray, vectors: np.ndarray, path: str) -> None:
        self._kernel = vectorised("highest", path)
        # With the likeliest nodes first, few of the later ones disturb a list.
        order = np.argsort(-prior, kind="stable").astype(np.int32)
        self._place, self._node = np.argsort(order).astype(np.int32), np.append(order, np.int32(-1))
        side = self._kernel.PANEL_ROWS
        self._panels = aligned_zeros(-(-len(order) // side), vectors.shape[1] + 1, side)
        self._panels[-1, -1] = -np.inf
        for panel, start in zip(self._panels, range(0, len(order), side), strict=True):
            nodes = order[start : start + side]
            panel[:-1, : len(nodes)], panel[-1, : len(nodes)] = vectors[nodes].T, prior[nodes]

    def best(
        self, vectors: np.ndarray, offset: np.ndarray, responders: np.ndarray, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and scores, a row for each cascade. A list that runs out of nodes ends in -1s."""
        count = len(vectors)
        queries = np.ones((count + self._kernel.GROUP_QUERIES, self._panels.shape[1]), np.float32)
        queries[:count, :-1] = vectors
        places, scores = (np.empty((count, top), kind) for kind in (np.int32, np.float32))
        self._kernel.highest(queries, self._panels, offset, self._place[responders], places, scores)
        return self._node[places], scores
