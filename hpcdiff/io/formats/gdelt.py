"""GDELT 2.0 mentions: an event is a cascade, and the sources that mention it are its nodes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcdiff.io.ids import take, text_buffers
from hpcdiff.io.tables.batches import Batch, file_batches, text_batches
from hpcdiff.io.tables.fields import Field, place_fields, plain_name
from hpcdiff.io.tables.files import sample_lines
from hpcdiff.io.tables.layout import Layout

_HEADER = (
    "GlobalEventID EventTimeDate MentionTimeDate MentionType MentionSourceName MentionIdentifier "
    "SentenceID Actor1CharOffset Actor2CharOffset ActionCharOffset InRawText Confidence "
    "MentionDocLen MentionDocTone MentionDocTranslationInfo Extras"
)
_COLUMNS = _HEADER.split()
_POSITIONS = {"cascade": 0, "node": 4, "time": 2}
_ROW = re.compile(r'"?\d+"?([\t,;])("?\d{14}"?\1){2}"?\d"?\1')


def is_gdelt(sample: Sequence[str]) -> bool:
    filled = [line for line in sample[:20] if line.strip()]
    return any(_ROW.match(line) or "mentionsourcename" in plain_name(line[:200]) for line in filled)


def gdelt_batches(path: Path, fields: Sequence[Field]) -> Iterator[Batch]:
    """Native files, or ones saved again as any table. Mentions with no source are dropped."""
    fields = [
        replace(field, aliases=(_COLUMNS[_POSITIONS[field.name]],), position=_POSITIONS[field.name])
        for field in fields
    ]
    first = _ROW.match("".join(sample_lines(path)[:1]))
    if first and first[1] == "\t" and '"' not in first[0]:
        places = place_fields(fields, _COLUMNS, len(_COLUMNS), str(path))
        batches = text_batches(path, Layout("\t", len(_COLUMNS), quoted=False), places)
    else:
        batches = file_batches(path, fields)
    for batch in batches:
        yield _with_sources(batch) if batch.origin.unit == "line" else batch


def _with_sources(batch: Batch) -> Batch:
    named = np.flatnonzero(np.diff(text_buffers(batch.columns["node"])[0]))
    dropped = len(batch.origin.numbers) - len(named)
    if not dropped:
        return batch
    return replace(
        batch,
        columns={name: take(cells, named) for name, cells in batch.columns.items()},
        origin=replace(batch.origin, numbers=np.asarray(batch.origin.numbers)[named]),
        dropped=dropped,
    )
