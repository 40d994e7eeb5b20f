"""Rows of a graph padded to a multiple of one width, so that kernels need no loop for the rest."""

import numpy as np

from hpcdiff.graphs.graph import Graph


def padded_rows(graph: Graph, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and targets. The padding is the node count, which is no node's number.

    The targets end with a spare stretch of padding, so they are never empty.
    """
    degree = graph.out_degree()
    offset = np.concatenate([[0], np.cumsum(-(-degree // width) * width)])
    target = np.full(offset[-1] + width, graph.nodes, np.int32)
    runs = np.stack([degree, np.diff(offset) - degree], axis=1).ravel()
    target[:-width][np.tile([True, False], graph.nodes).repeat(runs)] = graph.target
    return offset, target
