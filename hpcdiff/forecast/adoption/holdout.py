"""Which responses can be hidden from a model without its having learned them."""

import numpy as np

from hpcdiff.embedding.model import Model
from hpcdiff.errors import require
from hpcdiff.io.labels import find_rows
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.io.storage.hdf5 import read_text
from hpcdiff.report import Report

RECALL_AT = 20


def require_unlearned(model: Model, data: CascadeData, share: float, seed: int) -> None:
    """With one seed, a smaller share draws a part of what a larger one does."""
    kept_out = model.parameters.get("holdout", 0)
    cure = f"use --holdout {kept_out} with seed {model.seed}, or " if kept_out else ""
    require(
        data.fingerprint != model.data_fingerprint or (share <= kept_out and seed == model.seed),
        "the model was trained on responses that --holdout would hide, so recall would be "
        f"inflated; {cure}train with --holdout {share} --seed {seed}, or give other cascades",
    )


def recall_report(model: Model, data: CascadeData, hidden: int, hits: np.ndarray) -> Report:
    """`hits` are the model's and popularity's."""
    require(hidden, "no response was hidden; raise --holdout, or use cascades with later responses")
    report = Report(hidden=hidden)
    for name, count in zip(("recall", "popularity_recall"), hits.tolist(), strict=True):
        report[f"{name}_at_{RECALL_AT}"] = count / hidden
    if data.fingerprint != model.data_fingerprint:
        seen = find_rows(read_text(data.cascades.id), model.arrays["cascades/id"]) >= 0
        if seen.any():
            report["caution"] = (
                f"{seen.sum()} of these cascades have ids that the model was trained on. If they "
                "are the same cascades, it has learned hidden responses, and recall is inflated"
            )
    return report
