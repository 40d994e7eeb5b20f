"""Cascades from files in any format, or from tables and matrices in memory."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcdiff.aliases import PathLike, SparseMatrix, TableSource
from hpcdiff.durations import SECONDS
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.arranging.build import arrange
from hpcdiff.io.formats.gdelt import Recording, is_gdelt
from hpcdiff.io.formats.line_formats import LineFile, detect_line_format, line_batches
from hpcdiff.io.formats.line_ids import name_cascades
from hpcdiff.io.read_options import LINE_FORMATS, ReadOptions
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.tables.batches import Batch, file_batches, is_json, is_parquet, memory_batches
from hpcdiff.io.tables.fields import Field, find_named
from hpcdiff.io.tables.files import as_paths, sample_lines
from hpcdiff.io.tables.layout import find_layout
from hpcdiff.io.tables.reader import Table, collect, with_choices

_FIELDS = (
    Field(
        "cascade", "id", ("cascade id", "story", "story id", "topic", "GlobalEventID"), position=0
    ),
    Field("node", "id", ("node id", "user", "user id", "site", "MentionSourceName"), position=1),
    Field(
        "time",
        "time",
        ("timestamp", "date time", "created at", "date", "MentionTimeDate"),
        position=2,
    ),
)
_NAMELESS = {"lines", "user-time", "seed-first", "netinf"}  # Their cascades have no ids.
# Files of one family can form one data set.
_FAMILIES = ({"table", "gdelt", "infopath", "tag-first"}, _NAMELESS, {"deephawkes"})
_MOMENT = re.compile(r"1\d{9}(\d{3})?(\.\d+)?|\d{4}-\d\d-\d\d.*")
_GIVE_COLUMNS = "give the positions with --cascade-column, --node-column and --time-column"


class EventSource:
    """Files or a table as batches of events, and what can be said once all have been read."""

    def __init__(self, source: TableSource, options: ReadOptions) -> None:
        self.source, self.options, self.paths = source, options, as_paths(source)
        self.fields = with_choices(_FIELDS, options)
        self.chosen = any(field.chosen is not None for field in self.fields)
        self.formats = {path: options.format or self._detect(path) for path in self.paths or []}
        self.found = set(filter(None, self.formats.values()))
        self.name = " and ".join(sorted(self.found)) or "table"
        require(
            any(self.found <= f for f in _FAMILIES), f"{self.name} files cannot form one data set"
        )
        has_columns = self.found <= {"table", "gdelt"}
        require(has_columns or not self.chosen, f"the {self.name} format has no columns to choose")
        self.nameless = bool(self.found & _NAMELESS)
        self.recording = Recording(options)

    def _detect(self, path: Path) -> str | None:
        """None for an empty file."""
        require(
            not is_hdf5(path), f"{path} is already imported, and cannot be joined to other files"
        )
        if is_parquet(path):
            return "table"
        if not any(map(str.strip, sample := sample_lines(path, self.options))):
            return None
        if is_gdelt(sample):
            return "gdelt"
        if self.chosen or self.options.separator or self.options.header or is_json(sample):
            return "table"
        layout = find_layout(sample, _FIELDS, self.options, path)
        if layout and all(find_named(field, layout.header or []) for field in _FIELDS):
            return "table"
        file = detect_line_format(path, sample, self.options)
        return file.format if file else "table"

    def batches(self, paths: list[Path] | None = None) -> Iterator[Batch]:
        """Of all the files, or only of these."""
        parts = map(self._file_batches, self.formats if paths is None else paths)
        # DeepHawkes's files write -1 for a root that they do not know.
        nobody = [*(self.options.placeholder or []), *["-1"] * ("deephawkes" in self.found)]
        for part in parts if self.paths else [memory_batches(self.source, self.fields)]:
            yield from (batch.without_placeholders(self.fields, nobody) for batch in part)

    def _file_batches(self, path: Path) -> Iterator[Batch]:
        form, options = self.formats[path], self.options
        if form == "gdelt":
            return self.recording.batches(path, self.fields)
        if form in LINE_FORMATS:
            file = detect_line_format(path, sample_lines(path, options), options, [form])
            return line_batches(file or LineFile(path, form, options))
        if any(field.chosen is None for field in self.fields) and not is_parquet(path):
            self._refuse_unclear_columns(path)
        return file_batches(path, self.fields, options)

    def _refuse_unclear_columns(self, path: Path) -> None:
        sample = sample_lines(path, self.options)
        layout = None if is_json(sample) else find_layout(sample, self.fields, self.options, path)
        if layout is None or layout.header:
            return
        columns = [column for column in zip(*layout.rows, strict=True) if any(column)]
        cure = f"{_GIVE_COLUMNS}, or name a --format: {', '.join(LINE_FORMATS)}"
        require(len(columns) < 4, f"{path} has {len(columns)} columns and no header; {cure}")
        timed = [i for i, column in enumerate(columns, 1) if all(map(_MOMENT.fullmatch, column))]
        if timed and 3 not in timed and self.options.time_column is None:
            problem = f"column {timed[0]} looks like the time, and column 3 does not"
            raise HpcdiffError(f"{path} has no header; {problem}; {_GIVE_COLUMNS}")

    def report(self, table: Table) -> dict[str, object]:
        """`table` has counted all the batches."""
        columns = {f.name: table.headings[f.name] for f in self.fields if table.headings}
        always = ["empty_or_comment_lines", *["dropped_without_source"] * ("gdelt" in self.found)]
        return {
            "format": self.name,
            "files": len(self.formats),
            **({"columns": columns} if columns else {}),
            "date_times": table.dated,
            "events_read": table.rows,
            **dict.fromkeys(always, 0),
            **table.unused,
        }

    def require_sense(self, table: Table, sizes: np.ndarray) -> None:
        """Columns that nobody named are believed only if they give cascades that spread."""
        unnamed = table.headings.get("cascade") == "column 1" and self.paths and not self.chosen
        require(
            not unnamed or len(sizes) < 4 or (sizes == 1).mean() < 0.9,
            f"{table.origins[0].source}: with columns 1, 2 and 3 as cascade, node and time, "
            f"{(sizes == 1).sum():,} of {len(sizes):,} cascades have one event; {_GIVE_COLUMNS}",
        )


def read_events(
    source: TableSource | SparseMatrix, options: ReadOptions, line_ids: PathLike | None = None
) -> CascadeData:
    events = EventSource(source, options)
    require(events.nameless or not line_ids, "--line-ids is for formats without cascade ids")
    if hasattr(source, "tocoo"):
        return _from_matrix(source.tocoo(), options)
    if events.found == {"deephawkes"}:
        table = _read_deephawkes(events)
    else:
        table = collect(events.batches(), events.fields, options)
    require(table.rows, f"{events.paths[0] if events.paths else 'the table'} has no events")
    if events.nameless:
        _name_cascades(table, line_ids)
    ids = table.id_text["cascade"], table.id_text["node"]
    data = arrange(*ids, table.columns, table.time_unit, events.report(table))
    events.require_sense(table, np.diff(data.cascades.offset))
    if events.recording.stamps and table.dated:
        early = events.recording.began_earlier(data.cascades.id)
        report = {**data.report, "began_earlier": int(early.sum()), **events.recording.gaps()}
        return replace(data, began_earlier=early, report=report)
    return data


def _read_deephawkes(events: EventSource) -> Table:
    unit, fields = events.options.time_unit, [*events.fields, Field("delay", "number")]
    table = collect(events.batches(), fields, replace(events.options, time_unit=None))
    if table.rows:
        table.require(table["delay"] >= 0, "a time since publication is negative")
        known = unit or not table.dated
        require(known, "publication times are dates; name the delays' unit with --time-unit")
        table.columns["time"] += table.columns.pop("delay") * (
            SECONDS[str(unit)] if table.dated else 1
        )
        table.time_unit = table.time_unit or unit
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
