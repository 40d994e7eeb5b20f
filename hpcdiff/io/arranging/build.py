"""From a set of (cascade, node, time) events to CascadeData."""

import hashlib
from collections.abc import Mapping
from functools import partial
from operator import call

import numpy as np
import pyarrow as pa

from hpcdiff._ext import events as kernel
from hpcdiff.aliases import ArrayLike
from hpcdiff.errors import require
from hpcdiff.io.arranging.grouping import offsets_of, plan_groups, transposed
from hpcdiff.io.arranging.locality import locality_order
from hpcdiff.io.arranging.ranges import bounds, event_ranges, row_ranges
from hpcdiff.io.ids import as_text, sort_ids, take, text_buffers
from hpcdiff.io.storage.cascades import CascadeData, Rows
from hpcdiff.io.storage.hdf5 import read_text
from hpcdiff.memory import require_memory
from hpcdiff.parallel.threads import in_threads

BYTES_PER_EVENT = 40


def build_cascades(
    cascade_ids: ArrayLike,
    node_ids: ArrayLike,
    cascade: ArrayLike,
    node: ArrayLike,
    time: ArrayLike,
    time_unit: str | None = None,
    report: Mapping[str, object] | None = None,
) -> CascadeData:
    """Event i is node_ids[node[i]] joining cascade_ids[cascade[i]] at time[i].

    A node's earliest time in a cascade counts, and ids without events are dropped. The result
    depends only on the set of events, never on their order or codes. Events with the same time
    are in order of node id. `report` is added to the result's.
    """
    columns = {"cascade": cascade, "node": node, "time": time}
    return arrange(cascade_ids, node_ids, columns, time_unit, report).loaded()


def arrange(
    cascade_ids: ArrayLike,
    node_ids: ArrayLike,
    columns: dict[str, np.ndarray],
    time_unit: str | None,
    report: Mapping[str, object] | None,
) -> CascadeData:
    """As build_cascades, but the ids stay in Arrow, from which a file is quicker to write.

    It empties `columns`, so that their memory is free for the result.
    """
    cascade, node = columns.pop("cascade"), columns.pop("node")
    time = np.ascontiguousarray(columns.pop("time"), np.float64)
    given = len(time)
    require(len(cascade) == len(node) == given, "cascade, node and time differ in length")
    require(given, "there are no events")
    require_memory(BYTES_PER_EVENT * given, f"arranging {given:,} events", "use a larger host")
    span = float(time.max()) - float(time.min())
    require(span < float(np.finfo(np.float32).max), "times must be finite and span less than 1e38")
    cascade_ids, cascade = _canonical(cascade_ids, cascade, "cascade")
    node_ids, node = _canonical(node_ids, node, "node")

    start, sizes, grouped = _grouped_by_cascade(
        cascade, node, time, len(cascade_ids), len(node_ids)
    )
    del cascade, node, time

    cascade_order = np.flatnonzero(sizes)
    offset = offsets_of(sizes[cascade_order])
    partner = np.empty(offset[-1], np.int32)

    def gather_partners(rows: slice) -> None:
        kernel.gather_partners(start[cascade_order[rows]], bounds(offset, rows), grouped, partner)

    in_threads(gather_partners, row_ranges(offset))
    moved, node_order = locality_order(offset, partner, len(node_ids))
    cascade_order = cascade_order[moved]
    offset = offsets_of(sizes[cascade_order])
    node_row = np.zeros(len(node_ids), np.int32)
    node_row[node_order] = np.arange(len(node_order))
    time, delay = np.empty(len(partner)), np.empty(len(partner), np.float32)

    def gather_events(rows: slice) -> None:
        gather_partners(rows)
        events = partner[offset[rows.start] : offset[rows.stop]]
        kernel.recode(events, node_row)
        kernel.gather_times(start[cascade_order[rows]], bounds(offset, rows), grouped, time, delay)

    in_threads(gather_events, row_ranges(offset))
    grouped = None
    cascade_ids, node_ids = take(cascade_ids, cascade_order), take(node_ids, node_order)
    jobs = (
        partial(_fingerprint, cascade_ids, node_ids, offset, partner, time),
        partial(transposed, offset, partner, len(node_ids), delay),
    )
    fingerprint, by_node = in_threads(call, jobs)
    return CascadeData(
        Rows(cascade_ids, offset, partner, delay),
        Rows(node_ids, *by_node),
        time,
        time_unit,
        fingerprint,
        {**(report or {}), "repeats_merged": given - len(time)},
    )


def _grouped_by_cascade(
    cascade: np.ndarray, node: np.ndarray, time: np.ndarray, cascades: int, nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cascade's start and size among the packed (time, node) pairs, sorted and merged."""
    parts = event_ranges(len(time))
    start, cursors = plan_groups(cascade, cascades, parts)
    grouped = np.empty(len(time) * kernel.PAIR_BYTES, np.uint8)
    sizes = np.empty(cascades, np.int64)

    def scatter(part: slice, cursor: np.ndarray) -> None:
        kernel.scatter_events(cascade[part], node[part], time[part], cursor, grouped)

    def sort(rows: slice) -> None:
        kernel.sort_cascades(bounds(start, rows), grouped, nodes, sizes[rows])

    in_threads(scatter, parts, cursors)
    in_threads(sort, row_ranges(start))
    return start, sizes, grouped


def select_events(data: CascadeData, keep_mask: np.ndarray) -> CascadeData:
    """The data with only the marked events; the mask is in the order of `data.time`.

    Rows are numbered afresh, and delays count from each cascade's first kept event.
    """
    keep = np.asarray(keep_mask)
    require(keep.dtype == bool and keep.shape == (data.events,), "give one boolean per event")
    rows = np.arange(len(data.cascades), dtype=np.int32)
    return build_cascades(
        read_text(data.cascades.id),
        read_text(data.nodes.id),
        np.repeat(rows, np.diff(data.cascades.offset[:]))[keep],
        data.cascades.partner[:][keep],
        data.time[:][keep],
        data.time_unit,
    )


def _canonical(ids: ArrayLike, codes: ArrayLike, what: str) -> tuple[pa.Array, np.ndarray]:
    ids, codes = as_text(ids), np.asarray(codes)
    require(not ids.null_count, f"a {what} id is missing")
    valid = codes.dtype.kind in "iu" and codes.min() >= 0 and codes.max() < len(ids)
    require(valid, f"{what} codes must be integers that index the {what} ids")
    ids, new_code = sort_ids(ids)
    return ids, np.ascontiguousarray(codes, np.int32) if new_code is None else new_code[codes]


def _fingerprint(cascade_ids: pa.Array, node_ids: pa.Array, *columns: np.ndarray) -> str:
    digest = hashlib.sha256()
    for ids in cascade_ids, node_ids:
        offsets, data = text_buffers(ids)
        digest.update(offsets.data)
        digest.update(data[: offsets[-1]].data)
    for column in columns:
        digest.update(column.data)
    return digest.hexdigest()
