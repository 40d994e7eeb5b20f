"""Events from files in any format, or from a table in memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hpcdiff.aliases import TableSource
from hpcdiff.durations import SECONDS
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.formats.gdelt import Recording, is_gdelt
from hpcdiff.io.formats.line_formats import LineFile, detect_line_format, line_batches
from hpcdiff.io.formats.line_ids import line_numbers
from hpcdiff.io.read_options import LINE_FORMATS, ReadOptions
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.tables.batches import Batch, file_batches, is_json, is_parquet, memory_batches
from hpcdiff.io.tables.collectors import Facts
from hpcdiff.io.tables.fields import Field, find_named
from hpcdiff.io.tables.files import Span, as_paths, next_line, sample_lines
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
_FAMILIES = ({"table", "gdelt", "infopath", "tag-first", "matrix"}, _NAMELESS, {"deephawkes"})
_MOMENT = re.compile(r"1\d{9}(\d{3})?(\.\d+)?|\d{4}-\d\d-\d\d.*")
_GIVE_COLUMNS = "give the positions with --cascade-column, --node-column and --time-column"


def require_one_family(formats: set[str]) -> str:
    """Returns their names."""
    names = " and ".join(sorted(formats)) or "table"
    require(any(formats <= f for f in _FAMILIES), f"{names} files cannot form one data set")
    return names


class EventSource:
    """Files or a table as batches of events, and what can be said once all have been read."""

    def __init__(self, source: TableSource, options: ReadOptions) -> None:
        self.source, self.options, self.paths = source, options, as_paths(source)
        self.fields = with_choices(_FIELDS, options)
        self.chosen = any(field.chosen is not None for field in self.fields)
        self.formats = {path: options.format or self._detect(path) for path in self.paths or []}
        self.found = set(filter(None, self.formats.values()))
        self.name = require_one_family(self.found)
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

    def cut(self, path: Path, offset: int) -> int | None:
        """Where a second rank can take over near this byte, if it can."""
        if self.formats[path] not in ("table", "gdelt"):
            return None
        return offset if is_parquet(path) else next_line(path, self.options, offset)

    def batches(self, share: Iterable[tuple[Path, Span]]) -> Iterator[Batch]:
        """Of these pieces of the files, or of the table."""
        parts = (self._file_batches(path, span) for path, span in share)
        # DeepHawkes's files write -1 for a root that they do not know.
        nobody = [*(self.options.placeholder or []), *["-1"] * ("deephawkes" in self.found)]
        for part in parts if self.paths else [memory_batches(self.source, self.fields)]:
            yield from (batch.without_placeholders(self.fields, nobody) for batch in part)

    def _file_batches(self, path: Path, span: Span) -> Iterator[Batch]:
        form, options = self.formats[path], self.options
        if form == "gdelt":
            return self.recording.batches(path, self.fields, span)
        if form in LINE_FORMATS:
            file = detect_line_format(path, sample_lines(path, options), options, [form])
            return line_batches(file or LineFile(path, form, options))
        if any(field.chosen is None for field in self.fields) and not is_parquet(path):
            self._refuse_unclear_columns(path)
        return file_batches(path, self.fields, options, span)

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

    def part(self, batches: Iterable[Batch], known: Facts) -> Table:
        """A cascade, a node and a time for each event of some of the batches."""
        if self.found == {"deephawkes"}:
            return self._deephawkes_part(batches, known)
        table = collect(batches, self.fields, self.options, known)
        if self.nameless and table.rows:
            self._number_cascades(table)
        return table

    def _deephawkes_part(self, batches: Iterable[Batch], known: Facts) -> Table:
        unit, fields = self.options.time_unit, [*self.fields, Field("delay", "number")]
        table = collect(batches, fields, replace(self.options, time_unit=None), known)
        if table.rows and not table.doubt:
            table.require(table["delay"] >= 0, "a time since publication is negative")
            problem = "publication times are dates; name the delays' unit with --time-unit"
            require(unit or not table.dated, problem)
            scale = SECONDS[str(unit)] if table.dated else 1
            table.columns["time"] += table.columns.pop("delay") * scale
            table.time_unit = table.time_unit or unit
        return table

    def _number_cascades(self, table: Table) -> None:
        """Each line is a cascade."""
        files = {str(path): number for number, path in enumerate(self.formats)}
        starts, ids = [], []
        for first_row, origin in zip(table.first_rows, table.origins, strict=True):
            changes = np.flatnonzero(np.diff(origin.numbers, prepend=0))
            starts.append(first_row + changes)
            ids.append(line_numbers(files[origin.source], np.asarray(origin.numbers)[changes]))
        sizes = np.diff(np.concatenate(starts), append=table.rows)
        table.id_text["cascade"] = pa.concat_arrays(ids)
        table.columns["cascade"] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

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
