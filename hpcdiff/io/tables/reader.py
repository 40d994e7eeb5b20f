"""The one reader of users' tables. A caller declares fields and gets arrays."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hpcdiff._ext.ids import Encoder
from hpcdiff.aliases import TableSource
from hpcdiff.durations import SECONDS
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.ids import as_arrow, to_objects
from hpcdiff.io.tables.batches import Batch, Origin, file_batches, memory_batches, require_room
from hpcdiff.io.tables.collectors import (
    CellError,
    IdCollector,
    NumberCollector,
    TextCollector,
    sorted_ids,
)
from hpcdiff.io.tables.fields import Field, Kind
from hpcdiff.io.tables.files import as_paths
from hpcdiff.parallel.threads import read_ahead

__all__ = ["Field", "Table", "collect", "read_table"]


class Table:
    """Columns by field name: int32 codes for ids, float64 for numbers and times, Arrow for text.

    Codes follow the ids' order (shortest first, then by bytes), not the order of the rows.
    """

    def __init__(self) -> None:
        self.columns: dict[str, Any] = {}
        self.id_text: dict[str, pa.Array] = {}  # by field name
        self.rows = 0
        self.skipped = 0  # empty rows and comments
        self.dropped = 0
        self.headings: Mapping[str, str] = {}  # the first source's column for each field
        self.dated = False  # times were date-times, and are now seconds since 1970, UTC
        self.time_unit: str | None = None
        self.first_rows: list[int] = []  # of each batch
        self.origins: list[Origin] = []

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return self.rows

    def ids(self, name: str) -> np.ndarray:
        """What an id field's codes stand for, as an object array of str."""
        return to_objects(self.id_text[name])

    def where(self, row: int) -> str:
        """Such as "calls.csv, line 12"."""
        batch = bisect_right(self.first_rows, row) - 1
        return self.origins[batch].where(row - self.first_rows[batch])

    def require(self, valid: np.ndarray, message: str) -> None:
        """Refuse the first row that is not valid, naming its file and line."""
        if not valid.all():
            raise HpcdiffError(f"{self.where(int(valid.argmin()))}: {message}")

    def _count(self, batch: Batch) -> None:
        self.first_rows.append(self.rows)
        self.origins.append(batch.origin)
        self.rows += len(batch.origin.numbers)
        self.skipped += batch.skipped
        self.dropped += batch.dropped
        self.headings = self.headings or batch.headings or {}


def read_table(
    source: TableSource,
    fields: Sequence[Field],
    *,
    columns: Mapping[str, str | int | None] | None = None,
    time_unit: str | None = None,
    date_format: str | None = None,
    others: Kind | None = None,
    allow_empty: bool = False,
) -> Table:
    """Read a path, several paths, a data frame, an Arrow table, a dict of columns or rows.

    `columns` holds the user's choice of column for some fields: a name, or a position from 1.
    `others` reads all undeclared columns too, as that kind, under their own names.
    """
    chosen = dict(columns or {})
    unknown = set(chosen) - {field.name for field in fields}
    require(not unknown, f"unknown column roles {sorted(unknown)}")
    fields = [replace(field, chosen=chosen.get(field.name, field.chosen)) for field in fields]
    paths = as_paths(source)
    if paths is None:
        batches = memory_batches(source, fields, others is not None)
    else:
        batches = (b for path in paths for b in file_batches(path, fields, others is not None))
    table = collect(batches, fields, time_unit, date_format, others or "text")
    name = "the table" if paths is None else ", ".join(map(str, paths[:3]))
    require(table.rows or allow_empty, f"{name} has no rows of data")
    return table


def collect(
    batches: Iterable[Batch],
    fields: Sequence[Field],
    time_unit: str | None = None,
    date_format: str | None = None,
    others: Kind = "text",
) -> Table:
    """Convert and join batches, whatever made them."""
    known = time_unit is None or time_unit in SECONDS
    require(known, f"unknown time unit {time_unit!r}; use {', '.join(SECONDS)}")
    table, declared = Table(), {field.name: field for field in fields}
    encoders: dict[str, Encoder] = defaultdict(Encoder)
    collectors: dict[str, Any] = {}

    def start(names: Iterable[str]) -> None:
        for name in names:
            field = declared.get(name, Field(name, others, blanks=True))
            if field.kind == "id":
                collectors[name] = IdCollector(field, encoders[field.space or name])
            elif field.kind == "text":
                collectors[name] = TextCollector(field)
            else:
                collectors[name] = NumberCollector(field, date_format)

    try:
        for batch in read_ahead(iter(batches)):
            if not collectors:
                start(batch.columns)
            if differing := collectors.keys() ^ batch.columns.keys():
                raise HpcdiffError(
                    f"only one of {table.origins[0].source} and {batch.origin.source} "
                    f"has a {min(differing)} column"
                )
            table._count(batch)
            if len(table.first_rows) % 64 == 0:
                require_room(table.rows * len(collectors), batch.origin.source)
            for name, cells in batch.columns.items():
                _add(collectors[name], cells, batch.origin.source)
        if not collectors:
            start(field.name for field in fields if not field.optional)
        _finish(table, collectors, encoders, time_unit)
    except CellError as error:
        raise HpcdiffError(f"{table.where(error.row)}: {error.message}") from None
    return table


def _add(collector: Any, cells: pa.Array, source: str) -> None:
    try:
        collector.add(cells)
    except pa.ArrowException as error:
        name, kind = collector.field.name, collector.field.kind
        raise HpcdiffError(f"{source}: cannot read {name} as {kind}: {error}") from error


def _finish(
    table: Table, collectors: dict[str, Any], encoders: dict[str, Encoder], time_unit: str | None
) -> None:
    from_text = all(origin.unit == "line" for origin in table.origins)
    spaces = {space: sorted_ids(encoder, from_text) for space, encoder in encoders.items()}
    table.time_unit = time_unit
    for name, collector in collectors.items():
        if isinstance(collector, IdCollector):
            table.id_text[name], new_code = spaces[collector.field.space or name]
            table.columns[name] = collector.finish(table.id_text[name], new_code, from_text)
        elif isinstance(collector, TextCollector):
            table.columns[name] = collector.finish()
        else:
            table.columns[name] = collector.finish(time_unit)
            if collector.field.kind == "time" and collector.in_seconds:
                require(
                    time_unit in (None, "s"),
                    f"--time-unit {time_unit} is for bare numbers, but the {name} column of "
                    f"{table.origins[0].source} has its own unit; leave the option out",
                )
                table.dated, table.time_unit = table.dated or collector.dated, "s"
    if from_text and table.headings and len(table.id_text) == len(collectors) > 1:
        _refuse_repeated_header(table)


def _refuse_repeated_header(table: Table) -> None:
    """In files joined end to end. With no column of numbers, it would pass for a row."""
    differs = np.zeros(table.rows, bool)
    for name, ids in table.id_text.items():
        code = ids.index(as_arrow([table.headings[name]])[0]).as_py()
        if code < 0 or len(table.headings[name]) == 1:
            return
        differs |= table[name] != code
    table.require(differs, "the header is repeated")
