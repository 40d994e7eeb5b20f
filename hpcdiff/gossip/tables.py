"""The columns of call records in users' tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from hpcdiff.aliases import Columns, TableSource
from hpcdiff.durations import in_time_unit
from hpcdiff.errors import require
from hpcdiff.io.tables.reader import Field, read_table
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
    Field("duration", "number", _DURATIONS, optional=True, position=3),
    *(Field(name, "number", aliases, optional=True) for name, aliases in _TIMED.items()),
    Field("end", "time", ("end_time", "call_end"), optional=True),
    Field("caller_cell", "id", ("cell", "cell_id"), optional=True, space="cell", blanks=True),
    Field("callee_cell", "id", optional=True, space="cell", blanks=True),
)


def read_columns(
    source: TableSource, options: Mapping[str, Any]
) -> tuple[Columns, pa.Array, str | None]:
    """The columns as `Calls` holds them, the subscribers' ids and the unit of time."""
    fields = [
        replace(
            field,
            option=f"--{field.name.replace('_', '-')}-column",
            chosen=options.get(f"{field.name}_column"),
        )
        for field in _FIELDS
    ]
    table = read_table(
        source, fields, time_unit=options.get("time_unit"), date_format=options.get("date_format")
    )
    columns = {field.name: table[field.name] for field in fields if field.name in table}
    end, unit = columns.pop("end", None), options.get("duration_unit")
    for name in filter(table.__contains__, _TIMED):
        durations = columns.pop(name)
        if "duration" not in columns:
            columns["duration"], unit = durations, unit or name.removeprefix("duration_")
    if end is not None and ("duration" not in columns or "end_column" in options):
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
    return columns, table.id_text["caller"], table.time_unit
