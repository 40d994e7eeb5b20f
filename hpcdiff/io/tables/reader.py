"""The one reader of users' tables. A caller declares fields and gets arrays."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hpcdiff._ext.ids import Encoder
from hpcdiff.aliases import TableSource
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.ids import as_arrow, from_buffers, sort_ids, to_objects
from hpcdiff.io.read_options import FileOptions
from hpcdiff.io.tables.batches import Batch, Origin, file_batches, memory_batches
from hpcdiff.io.tables.collectors import (
    CellError,
    Facts,
    IdCollector,
    NumberCollector,
    TextCollector,
    has_gaps,
    tidied_ids,
)
from hpcdiff.io.tables.fields import Field
from hpcdiff.io.tables.files import as_paths
from hpcdiff.memory import require_memory
from hpcdiff.parallel.threads import read_ahead

__all__ = ["Field", "Table", "collect", "read_table"]

_BYTES_PER_CELL = 16


class Table:
    """Columns by field name: int32 codes for ids, float64 for numbers and times, Arrow for text.

    Codes follow the ids' order (shortest first, then by bytes), not the order of the rows.
    """

    def __init__(self) -> None:
        self.columns: dict[str, Any] = {}
        self.id_text: dict[str, pa.Array] = {}  # by field name
        self.rows = 0
        self.unused = Counter[str]()  # the lines that gave no row, by reason
        self.spellings: dict[str, str] = {}  # NumberCollector's, by field name
        self.headings: Mapping[str, str] = {}  # the first source's column for each field
        self.dated = False  # times were date-times, and are now seconds since 1970, UTC
        self.time_unit: str | None = None
        self.first_rows: list[int] = []  # of each batch
        self.origins: list[Origin] = []
        self.facts: Facts = {}
        self.doubt: str | None = None  # why a part's numbers cannot be read, if it stands alone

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

    def count(self, batch: Batch) -> None:
        self.first_rows.append(self.rows)
        self.origins.append(batch.origin)
        self.rows += len(batch.origin.numbers)
        self.unused += batch.unused
        self.headings = self.headings or batch.headings or {}


def with_choices(fields: Iterable[Field], options: FileOptions) -> list[Field]:
    """The fields with the user's choices of column, from options such as `time_column`."""
    return [
        replace(f, option=f"--{f.name.replace('_', '-')}-column", chosen=options.chosen(f.name))
        if hasattr(options, f"{f.name}_column")
        else f
        for f in fields
    ]


def read_table(
    source: TableSource, fields: Sequence[Field], options: FileOptions | None = None
) -> Table:
    """Read a path, several paths, a data frame, an Arrow table, a dict of columns or rows."""
    options = options or FileOptions()
    fields, paths = with_choices(fields, options), as_paths(source)
    batches: Iterator[Batch] = (
        b for path in paths or [] for b in file_batches(path, fields, options)
    )
    if paths is None:
        batches = memory_batches(source, fields)
    nobody = options.placeholder or []
    table = collect((b.without_placeholders(fields, nobody) for b in batches), fields, options)
    name = "the table" if paths is None else ", ".join(map(str, paths[:3]))
    require(table.rows, f"{name} has no rows of data")
    return table


