"""Cascades from files in any format, or from tables and matrices in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcdiff.aliases import PathLike, SparseMatrix, TableSource
from hpcdiff.durations import SECONDS
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.arranging.build import arrange
from hpcdiff.io.formats.gdelt import gdelt_batches, is_gdelt
from hpcdiff.io.formats.line_formats import (
    LineFile,
    deephawkes_batches,
    detect_line_format,
    netinf_batches,
    pair_batches,
)
from hpcdiff.io.formats.line_ids import name_cascades
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.tables.batches import Batch, file_batches, is_parquet, memory_batches
from hpcdiff.io.tables.fields import Field, find_named
from hpcdiff.io.tables.files import as_paths, sample_lines
from hpcdiff.io.tables.layout import find_layout
from hpcdiff.io.tables.reader import Table, collect

_FIELDS = (
    Field("cascade", "id", ("cascade id", "story", "story id", "topic", "GlobalEventID")),
    Field("node", "id", ("node id", "user", "user id", "site", "MentionSourceName")),
    Field("time", "time", ("timestamp", "date time", "created at", "date", "MentionTimeDate")),
)
_LINE_READERS = {
    "lines": pair_batches,
    "netinf": netinf_batches,
    "infopath": netinf_batches,
    "deephawkes": deephawkes_batches,
}
# Files of one family can form one data set.
_FAMILIES = ({"table", "gdelt", "infopath"}, {"lines", "netinf"}, {"deephawkes"})


def read_events(
    source: TableSource | SparseMatrix, options: ReadOptions, line_ids: PathLike | None = None
) -> CascadeData:
    paths = as_paths(source)
    formats = [options.format or _detect_format(path, options) for path in paths or []]
    found = set(formats) - {None}
    names = " and ".join(sorted(map(str, found)))
    require(any(found <= f for f in _FAMILIES), f"{names} files cannot form one data set")
    require(
        found <= {"table", "gdelt"} or not options.chosen_columns,
        f"the {names} format has no columns to choose",
    )
    nameless = bool(found & {"lines", "netinf"})
    require(nameless or not line_ids, "--line-ids is for the formats lines and netinf")
    if hasattr(source, "tocoo"):
        return _from_matrix(source.tocoo(), options)

    fields = [
        replace(
            f, position=i, option=f"--{f.name}-column", chosen=options.chosen_columns.get(f.name)
        )
        for i, f in enumerate(_FIELDS)
    ]
    if paths is None:
        batches = memory_batches(source, fields)
    else:
        files = zip(paths, formats, strict=True)
        batches = (batch for path, form in files for batch in _batches(path, form, fields))
    if found == {"deephawkes"}:
        table = _read_deephawkes(batches, fields, options)
    else:
        table = collect(batches, fields, options.time_unit, options.date_format)
    require(table.rows, f"{'the table' if paths is None else paths[0]} has no events")
    if nameless:
        _name_cascades(table, line_ids)
    report = {
        "format": names or "table",
        "files": len(paths or []),
        **({"columns": table.headings} if table.headings else {}),
        "date_times": table.dated,
        "events_read": table.rows,
        "empty_or_comment_lines": table.skipped,
        **({"dropped_without_source": table.dropped} if "gdelt" in found else {}),
    }
    ids = table.id_text["cascade"], table.id_text["node"]
    return arrange(*ids, table.columns, table.time_unit, report)


def _detect_format(path: Path, options: ReadOptions) -> str | None:
    """None for an empty file."""
    require(not is_hdf5(path), f"{path} is already imported, and cannot be joined to other files")
    if is_parquet(path):
        return "table"
    sample = sample_lines(path)
    if not any(map(str.strip, sample)):
        return None
    if is_gdelt(sample):
        return "gdelt"
    if options.chosen_columns or _has_known_header(sample):
        return "table"
    file = detect_line_format(path, sample)
    return "table" if file is None else file.format


def _has_known_header(sample: list[str]) -> bool:
    layout = find_layout(sample, _FIELDS)
    header = layout.header if layout else None
    return all(find_named(field, header or []) for field in _FIELDS)


def _table_batches(path: Path, fields: Sequence[Field]) -> Iterator[Batch]:
    layout = None if is_parquet(path) else find_layout(sample_lines(path), fields)
    if layout and layout.header is None and layout.filled > len(fields):
        require(
            all(field.chosen is not None for field in fields),
            f"{path} has {layout.filled} columns and no header; give the positions with "
            "--cascade-column, --node-column and --time-column, or name another --format",
        )
    return file_batches(path, fields)


def _batches(path: Path, form: str | None, fields: Sequence[Field]) -> Iterator[Batch]:
    match form:
        case "table":
            return _table_batches(path, fields)
        case "gdelt":
            return gdelt_batches(path, fields)
        case None:
            return iter(())
    file = detect_line_format(path, sample_lines(path), [form]) or LineFile(path, form)
    return _LINE_READERS[form](file)


def _read_deephawkes(batches: Iterator[Batch], fields: list[Field], options: ReadOptions) -> Table:
    table = collect(batches, [*fields, Field("delay", "number")], None, options.date_format)
    table.require(table["delay"] >= 0, "a time since publication is negative")
    if not table.dated:
        table.time_unit = options.time_unit
    elif options.time_unit is None:
        raise HpcdiffError("publication times are dates; name the delays' unit with --time-unit")
    else:
        table.columns["delay"] *= SECONDS[options.time_unit]
    table.columns["time"] += table.columns.pop("delay")
    return table


def _name_cascades(table: Table, line_ids: PathLike | None) -> None:
    """Each line is a cascade."""
    starts, files, numbers = [], [], []
    for first_row, origin in zip(table.first_rows, table.origins, strict=True):
        changes = np.flatnonzero(np.diff(origin.numbers, prepend=0))
        starts.append(first_row + changes)
        numbers.append(np.asarray(origin.numbers)[changes])
        files += [origin.source] * len(changes)
    start = np.concatenate(starts)
    ids = name_cascades(table.id_text["node"], table["node"], table["time"], start)
    sizes = np.diff(start, append=table.rows)
    table.id_text["cascade"] = ids
    table.columns["cascade"] = np.repeat(np.arange(len(ids), dtype=np.int32), sizes)
    if line_ids:
        from hpcdiff.io.tables.writer import write_table

        write_table(line_ids, {"cascade": ids, "file": files, "line": np.concatenate(numbers)})


def _from_matrix(matrix: SparseMatrix, options: ReadOptions) -> CascadeData:
    """Every stored entry is an event, a stored 0 included. Ids are row and column numbers."""
    rows, cascade = np.unique(matrix.row, return_inverse=True)
    columns, node = np.unique(matrix.col, return_inverse=True)
    report = {"format": "matrix", "events_read": len(matrix.data)}
    events = {"cascade": cascade, "node": node, "time": matrix.data}
    return arrange(rows, columns, events, options.time_unit, report)
