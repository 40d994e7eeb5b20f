"""Reading a source in parts that fit in memory, on all ranks, for the first rank to merge.

The result is that of reading it whole. If the parts judged the times' spelling differently, they
are read again with what all have shown. If a file that ranks had split has a fault, it is read
again by one rank: only that tells a line's number, or that the cut fell inside quotes.
"""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from hpcdiff.errors import HpcdiffError
from hpcdiff.io.arranging.loose import LooseEvents
from hpcdiff.io.arranging.workspace import Workspace
from hpcdiff.io.formats.events import EventSource
from hpcdiff.io.formats.gdelt import Recording
from hpcdiff.io.tables.batches import Batch
from hpcdiff.io.tables.collectors import Facts, has_gaps, in_conflict
from hpcdiff.io.tables.files import SAMPLE_BYTES, WHOLE, Span
from hpcdiff.io.tables.reader import Table
from hpcdiff.parallel.sharing import share_work
from hpcdiff.parallel.world import World

_PARTS_IN_MEMORY = 4  # The first rank holds its own, another's twice, and the events so far.
_LARGEST_MESSAGE = 1 << 30
_SMALLEST_SPAN = 2 * SAMPLE_BYTES
_DRAINED_ROWS = 1 << 20
_BYTES_PER_ROW = 64  # besides its cells

type Share = list[tuple[Path, Span]]


@dataclass(frozen=True)
class _Plan:
    split: bool = True
    facts: Facts = field(default_factory=dict)
    is_final: bool = False  # The facts are those of the whole source.


class Gathered:
    """The events so far, and in `total` what the reader has counted."""

    def __init__(self, source: EventSource, workspace: Workspace) -> None:
        self.events, self.total = LooseEvents(workspace), Table()
        self.recording = Recording(source.options)
        self.facts: Facts = defaultdict(set)
        self.parts, self.from_text = 0, True
        self.doubt: str | None = None
        self.fault: HpcdiffError | None = None  # of the input
        self.failure: HpcdiffError | None = None  # of the import
        self._headed_by = True, math.inf

    def add(self, rank: int, part: Table) -> None:
        total = self.total
        total.rows += part.rows
        total.unused += part.unused
        if not part.rows:
            return
        if (turn := (not part.headings, rank)) < self._headed_by:  # Native GDELT has none.
            total.headings, total.origins, self._headed_by = part.headings, part.origins[:1], turn
        total.dated, total.time_unit = part.dated, part.time_unit
        self.from_text &= all(origin.unit == "line" for origin in part.origins)
        for name, facts in part.facts.items():
            self.facts[name] |= facts
        self.parts, self.doubt = self.parts + 1, self.doubt or part.doubt
        if not self.doubt:
            columns = [part.columns.pop(name) for name in ("cascade", "node", "time")]
            self.events.add(
                part.id_text.pop("cascade"), part.id_text.pop("node"), _drained(columns)
            )

    def next_plan(self, plan: _Plan, was_split: bool) -> _Plan | None:
        """How to read once more, if that is needed."""
        if self.failure:
            raise self.failure
        if self.doubt and self.parts == 1 and not was_split and not self.fault:
            raise HpcdiffError(self.doubt)
        if self.fault:
            if not was_split:
                raise self.fault
            return _Plan(False, plan.facts, plan.is_final)
        if not plan.is_final and (self.doubt or any(map(in_conflict, self.facts.values()))):
            return _Plan(plan.split, dict(self.facts), True)
        sides = {"cascade": self.events.cascades, "node": self.events.nodes}
        for name, side in sides.items() if self.from_text else ():
            if name not in plan.facts and has_gaps(side.texts):  # Find the line to refuse.
                return _Plan(False, {**self.facts, name: {"gaps"}}, True)
        return None


def _drained(columns: list[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Blocks from the end of the columns, which shrink, so that no event is held twice."""
    for start in reversed(range(0, len(columns[0]), _DRAINED_ROWS)):
        yield [column[start:].copy() for column in columns]
        for column in columns:
            if column.flags.owndata:
                column.resize(start, refcheck=False)
        columns = [column[:start] if len(column) > start else column for column in columns]


def gather(source: EventSource, workspace: Workspace, world: World) -> Gathered:
    """Collective, for files. Only the first rank's result holds anything."""
    sizes = _sizes(source.paths or [])
    readers = 1 if world.sum(int(sizes != world.broadcast(sizes))) else world.size
    plan: _Plan | None = _Plan()
    while plan is not None:
        shares = world.on_root(partial(_shares, source, sizes, readers, plan.split))
        gathered = Gathered(source, workspace)
        _read(source, shares.get(world.rank, []), plan, gathered, world)
        was_split = any(span != WHOLE for share in shares.values() for _, span in share)
        plan = world.on_root(partial(gathered.next_plan, plan, was_split))
    return gathered


def _sizes(paths: list[Path]) -> dict[Path, int]:
    """Ranks that differ on these do not see the same files."""
    return {path: path.stat().st_size if os.access(path, os.R_OK) else -1 for path in paths}


def _shares(
    source: EventSource, sizes: dict[Path, int], ranks: int, split: bool
) -> dict[int, Share]:
    """For each rank, an equal run of the files' bytes, as far as they can be cut."""
    shares = defaultdict[int, Share](list)
    each, before = sum(sizes.values()) // ranks + 1, 0
    for path, size in sizes.items():
        wanted = (cut for cut in range(-before % each, size, each) if cut > _SMALLEST_SPAN)
        starts = sorted({0, *(source.cut(path, cut) or 0 for cut in wanted if split)})
        for start, stop in pairwise([*starts, size]):
            rank = (before + (start + stop) // 2) // each
            shares[rank].append((path, Span(start, stop if stop < size else None)))
        before += size
    return shares


def _read(source: EventSource, share: Share, plan: _Plan, gathered: Gathered, world: World) -> None:
    room = gathered.events.workspace.memory / _PARTS_IN_MEMORY
    room = min(room, _LARGEST_MESSAGE if world.size > 1 else math.inf)
    outcomes = _outcomes(source, share, plan, room)

    def merge(rank: int, outcome: list[Table | Recording | HpcdiffError] | None) -> bool | None:
        match outcome and outcome.pop():
            case Table(doubt=str(doubt)) if plan.is_final:
                gathered.fault = gathered.fault or HpcdiffError(doubt)
            case Table() as part:
                try:
                    gathered.add(rank, part)
                except HpcdiffError as error:
                    gathered.failure = gathered.failure or error
            case Recording() as last:
                gathered.recording.merge(last)
                return None
            case HpcdiffError() as error:
                gathered.fault = gathered.fault or error
        return None if gathered.failure or gathered.fault else True

    # In a list that the merge empties, a part is freed before the next is read.
    share_work(world, merge, lambda _: [next(outcomes)])


def _outcomes(
    source: EventSource, share: Share, plan: _Plan, room: float
) -> Iterator[Table | Recording | HpcdiffError]:
    """This rank's parts, and last what it has noted of them all or what went wrong."""
    source.recording = Recording(source.options)
    batches = source.batches(share)
    try:
        for first in batches:
            yield source.part(_as_many_as_fit(chain([first], batches), room), plan.facts)
    except HpcdiffError as error:
        yield error
    yield source.recording


def _as_many_as_fit(batches: Iterator[Batch], room: float) -> Iterator[Batch]:
    for batch in batches:
        room -= _BYTES_PER_ROW * len(batch.origin.numbers)
        room -= sum(cells.nbytes for cells in batch.columns.values())
        yield batch
        if room <= 0:
            return
