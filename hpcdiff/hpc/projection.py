"""Time and memory on ranks that are not here, from exact counts and a measured machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hpcdiff.embedding.pool import POOL_ROWS
from hpcdiff.errors import require
from hpcdiff.hpc.traffic import STAGES, Traffic
from hpcdiff.parameters import Checked

# A row costs the kernel about as much as this many events: its step, and its part-filled tile.
EVENTS_PER_ROW = 6

_BYTES_PER_EVENT = 8  # partner and time, on one side
_BYTES_PER_OWN_ROW = 12  # offset and Adagrad's sum
_BYTES_PER_SENT_ROW = 8  # its index
_BYTES_PER_MESSAGE = 300  # the Python objects that describe it, at either end
IDLE_BYTES = 80 * 2**20  # Python, NumPy, h5py and MPI, where they were not measured


@dataclass
class Machine(Checked):
    """Speeds for one rank. Without the first three, no time is projected."""

    work_per_second: float | None = None  # see work_of
    latency_seconds: float | None = None
    bytes_per_second: float | None = None  # in each direction, while all ranks send
    message_seconds: float = 0.0  # of processor time, to send one message and receive one
    copied_bytes_per_second: float = math.inf  # likewise, to send a byte and receive one
    packed_bytes_per_second: float = math.inf  # of scattered rows, gathered into messages
    idle_bytes: int = IDLE_BYTES

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            rate = name.endswith("per_second")
            valid = isinstance(value, Real) and (float(value) > 0 if rate else float(value) >= 0)
            require(valid or value is None, f"{name} must be a positive number, not {value!r}")


def work_of[T: (int, np.ndarray)](events: T, rows: T) -> T:
    """A half-step's work, in events."""
    return events + EVENTS_PER_ROW * rows


def each_rank(sides: Sequence[Traffic], row_bytes: int) -> dict[str, np.ndarray]:
    """What every rank holds, and moves in an epoch."""
    cascades, nodes = sides
    return {
        "cascade_events": cascades.events,
        "node_events": nodes.events,
        "ghost_bytes": (cascades.rows_in + nodes.rows_in).sum(axis=1) * row_bytes,
        "sent_bytes": (cascades.rows_out + nodes.rows_out).sum(axis=1) * row_bytes,
        "messages_received": cascades.messages_in + nodes.messages_in,
        "messages_sent": cascades.messages_out + nodes.messages_out,
        "peers": np.maximum(cascades.peers, nodes.peers),
    }


def project(
    sides: Sequence[Traffic], row_bytes: int, machine: Machine, overlapped: bool
) -> dict[str, Any]:
    """An epoch's seconds, the largest of their parts, and the worst rank's memory."""
    ranks = len(sides[0].events)
    kept = sum(_kept_bytes(side, row_bytes) for side in sides) + machine.idle_bytes
    rate, latency, speed = (
        machine.work_per_second,
        machine.latency_seconds,
        machine.bytes_per_second,
    )
    if ranks == 1:
        latency, speed = 0.0, math.inf
    if rate is None or latency is None or speed is None:
        unsent = np.maximum(*(side.rows_packed for side in sides)) * row_bytes
        return {"peak_bytes": int(np.max(kept + unsent))}

    computes = [work_of(side.events, side.rows) / rate for side in sides]
    mean_compute = sum(compute.mean() for compute in computes)
    parts = {
        "compute": mean_compute,
        "imbalance": sum(compute.max() for compute in computes) - mean_compute,
        # Each half-step gathers the pool and ends with a message; the epoch ends with a sum.
        "collectives": (3 * math.ceil(math.log2(ranks)) + 2) * latency
        + 2 * POOL_ROWS * row_bytes * (1 - 1 / ranks) / speed,
        "messages": 0.0,
        "transfer": 0.0,
    }
    unsent = np.zeros(ranks)
    for side, compute in zip(sides, computes, strict=True):
        posting = compute + (side.messages_in + side.messages_out) / 2 * machine.message_seconds
        busy = posting + side.rows_packed * row_bytes / machine.packed_bytes_per_second
        link = row_bytes / speed, row_bytes / max(speed, machine.copied_bytes_per_second)
        sent, backlog = _drain(side.rows_out, busy, *link, overlapped)
        received, _ = _drain(side.rows_in, np.full(ranks, busy.mean()), *link, overlapped)
        copying = (side.rows_in + side.rows_out).sum(axis=1) / 2 * link[1]
        parts["messages"] += posting.max() - compute.max()
        parts["transfer"] += np.max([sent, received, busy + copying]) - posting.max()
        unsent = np.maximum(unsent, np.minimum(backlog, side.rows_packed) * row_bytes)
    seconds = float(sum(parts.values()))
    return {
        "epoch_seconds": seconds,
        "compute_seconds": float(mean_compute),
        "wait_seconds": seconds - float(mean_compute),
        "bound_by": max(parts, key=lambda name: parts[name]),
        "parts_seconds": {name: float(part) for name, part in parts.items()},
        "peak_bytes": int(np.max(kept + unsent)),
    }


def _drain(
    rows: np.ndarray, busy: np.ndarray, wire: float, copy: float, overlapped: bool
) -> tuple[np.ndarray, np.ndarray]:
    """When each rank's link falls idle, and the most rows that were queued for it.

    `wire` and `copy` are a row's seconds on the link and on the processor.
    """
    finish, queued = np.zeros((2, len(rows)))
    if not overlapped:
        return busy + rows.sum(axis=1) * wire, rows.sum(axis=1)
    ready = np.zeros(len(rows))
    for leaving in rows.T:
        ready += busy / STAGES
        finish = np.maximum(finish, ready) + leaving * wire
        queued = np.maximum(queued, (finish - ready) / (wire or math.inf))
        ready += leaving * copy
    return finish, queued


def _kept_bytes(side: Traffic, row_bytes: int) -> np.ndarray:
    return (
        side.events * _BYTES_PER_EVENT
        + side.rows * (row_bytes + _BYTES_PER_OWN_ROW)
        + side.rows_in.sum(axis=1) * row_bytes
        + side.rows_out.sum(axis=1) * _BYTES_PER_SENT_ROW
        + (side.messages_in + side.messages_out) * _BYTES_PER_MESSAGE
        + POOL_ROWS * row_bytes
    )
