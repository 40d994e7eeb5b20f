"""GDELT 2.0 mentions: an event is a cascade, and the sources that mention it are its nodes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.formats.coverage import QUARTER_SECONDS, Coverage
from hpcdiff.io.ids import as_text, matches, take, to_numbers
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.tables.batches import Batch, file_batches, text_batches
from hpcdiff.io.tables.collectors import not_utf8
from hpcdiff.io.tables.fields import Field, place_fields, plain_name
from hpcdiff.io.tables.files import NOT_UTF8, Span, sample_lines
from hpcdiff.io.tables.layout import Layout
from hpcdiff.io.tables.reader import read_table

_HEADER = "GlobalEventID", "EventTimeDate", "MentionTimeDate", "MentionType", "MentionSourceName"
_POSITIONS = {"cascade": 0, "node": 4, "time": 2, "began": 1}
_WIDTH = 16
_ROW = re.compile(r'"?\d+"?([\t,;])("?\d{14}"?\1){2}"?\d"?\1')


def is_gdelt(sample: Sequence[str]) -> bool:
    filled = [line for line in sample[:20] if line.strip()]
    return any(_ROW.match(line) or "mentionsourcename" in plain_name(line[:200]) for line in filled)


class Recording:
    """Reads mentions, and notes which quarter hours they cover and when their events began."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.stamps: set[str] = set()
        self.doubtful: list[pa.Table] = []  # cascades that began at none of the stamps till then

    def batches(self, path: Path, fields: Sequence[Field], span: Span) -> Iterator[Batch]:
        """Native files, or ones saved again as any table. Mentions with no source are dropped."""
        fields = [
            replace(
                field, aliases=(_HEADER[_POSITIONS[field.name]],), position=_POSITIONS[field.name]
            )
            for field in (*fields, Field("began", "text", optional=True))
        ]
        first = _ROW.match("".join(sample_lines(path, self.options)[:1]))
        if first and first[1] == "\t" and '"' not in first[0]:
            places = place_fields(fields, _HEADER, _WIDTH, str(path))
            plain = replace(self.options, quotes=False)
            batches = text_batches(
                path, Layout("\t", _WIDTH, ragged=True), fields, places, plain, span
            )
        else:
            batches = file_batches(path, fields, self.options, span)
        for batch in batches:
            for name in batch.columns.keys() & {"time", "began"}:
                if (bad := not_utf8(as_text(batch.columns[name]))).any():
                    raise HpcdiffError(
                        f"{batch.origin.where(int(bad.argmax()))}: a time {NOT_UTF8}"
                    )
            self.stamps.update(as_text(batch.columns["time"].unique()).drop_null().to_pylist())
            if "began" in batch.columns:
                ids, began = as_text(batch.columns["cascade"]), as_text(batch.columns.pop("began"))
                unseen = as_text(list(set(began.unique().to_pylist()) - self.stamps - {None, ""}))
                pairs = pa.table([ids, began], ["id", "began"]).filter(pc.is_in(began, unseen))
                self.doubtful += [_distinct(pairs)] if len(pairs) else []
            named = matches(as_text(batch.columns["node"]).fill_null(""), ".")
            yield batch.without(~named, "dropped_without_source")

    def merge(self, other: Recording) -> None:
        self.stamps |= other.stamps
        self.doubtful += other.doubtful

    def _quarters(self, stamps: object) -> np.ndarray:
        name = "EventTimeDate"  # Any other stamp was checked as an event's time.
        table = read_table({name: stamps}, [Field(name, "time")], self.options)
        require(table.dated, f"the {name} of a mention is not a date-time")
        return (table[name] // QUARTER_SECONDS).astype(np.int64)

    def coverage(self) -> Coverage | None:
        if not self.stamps:
            return None
        quarters = self._quarters(list(self.stamps))
        if not self.doubtful:
            return Coverage(quarters)
        ids, began = (c.combine_chunks() for c in pa.concat_tables(self.doubtful).columns)
        stamps = began.dictionary_encode()
        began = self._quarters(stamps.dictionary)[to_numbers(stamps.indices, np.int32)]
        return Coverage(quarters, ids, began)


def _distinct(pairs: pa.Table) -> pa.Table:
    ids, began = (
        to_numbers(c.combine_chunks().dictionary_encode().indices, np.int32) for c in pairs.columns
    )
    _, first = np.unique(ids.astype(np.int64) << 32 | began, return_index=True)
    return take(pairs, first)
