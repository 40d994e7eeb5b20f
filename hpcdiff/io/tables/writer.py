"""Tables for users: CSV, TSV (either may end in .gz) or Parquet, by the file's ending."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.aliases import ArrayLike, PathLike
from hpcdiff.io.ids import as_arrow, has_any_byte, text_buffers
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.io.storage.kinds import Batch
from hpcdiff.io.storage.outputs import as_table
from hpcdiff.io.tables.formulas import guarded

_BATCH_CELLS = 1 << 20


def coded(ids: ArrayLike, codes: np.ndarray) -> pa.Array:
    """The column ids[codes], without making each cell."""
    return pa.DictionaryArray.from_arrays(as_arrow(codes), as_arrow(ids))


def write_table(path: PathLike, columns: Batch) -> None:
    """Columns are arrays, lists or `coded` ids. NaN and None become empty cells."""
    with table_writer(path) as write:
        write(columns)


@contextmanager
def table_writer(path: PathLike) -> Iterator[Callable[[Batch], None]]:
    """Yield a function that appends a batch. The file appears if the block succeeds."""
    as_table(path)
    name = Path(path).name.lower()
    with atomic_path(path) as partial, ExitStack() as stack:
        if name.endswith((".parquet", ".pq")):
            append = _parquet_appender(partial, stack)
        else:
            append = _text_appender(partial, name, stack)

        def write(columns: Batch) -> None:
            arrays = [as_arrow(column) for column in columns.values()]
            append(pa.Table.from_arrays(arrays, list(columns)))

        yield write


def _parquet_appender(path: Path, stack: ExitStack) -> Callable[[pa.Table], None]:
    import pyarrow.parquet as pq

    writer = None

    def append(table: pa.Table) -> None:
        nonlocal writer
        if writer is None:
            types = [getattr(kind, "value_type", kind) for kind in table.schema.types]
            types = [pa.large_string() if pa.types.is_null(kind) else kind for kind in types]
            schema = pa.schema(zip(table.column_names, types, strict=True))
            writer = stack.enter_context(pq.ParquetWriter(path, schema))
        writer.write_table(table.cast(writer.schema))

    return append


def _text_appender(path: Path, name: str, stack: ExitStack) -> Callable[[pa.Table], None]:
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    stream = stack.enter_context(path.open("wb"))
    codec = pa.Codec("gzip", 3) if name.endswith(".gz") else None
    started = False

    def put(cells: list[pa.Array]) -> None:
        offsets, data = text_buffers(join_cells(cells, separator))
        text = data[offsets[0] : offsets[-1]]
        stream.write(codec.compress(text) if codec else text.data)

    def append(table: pa.Table) -> None:
        nonlocal started
        if not started:
            put([_cells(as_arrow([heading])) for heading in table.column_names])
            started = True
        for whole in table.to_batches():
            columns = [_with_safe_dictionary(column) for column in whole.columns]
            step = max(1, _BATCH_CELLS // len(columns))
            for start in range(0, len(whole), step):
                put([_cells(column[start : start + step]) for column in columns])

    return append


def join_cells(cells: list[pa.Array], separator: str) -> pa.Array:
    """Lines of text, each with its end."""
    between, end, nothing = as_arrow([separator, "\n", ""])
    options = pc.JoinOptions("replace", "")
    last = pc.binary_join_element_wise(cells[-1], nothing, end, options=options)
    return pc.binary_join_element_wise(*cells[:-1], last, between, options=options)


def _with_safe_dictionary(column: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return column
    if len(column.dictionary) > len(column):
        return column.dictionary_decode()
    return pa.DictionaryArray.from_arrays(column.indices, _cells(column.dictionary), safe=False)


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 1e10:
        with suppress(pa.ArrowInvalid):  # Whole times read better without an exponent.
            column = column.cast(pa.int64())
    text = column.cast(pa.large_string())
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return text
    text = guarded(text)
    if not has_any_byte(text, b',;"\t\r\n #%'):
        return text
    awkward = pc.match_substring_regex(text, '[,;"\t\r\n]|^[ #%]| $')
    return pc.if_else(awkward, _quoted(text), text) if awkward.true_count else text


def _quoted(text: pa.Array) -> pa.Array:
    quote, nothing = as_arrow(['"', ""])
    return pc.binary_join_element_wise(quote, pc.replace_substring(text, '"', '""'), quote, nothing)
