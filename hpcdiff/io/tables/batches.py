"""Any table as batches of Arrow columns that know which line or row they came from."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff._ext.cells import Fault, Splitter
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.ids import (
    as_arrow,
    as_text,
    from_buffers,
    from_bytes,
    has_any_byte,
    matches,
    take,
    to_numbers,
)
from hpcdiff.io.read_options import BLANKS, FileOptions
from hpcdiff.io.tables.fields import Field
from hpcdiff.io.tables.files import BLOCK_BYTES, WHOLE, Span, read_blocks, sample_lines, starts_with
from hpcdiff.io.tables.layout import Layout, find_layout
from hpcdiff.io.tables.split_times import CLOCK, place_split_times, with_whole_times
from hpcdiff.progress import note

PLACEHOLDERS = "[deleted]", "[removed]"

_BATCH_ROWS = 1 << 18
_EXAMPLE_ROWS = 100
_LONGEST_ROW_BYTES = 1 << 26
_CAUSES = {
    Fault.NO_FAULT: "a quote opens and is never closed; if quotes are plain text, give --no-quotes",
    Fault.SWALLOWED_ROW: "a quote opens and takes in lines that look like rows; give --no-quotes "
    "if quotes are plain text, or --quotes if the cell does span these lines",
    Fault.MAYBE_COMMENT: "this may be a comment or a row; give --comments or --no-comments",
}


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
    unused: Counter[str]  # the other lines and rows since the last batch, by reason
    headings: Mapping[str, str] | None = None  # the column that serves each field
    doubtful_header: bool = False

    def without(self, dropped: np.ndarray, reason: str) -> Batch:
        if not dropped.any():
            return self
        kept = np.flatnonzero(~dropped)
        return replace(
            self,
            columns={name: take(cells, kept) for name, cells in self.columns.items()},
            origin=replace(self.origin, numbers=np.asarray(self.origin.numbers)[kept]),
            unused=self.unused + Counter({reason: int(dropped.sum())}),
        )

    def without_placeholders(self, fields: Sequence[Field], named: Sequence[str]) -> Batch:
        """Placeholders stand where an id is withheld, and would join strangers into one node."""
        batch, nobody = self, [*PLACEHOLDERS, *filter(None, named)]
        for field in (f for f in fields if f.kind == "id" and not f.blanks):
            cells = batch.columns.get(field.name)
            if cells is None or pa.types.is_nested(cells.type):
                continue
            if (named or not pa.types.is_primitive(cells.type)) and has_any_byte(
                cells := as_text(cells), bytes({name.encode()[0] for name in nobody})
            ):
                found = pc.is_in(cells, as_text(nobody)).cast(pa.uint8())
                batch = batch.without(to_numbers(found, bool), "dropped_placeholders")
        return batch


def is_parquet(path: Path) -> bool:
    return starts_with(path, b"PAR1")


def is_json(sample: Sequence[str]) -> bool:
    return "".join("".join(sample[:9]).split()).startswith(('{"', '[{"'))


def _placed(
    fields: Sequence[Field],
    header: list[str] | None,
    heads: Iterable[Iterable[object]],
    source: object,
) -> tuple[dict[str, int], dict[str, str]]:
    """Each field's column and its heading, given the first cells of all columns."""
    texts = ((str(cell).strip() for cell in islice(head, _EXAMPLE_ROWS)) for head in heads)
    examples = [
        next((t for t in h if t not in ("", "None", "nan", "NaT", "<NA>")), "") for h in texts
    ]
    places = place_split_times(fields, header, examples, str(source))
    headings = {name: header[i] if header else f"column {i + 1}" for name, i in places.items()}
    for name in [name for name in headings if name.endswith(CLOCK)]:
        headings[name.removesuffix(CLOCK)] += f" + {headings.pop(name)}"
    return places, headings


