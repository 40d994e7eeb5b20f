"""The columns that a reader asks of a table, and how they are found among a header's names."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hpcdiff.errors import HpcdiffError, require

Kind = Literal["id", "text", "number", "time", "duration"]

# What programs write for a value that they lack
MISSING = r"(?i:^(n/?a|nan|null|none|\\n|#n/a|#[a-z/0]+[!?])$)"


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind = "id"
    aliases: tuple[str, ...] = ()  # other names, the likeliest first
    optional: bool = False  # the table may lack the column
    position: int | None = None  # where it is in a file with no header, from 0
    space: str | None = None  # id fields with one space share their codes
    blanks: bool = False  # empty cells are allowed, as NaN or the id ""; text always allows them
    option: str | None = None  # the option that names the column
    chosen: str | int | None = None  # the user's choice: a name, or a position from 1


def plain_name(name: object) -> str:
    """Letter case, spaces and punctuation do not tell names apart."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def chosen_position(field: Field) -> int | None:
    return int(str(field.chosen)) - 1 if str(field.chosen).isdecimal() else None


def find_named(field: Field, header: Sequence[str]) -> list[int]:
    """The columns that bear the field's likeliest name among those present."""
    if isinstance(field.chosen, int):
        return []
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
    # pandas and R write row numbers first, and number the columns that have no names.
    first = int(bool(header) and plain_name((header or "")[0]) in ("", "unnamed0"))
    names = [name.removeprefix("V") for name in (header or [])[first:]]
    numbered = any(names == [str(i + start) for i in range(len(names))] for start in (0, 1))
    places: dict[str, int] = {}
    for field in sorted(fields, key=lambda field: field.chosen is None):
        found = find_named(field, header or [])
        require(len(found) < 2, f"{source} has {len(found)} columns named alike for {field.name}")
        place = found[0] if found else chosen_position(field)
        if numbered and field.chosen is None and not found and field.position is not None:
            place = first + field.position
        if place is not None and 0 <= place < width and place not in places.values():
            places[field.name] = place
    needed = [field for field in fields if not field.optional or field.chosen is not None]
    missing = [field for field in needed if field.name not in places]
    # A pair of columns, such as an edge list, may have any names.
    pair = {f.name: first + (f.position or 0) for f in needed if f.chosen is None}
    free = set(range(first, width)) - set(places.values())
    in_order = all(places.get(name, place) == place for name, place in pair.items())
    if len(pair) == len(needed) == 2 and in_order and free == {pair[f.name] for f in missing}:
        return places | pair
    for field in missing:
        wanted = f"{field.name} column" + ("" if field.chosen is None else f" {field.chosen!r}")
        has = f"{width} column(s) and no header" if header is None else ", ".join(header)[:400]
        cure = f"name it with {field.option}" if field.option else f"call one of them {field.name}"
        cure += ", or give the --separator" * (width == 1)
        raise HpcdiffError(f"{source} has no {wanted} (it has {has}); {cure}")
    return places