def collect(
    batches: Iterable[Batch],
    fields: Sequence[Field],
    options: FileOptions,
    known: Facts | None = None,
) -> Table:
    """Convert and join batches, whatever made them.

    With what is `known` of a whole source, these are only a part of it. Its ids are then neither
    tidied nor sorted, and a fault that other parts may clear up becomes its `doubt`.
    """
    table, doubtful = Table(), list[Mapping[str, str]]()
    encoders: dict[str, Encoder] = defaultdict(Encoder)
    collectors: dict[str, Any] = {}

    def collector(field: Field) -> object:
        if field.kind == "id":
            return IdCollector(field, encoders[field.space or field.name])
        if field.kind == "text":
            return TextCollector(field)
        facts = table.facts[field.name] = set((known or {}).get(field.name, ()))
        return NumberCollector(field, getattr(options, "date_format", None), facts)

    try:
        for batch in read_ahead(iter(batches)):
            source = batch.origin.source
            collectors = collectors or {
                f.name: collector(f) for f in fields if f.name in batch.columns
            }
            for name in collectors.keys() ^ batch.columns.keys():
                first = table.origins[0].source
                raise HpcdiffError(f"only one of {first} and {source} has a {name} column")
            table.count(batch)
            if batch.doubtful_header and batch.headings and batch.headings not in doubtful:
                doubtful.append(batch.headings)
            if len(table.first_rows) % 16 == 0:
                needed = _BYTES_PER_CELL * table.rows * len(collectors)
                require_memory(needed, f"reading {source}", "use a larger host")
            for name, cells in batch.columns.items():
                try:
                    collectors[name].add(cells)
                except pa.ArrowException as error:
                    raise HpcdiffError(f"{source}: cannot read the {name}: {error}") from error
        if table.rows:
            _finish_ids(table, collectors, encoders, known)
            _finish_others(table, collectors, getattr(options, "time_unit", None), known is None)
            _refuse_headings_as_ids(table, doubtful)
    except CellError as error:
        raise HpcdiffError(f"{table.where(error.row)}: {error.message}") from None
    return table


def _finish_ids(
    table: Table, collectors: dict[str, Any], encoders: dict[str, Encoder], known: Facts | None
) -> None:
    from_text = all(origin.unit == "line" for origin in table.origins)

    def settled(encoder: Encoder) -> tuple[pa.Array, np.ndarray | None]:
        ids = from_buffers(*encoder.texts())
        return sort_ids(tidied_ids(ids) if from_text else ids) if known is None else (ids, None)

    spaces = {space: settled(encoder) for space, encoder in encoders.items()}
    for name, collector in collectors.items():
        if isinstance(collector, IdCollector):
            ids, new_code = spaces[collector.field.space or name]
            gaps = from_text and has_gaps(ids) if known is None else "gaps" in known.get(name, ())
            table.id_text[name] = ids
            table.columns[name] = collector.finish(ids, new_code, from_text, gaps)


def _finish_others(
    table: Table, collectors: dict[str, Any], time_unit: str | None, is_whole: bool
) -> None:
    table.time_unit = time_unit
    for name, collector in collectors.items():
        if isinstance(collector, TextCollector):
            table.columns[name] = collector.finish()
        elif isinstance(collector, NumberCollector):
            try:
                table.columns[name] = collector.finish(time_unit)
            except CellError as error:
                if is_whole:
                    raise
                table.doubt = table.doubt or f"{table.where(error.row)}: {error.message}"
            table.spellings[name] = spelling = collector.spelling
            if collector.field.kind == "time" and spelling != "number":
                require(
                    time_unit in (None, "s"),
                    f"--time-unit {time_unit} is for bare numbers, but the {name} column of "
                    f"{table.origins[0].source} has its own unit; leave the option out",
                )
                table.dated, table.time_unit = table.dated or spelling == "date", "s"


def _refuse_headings_as_ids(table: Table, doubtful: list[Mapping[str, str]]) -> None:
    """With no column of numbers, nothing else tells a header from a row."""
    if not table.headings or table.spellings or table.origins[0].unit != "line":
        return

    def rows_with(name: str, heading: str) -> np.ndarray:
        return table[name] == table.id_text[name].index(as_arrow([heading])[0]).as_py()

    if len(table.id_text) > 1:  # as in files joined end to end
        alike = [rows_with(name, table.headings[name]) for name in table.id_text]
        table.require(~np.all(alike, axis=0), "the header is repeated")
    for heading, name in ((h, n) for row in doubtful for h in row.values() for n in table.id_text):
        cause = f"{heading!r} is both an id and in the first row; give --header or --no-header"
        table.require(~rows_with(name, heading), cause)