def file_batches(
    path: Path, fields: Sequence[Field], options: FileOptions, span: Span = WHOLE
) -> Iterator[Batch]:
    try:
        if is_parquet(path):
            yield from _parquet_batches(path, fields, span)
        elif is_json(sample := sample_lines(path, options)):
            yield from _json_batches(path, fields, sample, options, span)
        elif layout := find_layout(sample, fields, options, path):
            heads = list(zip(*layout.rows, strict=True)) or [()] * layout.width
            # Separators that end every line make no column for an optional field.
            least = layout.width if layout.header else sum(not f.optional for f in fields)
            while len(heads) > least and not any(heads[-1]):
                heads.pop()
            places, headings = _placed(fields, layout.header, heads, path)
            if layout.doubtful_header and not span.start and all(f.chosen is None for f in fields):
                line = layout.lines_above + (options.skip or 0)
                note(f"{path}, line {line} is taken for a header; if it is a row, give --no-header")
            for batch in text_batches(path, layout, fields, places, options, span):
                yield replace(batch, headings=headings, doubtful_header=layout.doubtful_header)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise HpcdiffError(f"cannot read {path}: {error}") from error


def text_batches(
    path: Path,
    layout: Layout,
    fields: Sequence[Field],
    places: Mapping[str, int],
    options: FileOptions,
    span: Span,
) -> Iterator[Batch]:
    slots = np.full(layout.width, -1, np.int32)
    slots[list(places.values())] = range(len(places))
    valued = [f.name for f in fields if f.kind not in ("id", "text") and f.name in places]
    above, header = layout.lines_above + (options.skip or 0), int(bool(layout.header))
    probe = next((places[f.name] for f in fields if f.name in valued and not f.blanks), -1)
    fewest = max(places.values()) + 1 if layout.ragged else layout.width
    splitter = Splitter(
        ord(layout.separator), slots, fewest, layout.comments, options.quotes, probe, above + 1
    )
    # Semicolons come from the countries that write 1.250 for 1250.
    watched = [_Thousands(name) for name in valued if layout.separator == ";"]
    unused, rest = Counter(lines_above_table=above - header, header_lines=header), b""
    if span.start:
        unused.clear()
    for block in read_blocks(path, replace(options, skip=above), span=span):
        block = rest + block
        used, numbers, offsets, data, unused["empty_or_comment_lines"] = splitter.split(block)
        rest = block[used:]
        unbroken = len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1
        numbers = range(numbers[0], numbers[-1] + 1) if unbroken else numbers.copy()
        columns = {name: from_buffers(offsets[i], data[i]) for i, name in enumerate(places)}
        batch = Batch(with_whole_times(columns), Origin(str(path), "line", numbers), unused)
        watched = [column for column in watched if column.may_be_grouped(batch)]
        yield batch
        unused = Counter()
        if splitter.fault or len(rest) > _LONGEST_ROW_BYTES:
            break
    cause = _CAUSES.get(splitter.fault, _CAUSES[Fault.NO_FAULT])
    if splitter.fault == Fault.WRONG_WIDTH:
        between = "spaces" if layout.separator == BLANKS else repr(layout.separator)
        cause = (
            f"{splitter.cells} cell(s) where the table has {layout.width}, separated by {between}"
        )
        cause += f"; if it is no row, give --skip {above + 1}" * (splitter.line == above + 1)
        cause += "; it holds a stray carriage return" * (b"\r" in rest.partition(b"\n")[0].strip())
    require(not rest, f"{path}, line {splitter.line}: {cause}")
    for column in watched:
        require(not (column.refusal and (column.bare or span != WHOLE)), column.refusal)


@dataclass
class _Thousands:
    """Whether a whole column has only numbers such as 980 and 1.250."""

    name: str
    bare: bool = False
    refusal: str = ""

    def may_be_grouped(self, batch: Batch) -> bool:
        cells = batch.columns[self.name]
        pointed = matches(cells, r"^-?[1-9]\d{0,2}\.\d{3}$")
        self.bare = self.bare or matches(cells, r"^-?\d{1,3}$").any()
        if pointed.any() and not self.refusal:
            row = int(pointed.argmax())
            self.refusal = (
                f"{batch.origin.where(row)}: the {self.name} {cells[row].as_py()!r} is ambiguous; "
                "write numbers with no thousands separator, and with a decimal comma"
            )
        return (pointed | matches(cells, r"^-?\d{0,3}$")).all()


