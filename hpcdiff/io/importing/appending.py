"""An imported file's events as one more part of an import."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.io.arranging.grouping import Blocks
from hpcdiff.io.arranging.loose import LooseEvents
from hpcdiff.io.arranging.ranges import slices
from hpcdiff.io.arranging.workspace import Columns, Workspace
from hpcdiff.io.formats.coverage import Coverage
from hpcdiff.io.formats.events import require_one_family
from hpcdiff.io.ids import as_text
from hpcdiff.io.storage.cascades import CascadeData, Column, open_cascades

_IDS_AT_ONCE = 1 << 16
_JUDGED_AFRESH = "began_earlier", "missing_quarter_hours", "longest_gaps"


@dataclass(frozen=True)
class Unarranged:
    events: LooseEvents
    time_unit: str | None
    report: Mapping[str, Any]
    coverage: Coverage | None


@contextmanager
def open_to_extend(path: PathLike) -> Iterator[CascadeData]:
    require(Path(path).exists(), f"there is no {path} to append to; leave out --append at first")
    with open_cascades(path) as data:
        problem = f"{path} holds generated data, whose true network would not fit new events"
        require("truth" not in data.time.file, problem)
        yield data


def arrow_ids(column: Column) -> pa.Array:
    if isinstance(column, np.ndarray | pa.Array):
        return as_text(column)
    parts = (
        pa.array(column[part], pa.large_binary()) for part in slices(len(column), _IDS_AT_ONCE)
    )
    return pa.concat_arrays(list(parts)).cast(pa.large_string())


def unarranged(data: CascadeData, workspace: Workspace) -> Unarranged:
    blocks = Blocks.of(data.cascades.offset[:], workspace)

    def read(block: int) -> Columns:
        events = blocks.events_in(block)
        return blocks.row_of_events(block), data.cascades.partner[events], data.time[events]

    events, cascade_ids = LooseEvents(workspace), arrow_ids(data.cascades.id)
    events.add(cascade_ids, arrow_ids(data.nodes.id), map(read, blocks.numbers))
    return Unarranged(events, data.time_unit, data.report, Coverage.of(data, cascade_ids))


def appended(old: CascadeData, new: Unarranged, name: PathLike) -> Unarranged:
    """Both, as if they had been read together."""
    unit = _common_unit(old, new, name)
    report = _added_reports(old.report, new.report)
    both = unarranged(old, new.events.workspace)
    both.events.absorb(new.events)
    coverages = [each.coverage for each in (both, new) if each.coverage]
    return Unarranged(both.events, unit, report, Coverage.joined(coverages) if coverages else None)


def _common_unit(old: CascadeData, new: Unarranged, name: PathLike) -> str | None:
    units = old.time_unit, new.time_unit
    problem = f"{name} has times in {old.time_unit}, but the new ones are in {new.time_unit}"
    require(None in units or units[0] == units[1], problem)
    dated = [bool(each.report.get("date_times")) for each in (old, new)]
    kinds = ["date-times" if each else "bare numbers" for each in dated]
    require(
        None not in units or not any(dated),
        f"{name} has {kinds[0]}, but the new times are {kinds[1]}; if the numbers are seconds "
        "since 1970, import them with --time-unit s",
    )
    return old.time_unit or new.time_unit


def _added_reports(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    report = {key: value for key, value in {**new, **old}.items() if key not in _JUDGED_AFRESH}
    for key in report.keys() & old.keys() & new.keys():
        if type(old[key]) is int:
            report[key] = old[key] + new[key]
    formats = {form for each in (old, new) for form in each.get("format", "table").split(" and ")}
    report["format"] = require_one_family(formats)
    report["date_times"] = any(each.get("date_times") for each in (old, new))
    return report
