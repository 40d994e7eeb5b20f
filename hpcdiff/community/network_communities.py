"""The four classic algorithms, which are given the network that the model never sees."""

import os
import random

import numpy as np

from hpcdiff.errors import import_extra, require
from hpcdiff.graphs.sources import GraphSource, load_graph
from hpcdiff.io.labels import find_rows
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.storage.truth import read_truth
from hpcdiff.progress import note
from hpcdiff.rng import stream_key

# Each with the most edges that it is given: the first two take hours not far beyond.
ALGORITHMS = {
    "fast greedy": (lambda graph: graph.community_fastgreedy().as_clustering(), 500_000),
    "leading eigenvector": (lambda graph: graph.community_leading_eigenvector(), 500_000),
    "label propagation": (lambda graph: graph.community_label_propagation(), float("inf")),
    "multilevel": (lambda graph: graph.community_multilevel(), float("inf")),
}


class Network:
    """An undirected, unweighted network, read and matched to the model's nodes."""

    def __init__(self, source: GraphSource, ids: np.ndarray) -> None:
        self._igraph = import_extra("igraph", "analysis")
        network_ids, edges = _read(source)
        self._rows = find_rows(ids, network_ids)
        require(
            (self._rows >= 0).any(),
            f"the network has ids such as {network_ids[0]!r}, and none of the model's, "
            f"such as {ids[0]!r}",
        )
        # Given an array, igraph converts it by a call that NumPy has deprecated.
        pairs = memoryview(np.ascontiguousarray(edges, np.intp))
        self._graph = self._igraph.Graph(len(network_ids), pairs)

    def communities(self, seed: int) -> dict[str, np.ndarray]:
        """Each algorithm's labels for the model's nodes; -1 where the network lacks the node."""
        found = {}
        for name, (run, most_edges) in ALGORITHMS.items():
            if self._graph.ecount() > most_edges:
                note(f"hpcdiff: {name} is left out: it is too slow beyond {most_edges:,} edges")
                continue
            self._igraph.set_random_number_generator(random.Random(stream_key(seed, name)))
            try:
                membership = np.array(run(self._graph).membership)
                found[name] = np.where(self._rows >= 0, membership[self._rows], -1)
            except self._igraph.InternalError as error:  # The eigensolver may not converge.
                note(f"hpcdiff: {name} is left out: {error}")
            finally:
                self._igraph.set_random_number_generator(random)
        return found


def _read(source: GraphSource) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(source, str | os.PathLike) and is_hdf5(source):
        truth = read_truth(source)
        return np.concatenate([truth.id, truth.unreached_id]), truth.edges
    graph = load_graph(source, directed=False).stored()
    edges = np.stack([graph.source(), graph.target], axis=1)
    return graph.names(np.arange(graph.nodes)), edges[edges[:, 0] < edges[:, 1]]
