"""The rapid propagations (RPIs) that were found, as tables, cascades and a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.gossip.records import Ids, id_text
from hpcdiff.gossip.topology import PUBLISHED_SHARES, TOPOLOGIES
from hpcdiff.io.storage.cascades import CascadeData, create_cascades
from hpcdiff.io.storage.outputs import names_hdf5
from hpcdiff.report import Report

if TYPE_CHECKING:
    import pyarrow as pa

type ArrowTable = pa.Table


@dataclass(frozen=True, repr=False)
class Propagations:
    """RPIs in order of their first calls. The arrays hold codes; the tables hold ids."""

    rpis: Mapping[str, np.ndarray]  # calls, subscribers, topology, leader (or -1), end
    # subscriber, parent, time: each tree's nodes in the order they were informed. A parent is
    # a place within its tree, and -1 for the source.
    nodes: Mapping[str, np.ndarray]
    records: Mapping[str, int]  # what was read, dropped and merged
    settings: Mapping[str, Any]
    time_unit: str | None
    ids: Ids

    def __len__(self) -> int:
        return len(self.rpis["calls"])

    def __repr__(self) -> str:
        return f"Propagations({len(self):,} RPIs in {self.records['calls']:,} calls)"

    @property
    def roots(self) -> np.ndarray:
        """Each tree's first row in `nodes`."""
        return np.cumsum(self.rpis["subscribers"], dtype=np.int64) - self.rpis["subscribers"]

    @property
    def starts(self) -> np.ndarray:
        return self.nodes["time"][self.roots]

    @property
    def sure_size(self) -> int:
        """From this size on, every tree is an RPI. Smaller ones need a repeated call."""
        return max(self.settings["min_subscribers"], self.settings["min_calls"] + 1)

    @property
    def report(self) -> Report:
        counts = np.bincount(self.rpis["topology"], minlength=len(TOPOLOGIES)).tolist()
        return Report(
            {**self.records, **self.settings},
            time_unit=self.time_unit,
            rpis=len(self),
            calls_in_rpis=int(self.rpis["calls"].sum()),
            largest=int(self.rpis["subscribers"].max(initial=0)),
            leaders=len(self.leader_counts()[0]),
            topologies=[
                {
                    "topology": name,
                    "rpis": count,
                    "share": count / len(self) if len(self) else None,
                    "published": published,
                }
                for (name, published), count in zip(PUBLISHED_SHARES.items(), counts, strict=True)
            ],
        )

    summary = report

    def leader_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The leaders' codes, rising, and the RPIs that each led."""
        return np.unique(self.rpis["leader"][self.rpis["leader"] >= 0], return_counts=True)

    def table(self) -> ArrowTable:
        """One row for each RPI."""
        source, leader = self._ids(self.nodes["subscriber"][self.roots], self.rpis["leader"])
        return _table(
            rpi=np.arange(len(self)),
            calls=self.rpis["calls"],
            subscribers=self.rpis["subscribers"],
            topology=_table(names=TOPOLOGIES)["names"].take(self.rpis["topology"]),
            source=source,
            leader=leader,
            start=self.starts,
            end=self.rpis["end"],
        )

    def leaders(self) -> ArrowTable:
        """One row for each dissemination leader, those who led most first."""
        codes, counts = self.leader_counts()
        led = self.rpis["leader"] >= 0
        others = self.rpis["subscribers"][led] - 1
        reached = np.bincount(self.rpis["leader"][led], others)[codes].astype(np.int64)
        order = np.lexsort((-reached, -counts))
        return _table(leader=self._ids(codes[order])[0], rpis=counts[order], reached=reached[order])

    def trees(self) -> ArrowTable:
        """One row for each subscriber in an RPI, with the start of the call that informed them."""
        rpi = self._rpi_of_nodes()
        subscriber, parent = self.nodes["subscriber"], self.nodes["parent"]
        informer = np.where(parent < 0, -1, subscriber[self.roots[rpi] + parent])
        node, informer = self._ids(subscriber, informer)
        return _table(cascade=rpi, node=node, time=self.nodes["time"], parent=informer)

    def cascades(self) -> CascadeData:
        """The trees as cascades, ready for training."""
        from hpcdiff.io.arranging.build import build_cascades

        require(len(self), "there are no RPIs to make cascades of")
        codes, node = np.unique(self.nodes["subscriber"], return_inverse=True)
        ids, rpi, time = self._ids(codes)[0], self._rpi_of_nodes(), self.nodes["time"]
        return build_cascades(np.arange(len(self)), ids, rpi, node, time, self.time_unit)

    @public
    def save(self, path: PathLike) -> None:
        _write(path, self.table())

    @public
    def save_leaders(self, path: PathLike) -> None:
        _write(path, self.leaders())

    @public
    def save_cascades(self, path: PathLike) -> None:
        """A data file if `path` ends in .h5, and otherwise the table of trees."""
        if names_hdf5(path):
            with create_cascades(path, self.cascades(), self.settings):
                pass
        else:
            _write(path, self.trees())

    def _rpi_of_nodes(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.rpis["subscribers"])

    def _ids(self, *columns: np.ndarray) -> list[pa.Array]:
        """Columns of equal length, looked up together since the ids may have to be read."""
        text, rows = id_text(self.ids, np.concatenate(columns)), len(columns[0])
        return [text.slice(rows * place, rows) for place in range(len(columns))]


def _table(**columns: object) -> ArrowTable:
    import pyarrow as pa

    return pa.table(columns)


def _write(path: PathLike, table: ArrowTable) -> None:
    from hpcdiff.io.tables.writer import write_table

    write_table(path, dict(zip(table.column_names, table.columns, strict=True)))
