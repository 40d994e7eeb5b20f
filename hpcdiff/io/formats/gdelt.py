"""GDELT 2.0 mentions: an event is a cascade, and the sources that mention it are its nodes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.ids import as_text, matches, to_numbers
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.tables.batches import Batch, file_batches, text_batches
from hpcdiff.io.tables.collectors import not_utf8
from hpcdiff.io.tables.fields import Field, place_fields, plain_name
from hpcdiff.io.tables.files import NOT_UTF8, sample_lines
from hpcdiff.io.tables.layout import Layout
from hpcdiff.io.tables.reader import read_table

_HEADER = "GlobalEventID", "EventTimeDate", "MentionTimeDate", "MentionType", "MentionSourceName"
_POSITIONS = {"cascade": 0, "node": 4, "time": 2, "began": 1}
_WIDTH = 16
_ROW = re.compile(r'"?\d+"?([\t,;])("?\d{14}"?\1){2}"?\d"?\1')
_QUARTER_SECONDS = 900
_LISTED_GAPS = 5


def is_gdelt(sample: Sequence[str]) -> bool:
    filled = [line for line in sample[:20] if line.strip()]
    return any(_ROW.match(line) or "mentionsourcename" in plain_name(line[:200]) for line in filled)


class Recording:
    """Reads mentions, and notes which quarter hours they cover and when their events began."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.stamps: set[str] = set()
        self.doubtful: list[pa.Table] = []  # cascades that began at none of the stamps till then

    def batches(self, path: Path, fields: Sequence[Field]) -> Iterator[Batch]:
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
            batches = text_batches(path, Layout("\t", _WIDTH, ragged=True), fields, places, plain)
        else:
            batches = file_batches(path, fields, self.options)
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
                self.doubtful.append(
                    pa.table([ids, began], ["id", "began"]).filter(pc.is_in(began, unseen))
                )
            named = matches(as_text(batch.columns["node"]).fill_null(""), ".")
            yield batch.without(~named, "dropped_without_source")

    def _quarters(self, stamps: object) -> np.ndarray:
        name = "EventTimeDate"  # Any other stamp was checked as an event's time.
        table = read_table({name: stamps}, [Field(name, "time")], self.options)
        require(table.dated, f"the {name} of a mention is not a date-time")
        return (table[name] // _QUARTER_SECONDS).astype(np.int64)

    def began_earlier(self, cascade_ids: pa.Array) -> np.ndarray:
        """Whether each began in a quarter hour that no file records."""
        early = as_text(list[str]())
        if any(map(len, self.doubtful)):
            ids, began = pa.concat_tables(self.doubtful).columns
            stamps = began.unique()
            unseen = ~np.isin(self._quarters(stamps), self._quarters(list(self.stamps)))
            early = ids.filter(pc.is_in(began, stamps.filter(unseen))).combine_chunks()
        return to_numbers(pc.is_in(cascade_ids, early).cast(pa.uint8()), bool)

    def gaps(self) -> dict[str, object]:
        """The quarter hours with no mention, between the first and the last."""
        recorded = np.unique(self._quarters(list(self.stamps)))
        lengths = np.diff(recorded) - 1
        longest = np.argsort(-lengths, kind="stable")[: min(_LISTED_GAPS, (lengths > 0).sum())]
        starts = ((recorded[longest] + 1) * _QUARTER_SECONDS).astype("datetime64[s]")
        listed = [
            {"from": str(s), "quarter_hours": int(n)}
            for s, n in zip(starts, lengths[longest], strict=True)
        ]
        return {"missing_quarter_hours": int(lengths.sum())} | (
            {"longest_gaps": listed} if listed else {}
        )
