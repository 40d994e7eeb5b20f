"""From a source to arranged cascades, in memory or straight into a data file."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcdiff.aliases import PathLike, SparseMatrix, TableSource
from hpcdiff.errors import require
from hpcdiff.io.arranging.build import Allocate, arrange, build_cascades, in_memory
from hpcdiff.io.arranging.workspace import Workspace
from hpcdiff.io.formats.events import EventSource
from hpcdiff.io.formats.line_ids import name_cascades, write_line_ids
from hpcdiff.io.importing.appending import (
    Unarranged,
    appended,
    arrow_ids,
    open_to_extend,
    unarranged,
)
from hpcdiff.io.importing.gathering import Gathered, gather
from hpcdiff.io.importing.options import ImportOptions
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.storage.cascades import KIND, CascadeData, summarise, write_cascades
from hpcdiff.io.storage.hdf5 import create_file
from hpcdiff.io.tables.collectors import tidied_ids
from hpcdiff.memory import memory_limit
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

_SHARE_OF_LIMIT = 0.6  # The bound is kept only roughly, and a job that passes its limit is killed.


def read_events(source: TableSource, options: ReadOptions) -> CascadeData:
    events = EventSource(source, options)
    return _arranged(_settled(events, gather(events, Workspace(), World())))


def from_matrix(matrix: SparseMatrix, options: ReadOptions) -> CascadeData:
    """Every stored entry is an event, a stored 0 included. Ids are row and column numbers."""
    entries = matrix.tocoo()
    rows, cascade = np.unique(entries.row, return_inverse=True)
    columns, node = np.unique(entries.col, return_inverse=True)
    report = {"format": "matrix", "events_read": len(entries.data)}
    return build_cascades(rows, columns, cascade, node, entries.data, options.time_unit, report)


def import_events(
    source: EventSource | CascadeData,
    output: PathLike,
    options: ImportOptions,
    parameters: Mapping[str, object],
    line_ids: PathLike | None,
    world: World,
) -> Report:
    """Collective: all ranks read, and the first arranges and writes."""
    allowed = int(_SHARE_OF_LIMIT * memory_limit() / len(world.gather_on_host(None)))
    workspace = Workspace(
        options.memory or allowed, options.scratch or Path(output).resolve().parent
    )
    with ExitStack() as stack:
        old: CascadeData | None = None

        def open_old() -> None:
            nonlocal old
            old = stack.enter_context(open_to_extend(output)) if options.append else None

        def write() -> Report:
            if isinstance(source, CascadeData):
                new = unarranged(source, workspace)
            else:
                new = _settled(source, gathered, line_ids, old)
            with create_file(output, KIND, parameters) as file:
                whole = appended(old, new, output) if old else new
                data = _arranged(whole, file.create_dataset)
                write_cascades(file, data)
                if whole.coverage:
                    whole.coverage.write(file, data.cascades.id)
                added = {"events_added": data.events - old.events} if old else {}
                return Report(summarise(data), **added, spilled=workspace.spilling)

        world.on_root(open_old)
        if isinstance(source, EventSource):
            gathered = gather(source, workspace, world)
        return world.on_root(write)


def _settled(
    source: EventSource,
    gathered: Gathered,
    line_ids: PathLike | None = None,
    old: CascadeData | None = None,
) -> Unarranged:
    """What can be done only once every id is known."""
    events, total = gathered.events, gathered.total
    require(total.rows, f"{source.paths[0] if source.paths else 'the table'} has no events")
    for side in events.nodes, events.cascades:
        side.sort(tidied_ids(side.texts) if gathered.from_text else side.texts)
    if source.nameless:
        names = name_cascades(events, arrow_ids(old.cascades.id) if old else None)
        if line_ids:
            write_line_ids(line_ids, names, events.cascades.texts, source.paths or [])
        events.cascades.sort(names)
    source.require_sense(total, events.sizes())
    coverage = gathered.recording.coverage() if total.dated else None
    return Unarranged(events, total.time_unit, source.report(total), coverage)


def _arranged(found: Unarranged, allocate: Allocate = in_memory) -> CascadeData:
    data = arrange(found.events, found.time_unit, found.report, allocate)
    if found.coverage is None:
        return data
    early = found.coverage.began_earlier(data.cascades.id)
    report = {**data.report, "began_earlier": int(early.sum()), **found.coverage.gaps()}
    return replace(data, began_earlier=early, report=report)
