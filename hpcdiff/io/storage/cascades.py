"""Cascades as every model sees them, and their HDF5 file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import h5py
import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.io.storage.hdf5 import create_file, open_file, read_text, to_json, write_text
from hpcdiff.io.storage.inspection import TIME_UNITS, Inspection, declare_kind
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def _declaration(file: Inspection) -> None:
    file.attribute("time_unit", TIME_UNITS)
    file.attribute("fingerprint", str)
    file.document("report", {})
    (events,) = file.array("cascades/time", np.float64, None)
    require(events, "it has no events")
    rows = {side: file.text(f"{side}/id") for side in ("cascades", "nodes")}
    for side, other in ("cascades", "nodes"), ("nodes", "cascades"):
        file.offsets(f"{side}/offset", rows[side], events)
        file.array(f"{other}/partner", np.int32, events, low=0, below=rows[side])
        file.array(f"{side}/delay", np.float32, events, low=0)
        # Both sides hold the same events, so these two ways of adding up their rows agree.
        file.sums({f"{side}/offset": 1, f"{other}/partner": 1}, rows[side] * events)
    file.sums({"cascades/delay": 1, "nodes/delay": -1}, 0)
    if "cascades/began_earlier" in file:
        file.shape("cascades/began_earlier", np.bool, rows["cascades"])
    if "coverage" in file:
        file.array("coverage/quarter", np.int64, None)
        (early,) = file.array("coverage/cascade", np.int64, None, low=0, below=rows["cascades"])
        file.array("coverage/began", np.int64, early)
    if "truth" in file:
        unreached = file.text("truth/unreached_id")
        nodes = rows["nodes"] + unreached
        file.array("truth/block", np.int64, rows["nodes"], low=0, below=nodes)
        file.array("truth/unreached_block", np.int64, unreached, low=0, below=nodes)
        file.array("truth/edges", np.int32, None, 2, low=0, below=nodes)


KIND = declare_kind("cascades", _declaration)

# A NumPy array, or an HDF5 dataset that reads only the slices asked of it.
type Column = np.ndarray | h5py.Dataset


@dataclass(frozen=True)
class Rows:
    """All events, grouped by cascade or by node. Row r has events offset[r]:offset[r + 1]."""

    id: Column  # text; read it with hdf5.read_text
    offset: Column  # int64
    partner: Column  # int32: the event's row on the other side
    delay: Column  # float32: time since the cascade's start

    def __len__(self) -> int:
        return len(self.offset) - 1

    def loaded(self) -> Rows:
        return Rows(read_text(self.id), self.offset[:], self.partner[:], self.delay[:])


@dataclass(frozen=True)
class CascadeData:
    """Rows that interact lie close together, so contiguous ranges make a local partition.

    A cascade's events are in order of time, and a node's in order of cascade row.
    """

    cascades: Rows
    nodes: Rows
    time: Column  # float64, in the order of the cascades' events
    time_unit: str | None  # a key of durations.SECONDS; date-times are seconds since 1970, UTC
    fingerprint: str  # a digest of the ids and events
    report: Mapping[str, object] = field(default_factory=dict)  # what was read, merged and dropped
    # For each cascade, whether it began before its first recorded event. None if not known.
    began_earlier: np.ndarray | None = None

    @property
    def with_true_start(self) -> np.ndarray:
        """The rows of the cascades whose age, duration and early growth can be known."""
        if self.began_earlier is None:
            return np.arange(len(self.cascades))
        return np.flatnonzero(~self.began_earlier)

    @property
    def events(self) -> int:
        return len(self.time)

    def loaded(self) -> CascadeData:
        """The same data, wholly in memory."""
        return replace(
            self, cascades=self.cascades.loaded(), nodes=self.nodes.loaded(), time=self.time[:]
        )


@contextmanager
def create_cascades(
    path: PathLike, data: CascadeData, parameters: Mapping[str, object], seed: int = 0
) -> Iterator[h5py.File]:
    """Write a data file, to which the block may add more, such as a true network."""
    with create_file(path, KIND, parameters, seed) as file:
        write_cascades(file, data)
        yield file


def write_cascades(file: h5py.File, data: CascadeData) -> None:
    """All but the columns that were made in this file."""
    columns = {"cascades/time": data.time, "cascades/began_earlier": data.began_earlier}
    for side, rows in ("cascades", data.cascades), ("nodes", data.nodes):
        write_text(file, f"{side}/id", rows.id)
        columns |= {
            f"{side}/{name}": getattr(rows, name) for name in ("offset", "partner", "delay")
        }
    for name, column in columns.items():
        if isinstance(column, np.ndarray):
            file[name] = column
        elif column is not None and name not in file:
            file.copy(column, name)
    file.attrs.update(
        time_unit=data.time_unit or "", fingerprint=data.fingerprint, report=to_json(data.report)
    )


def summarise(data: CascadeData) -> Report:
    sizes = {"events": data.events, "cascades": len(data.cascades), "nodes": len(data.nodes)}
    return Report(sizes, time_unit=data.time_unit, **data.report)


def copy_additions(path: PathLike, target: h5py.File) -> None:
    """Copy what a data file holds beyond its cascades, such as a true network."""
    with open_file(path, KIND) as file:
        for name in sorted(set(file) - set(target)):
            file.copy(name, target)


@contextmanager
def open_cascades(path: PathLike, world: World | None = None) -> Iterator[CascadeData]:
    """A data file whose columns are read on demand. Collective if it is given a `world`."""
    with open_file(path, KIND, world=world) as file:
        cascades, nodes = (
            Rows(group["id"], group["offset"], group["partner"], group["delay"])
            for group in (file["cascades"], file["nodes"])
        )
        yield CascadeData(
            cascades,
            nodes,
            file["cascades/time"],
            file.attrs["time_unit"] or None,
            file.attrs["fingerprint"],
            json.loads(file.attrs["report"]),
            file["cascades/began_earlier"][:] if "began_earlier" in file["cascades"] else None,
        )
