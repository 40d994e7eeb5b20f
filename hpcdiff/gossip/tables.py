"""The columns of call records in users' tables."""

from hpcdiff.aliases import Columns, TableSource
from hpcdiff.durations import in_time_unit
from hpcdiff.errors import require
from hpcdiff.gossip.records import CallOptions
from hpcdiff.io.tables.reader import Field, Table, read_table
from hpcdiff.progress import note

_CALLERS = ("sender", "from", "source", "src", "caller_id", "calling", "calling_number", "a_number")
_CALLEES = (
    *("recipient", "receiver", "to", "target", "dst", "destination"),
    *("callee_id", "called", "called_number", "b_number"),
)
_STARTS = ("start_time", "call_start", "timestamp", "datetime", "time", "date")
_DURATIONS = "duration", "call_duration", "dur", "length", "call_length", "talk_time"


def _with_unit(*units: str) -> tuple[str, ...]:
    return tuple(f"{name} {unit}" for name in _DURATIONS for u in units for unit in (u, f"in {u}"))


# A duration column whose name gives its unit.
_TIMED = {
    "duration_s": (*_with_unit("s", "sec", "secs", "seconds"), "seconds", "billsec"),
    "duration_ms": _with_unit("ms", "millis", "milliseconds"),
    "duration_m": (*_with_unit("min", "mins", "minutes"), "minutes"),
}
_FIELDS = (
    Field("caller", "id", _CALLERS, position=0, space="subscriber"),
    Field("callee", "id", _CALLEES, position=1, space="subscriber"),
    Field("start", "time", _STARTS, position=2),
    Field("duration", "duration", _DURATIONS, optional=True, position=3),
    *(Field(name, "duration", aliases, optional=True) for name, aliases in _TIMED.items()),
    Field("end", "time", ("end_time", "call_end"), optional=True),
    Field("caller_cell", "id", ("cell", "cell_id"), optional=True, space="cell", blanks=True),
    Field("callee_cell", "id", optional=True, space="cell", blanks=True),
)


def read_columns(source: TableSource, options: CallOptions) -> tuple[Columns, Table]:
    """The columns as `Calls` holds them, and the table for its ids, unit of time and counts."""
    table = read_table(source, _FIELDS, options)
    columns = dict(table.columns)
    end, unit = columns.pop("end", None), options.duration_unit
    for name in filter(table.__contains__, ("duration", *_TIMED)):
        durations, spelling = columns.pop(name), table.spellings[name]
        if "duration" in columns:
            continue
        columns["duration"] = durations
        if spelling == "sixties":
            require(
                unit in ("s", "m"),
                "durations such as 01:05 are ambiguous; give --duration-unit s for minutes and "
                "seconds, or m for hours and minutes",
            )
        unit = "s" if spelling == "span" else unit or name.partition("_")[2]
    if end is not None and ("duration" not in columns or options.end_column is not None):
        table.require(end >= table["start"], "the call ends before it starts")
        columns["duration"] = end - table["start"]
    elif "duration" in columns and unit:
        require(table.time_unit, f"durations are in {unit}, so name the times' unit: --time-unit")
        columns["duration"] *= in_time_unit(f"1{unit}", table.time_unit)
    elif "duration" not in columns:
        note("hpcdiff: no column of durations was found, so calls last no time (--duration-column)")
    for name in columns.keys() & {"caller_cell", "callee_cell"}:
        if not table.id_text[name][0].as_py():  # The empty id comes first.
            columns[name] -= 1
    return columns, table
