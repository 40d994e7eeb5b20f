"""The user's labels for nodes, such as true communities or regions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff.aliases import ColumnName, TableSource
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.storage.truth import read_truth
from hpcdiff.io.tables.fields import Field

# A table of (node, label), a mapping or series from node to label, or a generated file.
type LabelSource = TableSource | Mapping[Any, object]

_LABEL_NAMES = "community", "group", "block", "class", "cluster", "department", "region", "language"


def find_rows(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each wanted id is among the others, or -1."""
    if np.array_equal(wanted, among):
        return np.arange(len(wanted))
    row_of = dict(zip(among.tolist(), range(len(among)), strict=True))
    return np.fromiter((row_of.get(name, -1) for name in wanted.tolist()), np.int64, len(wanted))


@dataclass(frozen=True)
class Labels:
    code: np.ndarray  # for each node, a position in `names`, or -1 if it has no label
    names: np.ndarray
    unmatched: int = 0  # labels for ids that are not among the nodes

    def coverage(self) -> dict[str, int]:
        return {"labelled_nodes": int(self.known.sum()), "labels_of_unknown_nodes": self.unmatched}

    @property
    def known(self) -> np.ndarray:
        return self.code >= 0


def read_labels(source: LabelSource, ids: np.ndarray, column: ColumnName | None = None) -> Labels:
    """The labels of these nodes."""
    if isinstance(source, str | os.PathLike) and is_hdf5(source):
        require(column is None, f"{source} has one label for each node, so name no column")
        truth = read_truth(source)
        labelled = np.concatenate([truth.id, truth.unreached_id])
        code = np.concatenate([truth.block, truth.unreached_block])
        names = np.arange(code.max() + 1).astype(str).astype(object)
    else:
        labelled, code, names = _from_table(source, column)
    rows = find_rows(ids, labelled)
    require((code >= 0).any(), "no node has a label: the column of labels is empty")
    matched = np.where(rows >= 0, code[rows], -1)
    labels = Labels(matched, names, int((code >= 0).sum() - (matched >= 0).sum()))
    if not labels.known.any():
        raise HpcdiffError(
            f"no node has a label: the labels are for ids such as {labelled[0]!r}, "
            f"and the nodes have ids such as {ids[0]!r}"
        )
    return labels


def _from_table(source: Any, column: ColumnName | None) -> tuple[np.ndarray, ...]:
    from hpcdiff.io.tables.reader import read_table

    is_series = hasattr(source, "items") and getattr(source, "ndim", 0) == 1
    if is_series or (isinstance(source, Mapping) and all(map(_is_scalar, source.values()))):
        source = {"node": list(source.keys()), "label": [label for _, label in source.items()]}
    fields = [
        Field("node", aliases=("id", "node_id", "user", "site", "source", "name"), position=0),
        Field(
            "label",
            "id",
            _LABEL_NAMES,
            position=1,
            blanks=True,
            option="--label-column",
            chosen=column,
        ),
    ]
    if column is None:  # Taking the names from the other end finds a second column of labels.
        fields.append(Field("rival_label", "text", _LABEL_NAMES[::-1], optional=True))
    table = read_table(source, fields)
    several = "the labels have several columns that could be meant; name one with --label-column"
    require("rival_label" not in table, several)
    labelled, names = table.ids("node"), table.ids("label")
    given = (names != "")[table["label"]]
    code = np.full(len(labelled), -1, np.int32)
    code[table["node"][given][::-1]] = table["label"][given][::-1]
    agrees = ~given | (code[table["node"]] == table["label"])
    table.require(agrees, "this node has another label in an earlier row")
    return labelled, code, names


def _is_scalar(value: object) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")
