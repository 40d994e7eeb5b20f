"""Joining what consecutive runs gave."""

from collections.abc import Sequence

import numpy as np

from hpcdiff.aliases import Columns
from hpcdiff.simulation.model import Batch


def joined_batches(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    whole = Batch(joined_columns([batch.scalars for batch in batches]))
    for name in batches[0].tables:
        whole.tables[name] = joined_columns([batch.tables[name] for batch in batches])
    for batch in batches:
        add_totals(whole.totals, batch.totals)
    return whole


def joined_columns(parts: Sequence[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def add_totals(totals: Columns, more: Columns) -> None:
    for name, array in more.items():
        longer, shorter = totals.get(name, array[..., :0]), array
        if longer.shape[-1] < shorter.shape[-1] or name not in totals:
            longer, shorter = shorter.astype(np.int64), longer
        longer[..., : shorter.shape[-1]] += shorter
        totals[name] = longer
