"""What `predict_next` returns."""

from dataclasses import dataclass

import numpy as np

from hpcdiff.aliases import Columns, PathLike
from hpcdiff.arguments import public
from hpcdiff.report import Report

_ROWS_PER_BATCH = 2**20


@dataclass(frozen=True, eq=False)
class Candidates:
    """`nodes` and `scores` have a row for each of `cascade_ids`, the likeliest node first.

    `nodes` holds positions in `node_ids`, and -1 where a cascade has no node left.
    """

    cascade_ids: np.ndarray
    node_ids: np.ndarray
    nodes: np.ndarray
    scores: np.ndarray
    report: Report

    def columns(self, cascades: slice = slice(None)) -> Columns:
        """The table that `save` writes, fit for pandas.DataFrame."""
        table = self._by_position(cascades)
        ids = self.cascade_ids[cascades][table["cascade"]], self.node_ids[table["node"]]
        return table | {"cascade": ids[0], "node": ids[1]}

    def _by_position(self, cascades: slice) -> dict[str, np.ndarray]:
        nodes, scores = self.nodes[cascades], self.scores[cascades]
        listed = nodes >= 0
        row, place = np.nonzero(listed)
        return {"cascade": row, "rank": place + 1, "node": nodes[listed], "score": scores[listed]}

    @public
    def save(self, path: PathLike) -> None:
        from hpcdiff.io.ids import as_arrow
        from hpcdiff.io.tables.writer import coded, table_writer

        node_ids, step = as_arrow(self.node_ids), 1 + _ROWS_PER_BATCH // self.nodes.shape[1]
        with table_writer(path) as write:
            for start in range(0, len(self.nodes), step):
                table = self._by_position(cascades := slice(start, start + step))
                cascade = coded(self.cascade_ids[cascades], table["cascade"])
                write(table | {"cascade": cascade, "node": coded(node_ids, table["node"])})

    def __repr__(self) -> str:
        return f"Candidates({self.nodes.shape[1]} nodes for each of {len(self.nodes)} cascades)"
