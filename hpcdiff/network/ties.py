"""Networks that the user knows: ties to fit, or a truth to score against."""

import os
from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.encounters import precedences
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import GraphSource, load_graph
from hpcdiff.io.labels import find_rows
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.storage.truth import read_truth
from hpcdiff.network.arcs import Arcs, find, keys
from hpcdiff.network.events import Events, Timeline
from hpcdiff.report import Report

_TOP = 1000
_COUNTED_SPAN = 4096


@dataclass(frozen=True)
class Ties:
    ids: np.ndarray  # the data's nodes, and then those that only the graph has
    key: np.ndarray  # rising


def read_ties(source: GraphSource, ids: np.ndarray, directed: bool | None, what: str) -> Ties:
    if isinstance(source, str | os.PathLike) and is_hdf5(source):
        truth = read_truth(source)
        names = np.concatenate([truth.id, truth.unreached_id])
        source = Graph.from_edges(len(names), *truth.edges.T, directed=False, ids=names)
    graph = load_graph(source, directed).stored()
    require(graph.arcs, f"the {what} has no edges")
    names = graph.names(np.arange(graph.nodes))
    row = find_rows(names, ids)
    require(
        (row >= 0).any(),
        f"the {what} has ids such as {names[0]!r}, and none of the data's, such as {ids[0]!r}",
    )
    unseen = np.flatnonzero(row < 0)
    row[unseen] = len(ids) + np.arange(len(unseen))
    key = np.sort(keys(row[graph.source()], row[graph.target]))
    return Ties(np.concatenate([ids, names[unseen]]), key)


def score(listed: np.ndarray, truth: Ties, timeline: Timeline, events: Events) -> Report:
    """The share of true arcs among the first of the `listed` keys, and among the pairs that
    most often came in order. A list that is too short is wrong for the rest.
    """
    true = Arcs.unknown(len(truth.ids), truth.key)
    hits = find(listed, true.key) >= 0
    seen = true.only((true.source < timeline.nodes) & (true.target < timeline.nodes))
    now = timeline.offset[events.cascade] + timeline.earlier[events.row]
    earliest = np.maximum(timeline.offset[events.cascade], now - _COUNTED_SPAN)
    counted = precedences(events.offset, earliest, now, timeline.member, seen.offset, seen.source)
    pairs, true_pairs = np.pad(counted[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))

    def precisions(top: int) -> tuple[float, float]:
        return float(hits[:top].sum() / top), float(np.interp(top, pairs, true_pairs) / top)

    report = Report(arcs=len(true))
    report["precision"], report["counting_precision"] = precisions(len(true))
    if len(true) > _TOP:
        report[f"top_{_TOP}"], report[f"counting_top_{_TOP}"] = precisions(_TOP)
    report["listed_true"] = float(hits.mean()) if len(hits) else None
    report["recall"] = float(hits.sum() / len(true))
    return report
