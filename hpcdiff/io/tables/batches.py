"""Any table as batches of Arrow columns that know which line or row they came from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hpcdiff._ext.cells import Fault, Splitter
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.ids import as_arrow, from_buffers
from hpcdiff.io.tables.fields import Field
from hpcdiff.io.tables.files import read_blocks, sample_lines, starts_with
from hpcdiff.io.tables.layout import BLANKS, Layout, find_layout
from hpcdiff.io.tables.split_times import CLOCK, Example, place_split_times, with_whole_times
from hpcdiff.memory import memory_limit, require_memory
from hpcdiff.progress import note

_BYTES_PER_CELL = 16
_BATCH_ROWS = 1 << 18
_EXAMPLE_ROWS = 100
_LONGEST_ROW_BYTES = 1 << 26


@dataclass(frozen=True)
class Origin:
    source: str
    unit: str  # "line" or "row"
    numbers: Sequence[int] | np.ndarray

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"


@dataclass(frozen=True)
class Batch:
    columns: dict[str, pa.Array]
    origin: Origin
    skipped: int = 0  # empty rows and comments
    dropped: int = 0  # rows that the format itself rules out
    headings: Mapping[str, str] | None = None  # the column that serves each field


def is_parquet(path: Path) -> bool:
    return starts_with(path, b"PAR1")


def require_room(cells: int, source: str | Path) -> None:
    require_memory(_BYTES_PER_CELL * cells, f"reading {source}", "use a larger host")


def _places(
    fields: Sequence[Field],
    header: list[str] | None,
    width: int,
    source: str,
    example: Example,
    others: bool,
) -> dict[str, int]:
    places = place_split_times(fields, header, width, source, example)
    taken = {field.name for field in fields}
    for column in sorted(set(range(width)) - set(places.values())) if others else []:
        name = header[column] if header and header[column] else f"column{column + 1}"
        require(name not in taken, f"{source} has two columns for {name!r}")
        places[name] = column
        taken.add(name)
    return places


def _headings(header: list[str] | None, places: Mapping[str, int]) -> dict[str, str]:
    headings = {name: header[i] if header else f"column {i + 1}" for name, i in places.items()}
    for name in [name for name in headings if name.endswith(CLOCK)]:
        headings[name.removesuffix(CLOCK)] += f" + {headings.pop(name)}"
    return headings


def _first_cell(cells: Iterable[object]) -> str:
    texts = (str(cell).strip() for cell in islice(cells, _EXAMPLE_ROWS))
    return next((text for text in texts if text not in ("", "None", "nan", "NaT", "<NA>")), "")


def file_batches(path: Path, fields: Sequence[Field], others: bool = False) -> Iterator[Batch]:
    if is_parquet(path):
        yield from _parquet_batches(path, fields, others)
    elif layout := find_layout(sample := sample_lines(path), fields):
        # Separators that end every line make no column for an optional field.
        used = max(layout.filled, sum(not field.optional for field in fields))
        width = layout.width if layout.header else min(layout.width, used)
        example = layout.examples.__getitem__
        places = _places(fields, layout.header, width, str(path), example, others)
        _refuse_points_as_thousands(path, layout, fields, places)
        _require_room_for_lines(path, sample, len(places))
        headings = _headings(layout.header, places)
        if layout.doubtful_header:
            roles = ", ".join(f"{heading!r} as {name}" for name, heading in headings.items())
            note(f"{path}, line {layout.lines_above} is taken for a header, with {roles}")
        yield from (replace(b, headings=headings) for b in text_batches(path, layout, places))


def _refuse_points_as_thousands(
    path: Path, layout: Layout, fields: Sequence[Field], places: Mapping[str, int]
) -> None:
    for field, (column, line, cell) in product(fields, layout.thousands):
        if field.kind in ("number", "time") and places.get(field.name) == column:
            raise HpcdiffError(
                f"{path}, line {line}: the {field.name} {cell!r} is ambiguous; "
                "write numbers with no thousands separator, and with a decimal comma"
            )


def _require_room_for_lines(path: Path, sample: Sequence[str], columns: int) -> None:
    """The first lines may be unusually short, so a refusal rests on a count of them all."""
    expected = path.stat().st_size * len(sample) / sum(map(len, sample))
    if _BYTES_PER_CELL * columns * expected > memory_limit():
        require_room(columns * sum(block.count(b"\n") for block in read_blocks(path)), path)


def text_batches(path: Path, layout: Layout, places: Mapping[str, int]) -> Iterator[Batch]:
    slots = np.full(layout.width, -1, np.int32)
    slots[list(places.values())] = range(len(places))
    fewest = layout.width if layout.quoted else max(places.values()) + 1
    splitter = Splitter(
        ord(layout.separator), slots, fewest, layout.comments, layout.quoted, layout.lines_above + 1
    )
    above, rest, skipped = layout.lines_above, b"", 0
    for block in read_blocks(path):
        if above:
            lines = block.splitlines(keepends=True)
            block, above = b"".join(lines[above:]), max(0, above - len(lines))
        if not (block := rest + block):
            continue
        used, numbers, offsets, data = splitter.split(block)
        rest = block[used:]
        if len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1:
            numbers = range(numbers[0], numbers[-1] + 1)
        else:
            numbers = numbers.copy()
        columns = {name: from_buffers(offsets[i], data[i]) for i, name in enumerate(places)}
        origin = Origin(str(path), "line", numbers)
        yield Batch(with_whole_times(columns), origin, splitter.skipped_lines - skipped)
        skipped = splitter.skipped_lines
        if splitter.fault or len(rest) > _LONGEST_ROW_BYTES:
            break
    if splitter.fault == Fault.WRONG_WIDTH:
        between = "spaces" if layout.separator == BLANKS else repr(layout.separator)
        raise HpcdiffError(
            f"{path}, line {splitter.line}: {splitter.cells} cell(s) where the table has "
            f"{layout.width}, separated by {between}"
        )
    require(not rest, f"{path}, line {splitter.line}: a quote opens and is never closed")


def _parquet_batches(path: Path, fields: Sequence[Field], others: bool) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            names = file.schema_arrow.names

            @cache
            def example(column: int) -> str:
                heads = file.iter_batches(_EXAMPLE_ROWS, columns=[names[column]])
                return next((_first_cell(head[0]) for head in heads), "")

            places = _places(fields, names, len(names), str(path), example, others)
            require_room(file.metadata.num_rows * len(places), path)
            wanted, first = [names[column] for column in places.values()], 1
            headings = _headings(names, places)
            nothing = {name: pa.nulls(0) for name in headings}
            yield Batch(nothing, Origin(str(path), "row", []), headings=headings)
            for batch in file.iter_batches(_BATCH_ROWS, columns=wanted):
                columns = {name: batch[names[column]] for name, column in places.items()}
                origin = Origin(str(path), "row", range(first, first + len(batch)))
                yield Batch(with_whole_times(columns), origin)
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise HpcdiffError(f"{path} is truncated or damaged: {error}") from error


def memory_batches(table: Any, fields: Sequence[Field], others: bool = False) -> Iterator[Batch]:
    """A data frame, Arrow table or mapping of columns; or an array or list of rows."""
    header: list[str] | None
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if isinstance(table, list | tuple | np.ndarray):
        rows = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        require(rows.ndim == 2, "the rows of a table must all have the same length")
        table, keys, header = rows.T, list(range(rows.shape[1])), None
    else:
        keys = _column_keys(table)
        header = None if keys == list(range(len(keys))) else [str(key) for key in keys]

    def example(column: int) -> str:
        return _first_cell(table[keys[column]])

    places = _places(fields, header, len(keys), "the table", example, others)
    columns = {name: as_arrow(table[keys[column]]) for name, column in places.items()}
    lengths = {len(column) for column in columns.values()}
    require(len(lengths) == 1, "the table's columns differ in length")
    whole = Origin("the table", "row", range(1, lengths.pop() + 1))
    for start in range(0, max(1, len(whole.numbers)), _BATCH_ROWS):
        part = slice(start, start + _BATCH_ROWS)
        yield Batch(
            with_whole_times({name: _joined(column[part]) for name, column in columns.items()}),
            replace(whole, numbers=whole.numbers[part]),
            headings=_headings(header, places),
        )


def _column_keys(table: Any) -> list[Any]:
    for attribute in "column_names", "columns":  # Arrow's, then a data frame's
        if hasattr(table, attribute):
            return list(getattr(table, attribute))
    require(isinstance(table, Mapping), f"cannot read a table from a {type(table).__name__}")
    return list(table)


def _joined(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
