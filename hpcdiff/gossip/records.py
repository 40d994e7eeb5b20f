"""Call records from users' tables or from a calls file, shared out among the ranks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from hpcdiff.aliases import ColumnName, PathLike, TableSource
from hpcdiff.arguments import public
from hpcdiff.durations import SECONDS
from hpcdiff.errors import require
from hpcdiff.io.read_options import TableOptions, column_setting
from hpcdiff.io.storage.hdf5 import create_file, is_hdf5, open_file, read_text, write_text
from hpcdiff.io.storage.inspection import TIME_UNITS, Inspection, declare_kind
from hpcdiff.io.storage.outputs import as_results, check_outputs
from hpcdiff.memory import require_memory
from hpcdiff.parallel.exchange import recut
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.parameters import setting, split_options
from hpcdiff.report import Report

if TYPE_CHECKING:
    import pyarrow as pa

ROLES = ("caller", "callee", "start", "duration", "end", "caller_cell", "callee_cell")
CELLS = ("caller_cell", "callee_cell")
BYTES_PER_CALL = 72
_STORED = tuple(role for role in ROLES if role != "end")

type CallSource = TableSource | Calls
# Arrow text, the calls file that holds it, or None if the codes are the ids.
type Ids = pa.Array | PathLike | None


def _declaration(file: Inspection) -> None:
    file.attribute("time_unit", TIME_UNITS)
    codes = file.attribute("codes", range(2**31))
    file.attribute("subscribers", range(codes + 1))
    (rows,) = file.array("calls/start", np.float64, None)
    for party in "caller", "callee":
        file.array(f"calls/{party}", np.int32, rows, low=0, below=codes)
    if "calls/duration" in file:
        file.array("calls/duration", np.float64, rows)
    for name in (cell for cell in CELLS if f"calls/{cell}" in file):
        file.array(f"calls/{name}", np.int32, rows, low=-1)
    if "subscribers" in file:
        file.text("subscribers/id", codes)


KIND = declare_kind("calls", _declaration)


@dataclass(kw_only=True, eq=False)
class CallOptions(TableOptions):
    duration_unit: str | None = setting(
        str, None, "the unit of durations (default: the times')", choices=tuple(SECONDS)
    )
    caller_column: ColumnName | None = column_setting("caller")
    callee_column: ColumnName | None = column_setting("callee")
    start_column: ColumnName | None = column_setting("start")
    duration_column: ColumnName | None = column_setting("duration")
    end_column: ColumnName | None = column_setting("end")
    caller_cell_column: ColumnName | None = column_setting("caller's cell")
    callee_cell_column: ColumnName | None = column_setting("callee's cell")


@dataclass(frozen=True)
class Calls:
    """This rank's share of the rows, as they were given. Subscribers and cells are codes.

    Codes follow the order of the ids, so that neither depends on the order of the rows.
    """

    # caller, callee (int32), start (float64) and, if known, duration and cells (-1 for none)
    columns: Mapping[str, np.ndarray]
    codes: int  # every subscriber's code is below this
    subscribers: int
    time_unit: str | None
    ids: Ids = field(default=None, repr=False)  # on the root
    ranks: int = 1  # among which the rows are shared
    unused: Mapping[str, int] = field(default_factory=dict)  # a file's other lines, by reason

    def __len__(self) -> int:
        return len(self.columns["start"])

    def timed(self) -> tuple[np.ndarray, ...]:
        """Caller, callee, start and duration, which is 0 for messages."""
        duration = self.columns.get("duration", np.broadcast_to(0.0, len(self)))
        return self.columns["caller"], self.columns["callee"], self.columns["start"], duration

    def seconds(self, work: str) -> float:
        """The seconds in one unit of time."""
        require(self.time_unit, f"{work} needs the unit of the times; name it with --time-unit")
        return SECONDS[str(self.time_unit)]


def id_text(ids: Ids, codes: np.ndarray) -> pa.Array:
    """The ids that `codes` stand for, as `Calls.ids` has them. Code -1 is null."""
    import pyarrow as pa

    from hpcdiff.io.ids import as_text

    rows = pa.array(codes, mask=codes < 0)
    if ids is None:
        return as_text(rows)
    if not isinstance(ids, pa.Array):
        with open_file(ids, KIND) as file:
            column = file["subscribers/id"]
            ids = pa.array(column[:] if column.dtype.kind == "S" else read_text(column))
    return as_text(cast(pa.Array, ids).take(rows))


@public
def read_calls(source: CallSource, comm: Comm = None, **options: object) -> Calls:
    """Read a calls file, a path or paths, a data frame, an Arrow table or a dict of columns.

    The options are time_unit, duration_unit, date_format and ROLE_column for each of ROLES.
    With several ranks the root's `source` counts, and each rank returns its share.
    """
    (given,) = split_options(options, CallOptions)
    with joined(comm) as world:
        ranks = world.broadcast(source.ranks if isinstance(source, Calls) else None)
        if ranks == world.size:
            return _with_unit(cast(Calls, source), given, "the calls")
        require(ranks in (None, 1), f"these calls are shared among {ranks} ranks; pass their comm")
        only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
        if path := world.broadcast(only if world.is_root and is_hdf5(only) else None):
            return _with_unit(_read_share(str(path), world), given, str(path))
        return _read_and_share(source, given, world)


@public
def import_calls(
    source: CallSource, output: PathLike, comm: Comm = None, **options: object
) -> Report:
    """Write `source` as a calls file, of which each rank later reads only its share."""

    def write() -> Report:
        check_outputs((output, as_results), inputs=[source])
        calls = read_calls(source, None, **options)
        write_calls_file(output, calls, options)
        sizes = Report(rows=len(calls), subscribers=calls.subscribers, **calls.unused)
        return Report(sizes, columns=list(calls.columns), time_unit=calls.time_unit)

    with joined(comm) as world:
        return world.on_root(write)


def write_calls_file(
    path: PathLike, calls: Calls, parameters: Mapping[str, object], seed: int = 0
) -> None:
    with create_file(path, KIND, parameters, seed) as file:
        for name, column in calls.columns.items():
            file[f"calls/{name}"] = column
        if calls.ids is not None:
            ids = id_text(calls.ids, np.arange(calls.codes))
            write_text(file, "subscribers/id", ids.to_pylist())
        file.attrs.update(
            codes=calls.codes, subscribers=calls.subscribers, time_unit=calls.time_unit or ""
        )


def table_of(calls: Calls) -> dict[str, Any]:
    """Columns to write, with ids for codes. Whole times are written without an exponent."""
    import pyarrow as pa

    table: dict[str, Any] = {}
    for name, column in calls.columns.items():
        if name in CELLS:
            table[name] = pa.array(column, mask=column < 0)
        elif column.dtype.kind == "i":
            table[name] = column if calls.ids is None else id_text(calls.ids, column)
        else:
            whole = column.clip(-(2**62), 2**62).astype(np.int64)
            table[name] = whole if np.array_equal(whole, column) else column
    return table


def numbered_calls(columns: Mapping[str, np.ndarray], time_unit: str | None) -> Calls:
    """Calls whose ids are small whole numbers, which then serve as their own codes."""
    parties = columns["caller"], columns["callee"]
    present = np.zeros(max(int(party.max()) for party in parties) + 1, bool)
    for party in parties:
        present[party] = True
    typed = {
        name: np.asarray(column, float if name in ("start", "duration") else np.int32)
        for name, column in columns.items()
    }
    return Calls(typed, len(present), int(np.count_nonzero(present)), time_unit)


def require_room(world: World, own_calls: int, bytes_per_call: int = BYTES_PER_CALL) -> None:
    on_host = world.gather_on_host(own_calls)
    work = f"work on {sum(on_host):,} calls"
    require_memory([bytes_per_call * calls for calls in on_host], work, "use more hosts")


def _shares(rows: int, world: World) -> np.ndarray:
    cuts = np.arange(world.size + 1) * rows // world.size
    require_room(world, int(cuts[world.rank + 1] - cuts[world.rank]))
    return cuts


def _read_share(path: PathLike, world: World) -> Calls:
    with open_file(path, KIND, world=world) as file:
        rows = slice(*_shares(len(file["calls/start"]), world)[world.rank : world.rank + 2])
        columns = {name: file["calls"][name][rows] for name in _STORED if name in file["calls"]}
        codes, subscribers = int(file.attrs["codes"]), int(file.attrs["subscribers"])
        ids = path if "subscribers" in file else None
        return Calls(columns, codes, subscribers, file.attrs["time_unit"] or None, ids, world.size)


def _read_and_share(source: CallSource, options: Mapping[str, Any], world: World) -> Calls:
    read: list[Calls] = []

    def outline() -> tuple[Calls, int]:
        if isinstance(source, Calls):
            read.append(_with_unit(source, options, "the calls"))
        else:
            read.append(_from_numbers(source, options) or _from_table(source, options))
        empty = {name: column[:0] for name, column in read[0].columns.items()}
        return replace(read[0], columns=empty, ids=None), len(read[0])

    empty, rows = world.on_root(outline)
    calls = read.pop() if read else empty
    counts = np.diff(_shares(rows, world)).tolist()
    columns = {name: recut(world, column, counts) for name, column in calls.columns.items()}
    return replace(calls, columns=columns, ranks=world.size)


def _with_unit(calls: Calls, options: Mapping[str, Any], name: str) -> Calls:
    unit = options.get("time_unit", calls.time_unit)
    flags = [f"--{option.replace('_', '-')}" for option in options if option != "time_unit"]
    require(not flags, f"{name}: already read, so {', '.join(flags)} does not apply")
    require(
        calls.time_unit in (None, unit),
        f"{name}: times are in {calls.time_unit}, which conflicts with --time-unit {unit}",
    )
    return replace(calls, time_unit=unit)


def _all_finite(columns: Mapping[str, np.ndarray]) -> bool:
    return all(np.isfinite(columns[name].sum()) for name in columns.keys() & {"start", "duration"})


def _from_numbers(source: Any, options: Mapping[str, Any]) -> Calls | None:
    """Plain numeric columns need no parsing. Anything else is the common reader's business."""
    names = set(source.keys()) if hasattr(source, "keys") else set()
    if options.keys() != {"time_unit"} or names - {"duration"} != set(ROLES[:3]):
        return None
    columns = {name: np.asarray(source[name]) for name in ROLES if name in names}
    rows = columns["start"].size
    if not rows or any(c.shape != (rows,) or c.dtype.kind not in "iuf" for c in columns.values()):
        return None
    limit = min(2**31 - 1, 2**16 + 2 * rows)
    parties = columns["caller"], columns["callee"]
    small = all(p.dtype.kind in "iu" and p.min() >= 0 and p.max() < limit for p in parties)
    return numbered_calls(columns, options["time_unit"]) if small and _all_finite(columns) else None


def _from_table(source: TableSource, options: Mapping[str, Any]) -> Calls:
    from hpcdiff.gossip.tables import read_columns

    columns, table = read_columns(source, CallOptions.of(options))
    ids = table.id_text["caller"]
    return Calls(columns, len(ids), len(ids), table.time_unit, ids, unused=dict(table.unused))
