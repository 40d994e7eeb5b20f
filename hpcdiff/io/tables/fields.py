"""The columns that a reader asks of a table, and how they are found among a header's names."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hpcdiff.errors import HpcdiffError

Kind = Literal["id", "text", "number", "time"]


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind = "id"
    aliases: tuple[str, ...] = ()  # other names, the likeliest first
    optional: bool = False  # the table may lack the column
    position: int | None = None  # where it is in a file with no header, from 0
    space: str | None = None  # id fields with one space share their codes
    blanks: bool = False  # empty cells are allowed, as NaN or the id ""; text always allows them
    option: str | None = None  # the option that names the column, for messages
    chosen: str | int | None = None  # the user's choice: a name, or a position from 1


def plain_name(name: object) -> str:
    """Letter case, spaces and punctuation do not tell names apart."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def chosen_position(field: Field) -> int | None:
    return int(str(field.chosen)) - 1 if str(field.chosen).isdecimal() else None


def find_named(field: Field, header: Sequence[str]) -> list[int]:
    """The columns that bear the field's likeliest name among those present."""
    if field.chosen is not None and field.chosen in header:
        return [i for i, name in enumerate(header) if name == field.chosen]
    present = [plain_name(name) for name in header]
    for name in (field.name, *field.aliases) if field.chosen is None else (field.chosen,):
        if plain_name(name) and plain_name(name) in present:
            return [i for i, other in enumerate(present) if other == plain_name(name)]
    return []


def place_fields(
    fields: Sequence[Field], header: Sequence[str] | None, width: int, source: str
) -> dict[str, int]:
    """Each field's column. Optional fields that are absent are left out."""
    places: dict[str, int] = {}
    for field in sorted(fields, key=lambda field: field.chosen is None):
        found = find_named(field, header or [])
        if len(found) > 1:
            raise HpcdiffError(f"{source} has {len(found)} columns named {header[found[0]]!r}")  # type: ignore[index]
        if field.chosen is not None:
            place = found[0] if found else chosen_position(field)
        else:
            place = found[0] if found else field.position if header is None else None
        if place is not None and 0 <= place < width and place not in places.values():
            places[field.name] = place
    missing = [
        f for f in fields if f.name not in places and (not f.optional or f.chosen is not None)
    ]
    if missing and header is not None and _may_go_by_position(fields, places, width):
        return places | {field.name: field.position or 0 for field in missing}
    if missing:
        raise HpcdiffError(_describe_missing(missing[0], header, width, source))
    return places


def _may_go_by_position(fields: Sequence[Field], places: dict[str, int], width: int) -> bool:
    """A pair of columns, such as an edge list, may have any names."""
    needed = [field for field in fields if not field.optional or field.chosen is not None]
    free = set(range(width)) - set(places.values())
    return (
        len(needed) == len(free) + sum(f.name in places for f in needed) == 2
        and all(
            field.chosen is None and places.get(field.name, field.position) == field.position
            for field in needed
        )
        and all(field.position in free for field in needed if field.name not in places)
    )


def _describe_missing(field: Field, header: Sequence[str] | None, width: int, source: str) -> str:
    wanted = f"{field.name} column" + ("" if field.chosen is None else f" {field.chosen!r}")
    has = f"{width} column(s) and no header" if header is None else ", ".join(header)[:400]
    cure = f"name it with {field.option}" if field.option else f"call one of them {field.name}"
    return f"{source} has no {wanted} (it has {has}); {cure}"
