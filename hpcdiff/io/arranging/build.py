"""From a set of (cascade, node, time) events to CascadeData."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from operator import call
from typing import Any

import numpy as np
import pyarrow as pa

from hpcdiff._ext import events as kernel
from hpcdiff.aliases import ArrayLike
from hpcdiff.errors import require
from hpcdiff.io.arranging.grouping import Blocks, Grouping, offsets_of
from hpcdiff.io.arranging.locality import Side, locality_order
from hpcdiff.io.arranging.loose import LooseEvents
from hpcdiff.io.arranging.ranges import in_order, slices
from hpcdiff.io.arranging.workspace import Columns, Spool, Workspace
from hpcdiff.io.ids import from_buffers, take, text_buffers
from hpcdiff.io.storage.cascades import CascadeData, Column, Rows
from hpcdiff.io.storage.hdf5 import read_text
from hpcdiff.parallel.threads import in_threads

# Makes an empty column from its name in a data file, its shape and its type.
type Allocate = Callable[[str, tuple[int], type], Column]

_HASHED_AT_ONCE = 1 << 18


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
    events = LooseEvents(Workspace())
    events.add(cascade_ids, node_ids, [(cascade, node, time)])
    return arrange(events, time_unit, report).loaded()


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


def in_memory(_name: str, shape: tuple[int], dtype: type) -> Column:
    return np.empty(shape, dtype)


def arrange(
    events: LooseEvents,
    time_unit: str | None,
    report: Mapping[str, Any] | None,
    allocate: Allocate = in_memory,
) -> CascadeData:
    """Uses up `events`. The result is the same in any workspace, and its ids stay in Arrow."""
    workspace = events.workspace
    cascade_ids, node_ids, grouping = events.by_cascade()
    nodes = len(node_ids)
    cascade_ids, node_ids = _set_aside(cascade_ids, workspace), _set_aside(node_ids, workspace)
    pa.default_memory_pool().release_unused()
    cascades, times, node_offset = _sorted_and_merged(grouping, nodes, workspace)
    del grouping
    cascade_order, node_order = locality_order(
        cascades, cascades.transposed(node_offset, workspace)
    )
    cascade_ids = _taken_back(cascade_ids, cascade_order)
    node_ids = _taken_back(node_ids, node_order)
    by_node = Grouping(offsets_of(np.diff(node_offset)[node_order]), workspace)
    node_row = _inverse(node_order, nodes)
    del node_offset, node_order
    by_cascade = _reordered(cascades, times, cascade_order, node_row, workspace)
    del cascades, times, cascade_order, node_row

    def rows(name: str, ids: pa.Array, blocks: Blocks) -> Rows:
        partner = allocate(f"{name}/partner", (blocks.events,), np.int32)
        delay = allocate(f"{name}/delay", (blocks.events,), np.float32)
        return Rows(ids, blocks.offset, partner, delay)

    cascade_rows = rows("cascades", cascade_ids, by_cascade.blocks)
    node_rows = rows("nodes", node_ids, by_node.blocks)
    time = allocate("cascades/time", (by_cascade.blocks.events,), np.float64)
    by_node.fill(
        partial(_store_cascades, by_cascade, cascade_rows, time), by_cascade.blocks.numbers
    )
    del by_cascade
    digest = partial(_digest, cascade_rows, node_ids, time)
    fingerprint, _ = in_threads(call, [digest, partial(_store_nodes, by_node, node_rows)])
    report = dict(report or {})
    report["repeats_merged"] = report.get("repeats_merged", 0) + events.count - len(time)
    return CascadeData(cascade_rows, node_rows, time, time_unit, fingerprint, report)


def _set_aside(ids: pa.Array, workspace: Workspace) -> Any:
    """Ordering the rows needs the most memory, and no ids."""
    if not workspace.spilling:
        return ids
    spools = workspace.spool(), workspace.spool()
    for spool, buffer in zip(spools, text_buffers(ids), strict=True):
        spool.add(buffer)
    return spools


def _taken_back(ids: Any, order: np.ndarray) -> pa.Array:
    if not isinstance(ids, pa.Array):
        ids = from_buffers(*(spool[0][0] for spool in ids))
    return take(ids, order)


def _sorted_and_merged(
    grouping: Grouping, nodes: int, workspace: Workspace
) -> tuple[Side, Spool, np.ndarray]:
    """The cascades in order of id, each block's times, and the offsets of the nodes."""

    def sort(block: int) -> Columns:
        partner, time = grouping.take(block)
        sizes = kernel.sort_cascades(grouping.blocks.offset_in(block), partner, time, nodes)
        kept = sizes.sum()
        return sizes, partner[:kept], time[:kept]

    partners, times = workspace.spool(), workspace.spool()
    offset, node_offset = np.zeros_like(grouping.blocks.offset), np.zeros(nodes + 1, np.int64)
    results = zip(grouping.blocks.rows, in_order(sort, grouping.blocks.numbers), strict=True)
    for rows, (sizes, partner, time) in results:
        offset[1:][rows] = sizes
        kernel.count_codes(partner, node_offset[1:])
        partners.add(partner)
        times.add(time)
    blocks = Blocks(offset.cumsum(out=offset), grouping.blocks.rows)
    return Side(blocks, partners), times, node_offset.cumsum(out=node_offset)


def _inverse(order: np.ndarray, size: int) -> np.ndarray:
    new_row = np.zeros(size, np.int32)
    kernel.put(order, np.arange(len(order), dtype=np.int32), new_row)
    return new_row


def _reordered(
    cascades: Side, times: Spool, order: np.ndarray, node_row: np.ndarray, workspace: Workspace
) -> Grouping:
    """The nodes and times by cascade, under the final numbers of both."""
    grouping = Grouping(offsets_of(np.diff(cascades.blocks.offset)[order]), workspace)
    new_row = _inverse(order, len(order))

    def renumbered(block: int) -> Columns:
        node = kernel.looked_up(node_row, *cascades.partners.take(block))
        return cascades.blocks.row_of_events(block, new_row), node, *times.take(block)

    grouping.fill(renumbered, cascades.blocks.numbers)
    return grouping


def _store_cascades(grouping: Grouping, rows: Rows, times: Column, block: int) -> Columns:
    """Returns the block's events as the nodes need them."""
    node, time = grouping.take(block)
    delay = kernel.delays(grouping.blocks.offset_in(block), time)
    events = grouping.blocks.events_in(block)
    rows.partner[events], rows.delay[events], times[events] = node, delay, time
    return node, grouping.blocks.row_of_events(block), delay


def _store_nodes(grouping: Grouping, rows: Rows) -> None:
    def store(block: int) -> None:
        events = grouping.blocks.events_in(block)
        rows.partner[events], rows.delay[events] = grouping.take(block)

    list(in_order(store, grouping.blocks.numbers))


def _digest(cascades: Rows, node_ids: pa.Array, time: Column) -> str:
    digest = hashlib.sha256()
    for ids in cascades.id, node_ids:
        offsets, data = text_buffers(ids)
        digest.update(offsets.data)
        digest.update(data[: offsets[-1]].data)
    for column in cascades.offset, cascades.partner, time:
        for part in slices(len(column), _HASHED_AT_ONCE):
            digest.update(column[part].data)
    return digest.hexdigest()
