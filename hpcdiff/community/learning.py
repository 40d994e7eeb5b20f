"""How the communities come to agree with the truth while a model trains."""

import numpy as np

from hpcdiff.aliases import ColumnName
from hpcdiff.arguments import public
from hpcdiff.community.agreement import agreement
from hpcdiff.community.clustering import cluster
from hpcdiff.community.nodes import node_vectors
from hpcdiff.embedding.estimator import CascadeEmbedding, Embedding
from hpcdiff.embedding.model import Model, SpreadModel
from hpcdiff.errors import require
from hpcdiff.io.labels import Labels, LabelSource, read_labels
from hpcdiff.io.sources import CascadeSource
from hpcdiff.parallel.world import Comm, joined


@public
def agreement_by_epoch(
    source: CascadeSource,
    truth: LabelSource,
    k: int | None = None,
    *,
    estimator: Embedding | None = None,
    label_column: ColumnName | None = None,
    seed: int = 0,
    comm: Comm = None,
    **reading: object,
) -> list[dict[str, float]]:
    """Fit `estimator`, and cluster its vectors after epochs 1, 2, 4, 8… and the last.

    Returns rows of epoch, ars and ami. `k` is by default the number of true labels.
    """
    estimator = CascadeEmbedding(seed=seed) if estimator is None else estimator
    require(isinstance(estimator, Embedding), f"estimator must be an embedding, not {estimator!r}")
    rows: list[dict[str, float]] = []
    labels: Labels | None = None

    def score(model: Model) -> dict[str, float]:
        nonlocal labels
        labels = labels or read_labels(truth, model.node_ids, label_column)
        true = labels.code[labels.known]
        nodes, count = node_vectors(model), len(np.unique(true)) if k is None else k
        found = cluster(nodes.vector, count, seed, events=nodes.activity)[0]
        return {"epoch": len(model.history), **agreement(found[labels.known], true)}

    with joined(comm) as world:

        def after_epoch(spread: SpreadModel) -> None:
            if len(spread.history).bit_count() == 1:
                model = spread.gathered()
                rows.append(world.on_root(lambda: score(model)))

        final = estimator.fit(source, None, comm=world, on_epoch=after_epoch, **reading).model_
        if len(final.history) > rows[-1]["epoch"]:
            rows.append(world.on_root(lambda: score(final)))
    return rows
