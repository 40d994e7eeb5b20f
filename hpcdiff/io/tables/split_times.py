"""Date-times that a table keeps in two columns: the day, and the time of day."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.errors import require
from hpcdiff.io.ids import as_text
from hpcdiff.io.tables.dates import is_day
from hpcdiff.io.tables.fields import Field, place_fields, plain_name

CLOCK = "\0clock"  # follows a field's name, for its column with the time of day

_CLOCK_TIME = re.compile(r"\d\d?:\d\d")
_PERHAPS_CLOCK_TIME = re.compile(r"\d{1,6}([.,h]\d+)*( ?[ap]m)?", re.IGNORECASE)
_MIDNIGHT = r"[ T]00:00:00(\.0*)?$"  # Data frames write it after every day.
_PART_NAME = re.compile(r"date|day|time(ofday)?|clock|hour")
_DURATION_NAME = re.compile(r"dur|length|talk|elapsed|delay")


def place_split_times(
    fields: Sequence[Field], header: Sequence[str] | None, examples: Sequence[str], source: str
) -> dict[str, int]:
    """Each field's column. A time in two columns has its day there, and the rest under CLOCK."""
    width = len(examples)
    own = next((f.position for f in fields if f.kind == "time" and f.chosen is None), None)
    if header is None and own is not None and own + 1 < width and _is_split(*examples[own:][:2]):
        fields = [replace(f, position=p + (p > own)) if (p := f.position) else f for f in fields]
    places = place_fields(fields, header, width, source)
    names = [plain_name(name) for name in header or [""] * width]
    for field in [field for field in fields if field.kind == "time" and field.name in places]:
        own = places[field.name]
        free = [c for c in range(width) if c not in places.values()]
        stem = _PART_NAME.sub("", names[own])
        named = [c for c in free if _PART_NAME.subn("", names[c]) in (("", 1), (stem, 1))]
        beside = [c for c in free if abs(c - own) == 1 and not _DURATION_NAME.search(names[c])]
        pairs = [pair for c in named + beside for pair in ((own, c), (c, own))]
        if pair := next((p for p in pairs if _is_split(*(examples[c] for c in p))), None):
            places[field.name], places[field.name + CLOCK] = pair
        elif header and field.chosen is None:
            cure = f"choose one with {field.option}" if field.option else "remove one"
            for day, clock in pairs[: 2 * len(named)]:
                require(
                    names[clock] == "day" or not _may_be_split(examples[day], examples[clock]),
                    f"{source} has the columns {header[day]!r} and {header[clock]!r}; write them "
                    f"as 2024-01-31 and 09:00 to use both, or {cure}",
                )
    return places


def _is_split(day: str, clock: str) -> bool:
    return bool(_CLOCK_TIME.match(clock)) and _is_day(day)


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
