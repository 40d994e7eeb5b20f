"""Date-times that a table keeps in two columns: the day, and the time of day."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.errors import require
from hpcdiff.io.ids import as_text
from hpcdiff.io.tables.dates import is_day
from hpcdiff.io.tables.fields import Field, place_fields, plain_name

Example = Callable[[int], str]  # one of a column's first cells

CLOCK = "\0clock"  # follows a field's name, for its column with the time of day

_CLOCK_TIME = re.compile(r"\d\d?:\d\d")
_PERHAPS_CLOCK_TIME = re.compile(r"\d{1,6}([.,h]\d+)*( ?[ap]m)?", re.IGNORECASE)
_MIDNIGHT = r"[ T]00:00:00(\.0*)?$"  # Data frames write it after every day.
_DURATION_NAME = re.compile(r"dur|length|talk|elapsed|delay")


def place_split_times(
    fields: Sequence[Field], header: Sequence[str] | None, width: int, source: str, example: Example
) -> dict[str, int]:
    """Each field's column. A time in two columns has its day there, and the rest under CLOCK."""
    if header is None:
        fields = _making_room_for_clock(fields, width, example)
    places = place_fields(fields, header, width, source)
    free = set(range(width)) - set(places.values())
    names = [plain_name(name) for name in header or [""] * width]
    for field in (field for field in fields if field.kind == "time" and field.name in places):
        own = places[field.name]
        pairs = [
            (day, clock)
            for day, clock in _named_pairs(own, names) + _adjacent_pairs(own, names)
            if {day, clock} - {own} <= free and day != clock
        ]
        if pair := next((pair for pair in pairs if _is_split(*pair, example)), None):
            places[field.name], places[field.name + CLOCK] = pair
        elif header and field.chosen is None:
            cure = f"choose one with {field.option}" if field.option else "remove one"
            for day, clock in set(pairs) & set(_named_pairs(own, names)):
                require(
                    not _may_be_split(example(day), example(clock)),
                    f"{source} has the columns {header[day]!r} and {header[clock]!r}; write them "
                    f"as 2024-01-31 and 09:00 to use both, or {cure}",
                )
    return places


def _making_room_for_clock(fields: Sequence[Field], width: int, example: Example) -> list[Field]:
    day = next((f.position for f in fields if f.kind == "time" and f.chosen is None), None)
    if day is None or day + 1 >= width or not _is_split(day, day + 1, example):
        return list(fields)
    return [
        replace(f, position=f.position + 1) if f.position and f.position > day else f
        for f in fields
    ]


def _named_pairs(own: int, names: Sequence[str]) -> list[tuple[int, int]]:
    """The columns of day and clock that may include this one, the likeliest first."""
    days = names[own].replace("time", "date"), "date", "day"
    clocks = names[own].replace("date", "time"), "time", "timeofday", "clock", "hour"
    return [
        *((names.index(name), own) for name in days if name and name in names),
        *((own, names.index(name)) for name in clocks if name and name in names),
    ]


def _adjacent_pairs(own: int, names: Sequence[str]) -> list[tuple[int, int]]:
    pairs = (own, own + 1), (own - 1, own), (own + 1, own), (own, own - 1)
    return [
        (day, clock)
        for day, clock in pairs
        if 0 <= clock < len(names) and not _DURATION_NAME.search(names[clock])
    ]


def _is_split(day: int, clock: int, example: Example) -> bool:
    return bool(_CLOCK_TIME.match(example(clock))) and _is_day(example(day))


def _may_be_split(day: str, clock: str) -> bool:
    if _CLOCK_TIME.match(clock):
        return bool(day) and ":" not in day  # such as a spreadsheet's serial date
    return bool(_PERHAPS_CLOCK_TIME.fullmatch(clock)) and _is_day(day)


def _is_day(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d{6}", cell)) or is_day(re.sub(_MIDNIGHT, "", cell))


def with_whole_times(columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """Each day joined to its clock. With no clock, the time is empty rather than midnight."""
    whole = {name: cells for name, cells in columns.items() if not name.endswith(CLOCK)}
    for name in (name for name in whole if name + CLOCK in columns):
        day = pc.replace_substring_regex(as_text(whole[name]), _MIDNIGHT, "")
        clock = as_text(columns[name + CLOCK])
        joined = pc.binary_join_element_wise(day, clock, as_text([" "])[0])
        whole[name] = pc.if_else(pc.binary_length(clock).cast(pa.bool_()), joined, clock)
    return whole
