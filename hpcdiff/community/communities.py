"""A model's communities, and their agreement with true labels and with a network's."""

from dataclasses import dataclass

import numpy as np

from hpcdiff.aliases import ColumnName, Columns, PathLike
from hpcdiff.arguments import public
from hpcdiff.community.agreement import agreement
from hpcdiff.community.clustering import cluster
from hpcdiff.community.network_communities import Network
from hpcdiff.community.nodes import ModelSource, node_vectors
from hpcdiff.community.responses import find_responses
from hpcdiff.errors import require
from hpcdiff.graphs.sources import GraphSource
from hpcdiff.io.labels import LabelSource, read_labels
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.sources import CascadeSource
from hpcdiff.io.storage.outputs import as_table, check_outputs
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import split_options
from hpcdiff.report import Report


@dataclass(frozen=True)
class Communities:
    """`labels` follows `node_ids`. Community 0 is the largest."""

    node_ids: np.ndarray
    labels: np.ndarray
    report: Report

    @property
    def k(self) -> int:
        return self.report["communities"]

    def columns(self) -> Columns:
        """The table that `save` writes, fit for pandas.DataFrame."""
        return {"node": self.node_ids, "community": self.labels}

    @public
    def save(self, path: PathLike) -> None:
        from hpcdiff.io.tables.writer import write_table

        write_table(path, self.columns())

    def __repr__(self) -> str:
        return f"Communities({self.k} communities of {len(self.labels)} nodes)"


@public
def communities(
    model: ModelSource,
    k: int | None = None,
    *,
    data: CascadeSource | None = None,
    vectors_only: bool = False,
    truth: LabelSource | None = None,
    label_column: ColumnName | None = None,
    network: GraphSource | None = None,
    output: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    comm: Comm = None,
    **reading: object,
) -> Communities:
    """Cluster the nodes of a model file, a Model, a fitted estimator or an array of vectors.

    Without `k`, the number is chosen. The labels are then corrected by the responses in `data`,
    or else in the training data if it can be found, unless `vectors_only`. `truth` and `network`
    are only compared with the result: each is the user's own, or a file from `generate_sbm`.
    """

    def find() -> Communities:
        split_options(reading, ReadOptions)
        require(data is None or not vectors_only, "give either data or vectors_only, not both")
        require(data is not None or not reading, f"{', '.join(reading)}: no data was given")
        require(truth is not None or label_column is None, "a label column needs true labels")
        nodes = node_vectors(model, with_responses=data is None and not vectors_only)
        trained_on = nodes.model.origin.paths if nodes.model else None
        check_outputs((output, as_table), inputs=[model, data, truth, network, trained_on])
        responses, whence = (
            (None, "not wanted") if vectors_only else find_responses(nodes, data, reading)
        )
        true = None if truth is None else read_labels(truth, nodes.id, label_column)
        graph = None if network is None else Network(network, nodes.id)
        labels, silhouette = cluster(nodes.vector, k, seed, threads, responses, nodes.activity)
        sizes = np.bincount(labels)
        report = {
            "nodes": len(labels),
            "communities": len(sizes),
            "chosen": k is None,
            "corrected_by_responses": responses is not None,
            "responses": whence,
            "silhouette": silhouette,
            "largest": int(sizes[0]),
            "median": float(np.median(sizes)),
            "smallest": int(sizes[-1]),
        }
        others = {}
        if true is not None:
            report |= true.coverage()
            others["truth"] = true.code
        if graph is not None:
            others |= graph.communities(seed)
        result = Communities(nodes.id, labels, Report(report | _compared(labels, others)))
        if output is not None:
            result.save(output)
        return result

    with joined(comm) as world:
        return world.on_root(find)


def _compared(labels: np.ndarray, others: dict[str, np.ndarray]) -> Report:
    """Each pair of labellings is scored on the nodes that both cover."""
    if not others:
        return Report()
    methods = {"model": labels, **others}
    scores = {}
    for place, (name, first) in enumerate(methods.items()):
        for other, second in list(methods.items())[place:]:
            both = (first >= 0) & (second >= 0)
            require(both.any(), "none of the labelled nodes is in the network")
            scores[name, other] = scores[other, name] = agreement(first[both], second[both])
    report = Report(scores.get(("model", "truth"), {}))
    if others.keys() - {"truth"}:
        for score in "ars", "ami":
            report[f"pairwise_{score}"] = [
                {"method": name, "communities": len(np.unique(codes[codes >= 0]))}
                | {other: scores[name, other][score] for other in methods}
                for name, codes in methods.items()
            ]
    return report