def _counted(
    parts: Iterable[Sequence[Any]], source: object, places: Iterable[str], headings: dict[str, str]
) -> Iterator[Batch]:
    """Batches of a source that has rows rather than lines."""
    first = 1
    for part in parts:
        whole = [c.combine_chunks() if isinstance(c, pa.ChunkedArray) else c for c in part]
        origin = Origin(str(source), "row", range(first, first := first + len(whole[0])))
        yield Batch(
            with_whole_times(dict(zip(places, whole, strict=True))), origin, Counter(), headings
        )


def _parquet_batches(path: Path, fields: Sequence[Field], span: Span) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False) as file:
        names = file.schema_arrow.names
        heads = next(file.iter_batches(_EXAMPLE_ROWS), file.schema_arrow.empty_table()).columns
        places, headings = _placed(fields, names, heads, path)
        wanted = [names[column] for column in places.values()]
        size, count = path.stat().st_size, file.num_row_groups
        groups = [i for i in range(count) if span.start <= i * size // count < (span.stop or size)]
        batches = file.iter_batches(_BATCH_ROWS, groups, wanted) if groups else ()
        parts = (part.select(wanted).columns for part in batches)
        yield from _counted(parts, path, places, headings)


def _json_batches(
    path: Path, fields: Sequence[Field], sample: Sequence[str], options: FileOptions, span: Span
) -> Iterator[Batch]:
    """Values are read as text, because ids must keep their digits and dumps mix 5 with "5"."""
    import pyarrow.json as pj

    heads: dict[str, list[object]] = {}
    for line in sample:
        with suppress(ValueError, AttributeError, RecursionError):
            for key, value in json.loads(line).items():
                heads.setdefault(key, []).append(value)
    require(heads, f"{path} is JSON, but not JSON Lines: write one object on each line")
    places, headings = _placed(fields, list(heads), heads.values(), path)
    keys = [list(heads)[column] for column in places.values()]
    listed = {key for key in keys if list in map(type, heads[key])}
    schema = pa.schema((k, pa.list_(pa.string()) if k in listed else pa.string()) for k in keys)
    parsing = pj.ParseOptions(schema, unexpected_field_behavior="ignore")
    number = rf'("(?:{"|".join(map(re.escape, keys))})"\s*:\s*)(-?\d[\d.eE+-]*?)(?:\.0+)?(\s*[,}}])'
    blocks = (from_bytes([block]) for block in read_blocks(path, options, span=span))
    texts = (pc.replace_substring_regex(b, number, r'\1"\2"\3')[0].as_buffer() for b in blocks)
    parts = (pj.read_json(t, pj.ReadOptions(False, len(t)), parsing).columns for t in texts)
    return _counted(parts, path, places, headings)


def memory_batches(table: Any, fields: Sequence[Field]) -> Iterator[Batch]:
    """A data frame, Arrow table or mapping of columns; or an array or list of rows."""
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if isinstance(table, list | tuple | np.ndarray):
        rows = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        require(rows.ndim == 2, "the rows of a table must all have the same length")
        table = dict(enumerate(rows.T))
    keys = getattr(table, "column_names", getattr(table, "columns", table))  # Arrow's, a frame's
    readable = keys is not table or isinstance(table, Mapping)
    require(readable, f"cannot read a table from a {type(table).__name__}")
    keys = list(keys)
    header = None if keys == list(range(len(keys))) else [str(key) for key in keys]
    heads = (table[key] if hasattr(table[key], "__len__") else () for key in keys)
    places, headings = _placed(fields, header, heads, "the table")
    columns = [as_arrow(table[keys[column]]) for column in places.values()]
    require(len(set(map(len, columns))) == 1, "the table's columns differ in length")
    starts = range(0, max(1, len(columns[0])), _BATCH_ROWS)
    parts = ([column[start : start + _BATCH_ROWS] for column in columns] for start in starts)
    return _counted(parts, "the table", places, headings)
