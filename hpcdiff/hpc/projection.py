"""Time and memory on ranks that are not here, from exact counts and a measured machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hpcdiff.embedding.layer import BYTES_PER_EVENT, BYTES_PER_ROW
from hpcdiff.embedding.schedule import MOST_EPOCHS
from hpcdiff.embedding.tables import frozen_words, padded_width
from hpcdiff.errors import require
from hpcdiff.hpc.traffic import STAGES, Traffic
from hpcdiff.parallel.ghosts import MOST_BYTES
from hpcdiff.parameters import Checked

_EVENTS_PER_ROW = 6
_POOL_COST = 120_000  # Every rank lays out a pool in every half-step; in the units of row_costs.

_BYTES_PER_SENT_ROW = 4  # its index
_BYTES_PER_MESSAGE = 300  # the Python objects that describe it, at either end
IDLE_BYTES = 80 * 2**20  # Python, NumPy, h5py and MPI, where they were not measured


@dataclass
class Machine(Checked):
    """Speeds for one rank. Without the first three, no time is projected."""

    work_per_second: float | None = None  # see work_of
    latency_seconds: float | None = None
    bytes_per_second: float | None = None  # its share of the host's, in each direction
    message_seconds: float = 0.0  # of processor time, to send one message and receive one
    copied_bytes_per_second: float = math.inf  # likewise, to send a byte and receive one
    packed_bytes_per_second: float = math.inf  # of scattered rows, gathered into messages
    idle_bytes: int = IDLE_BYTES

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            rate = name.endswith("per_second")
            valid = isinstance(value, Real) and (float(value) > 0 if rate else float(value) >= 0)
            require(valid or value is None, f"{name} must be a positive number, not {value!r}")


def work_of(events: int, rows: int) -> int:
    """The unit of a machine's speed. An epoch passes each event twice."""
    return events + _EVENTS_PER_ROW * rows


def each_host(sides: Sequence[Traffic], dim: int) -> dict[str, np.ndarray]:
    """What crosses every host's link in an epoch. All that arrives stays, as ghosts."""
    cascades, nodes = sides
    return {
        name: nodes.by_host(rows.sum(axis=1)) * 4 * frozen_words(dim)
        for name, rows in (
            ("ghost_bytes", cascades.rows_in + nodes.rows_in),
            ("sent_bytes", cascades.rows_out + nodes.rows_out),
        )
    }


def each_rank(sides: Sequence[Traffic], dim: int) -> dict[str, np.ndarray]:
    """What every rank holds, and moves in an epoch. Its ghosts are its host's."""
    cascades, nodes = sides
    return {
        "cascade_events": cascades.events,
        "node_events": nodes.events,
        "ghost_bytes": each_host(sides, dim)["ghost_bytes"][nodes.host],
        "sent_bytes": (cascades.rows_out + nodes.rows_out).sum(axis=1) * 4 * frozen_words(dim),
        "messages_received": cascades.messages_in + nodes.messages_in,
        "messages_sent": cascades.messages_out + nodes.messages_out,
        "peers": np.maximum(cascades.peers, nodes.peers),
    }


def project(
    sides: Sequence[Traffic], dim: int, machine: Machine, overlapped: bool
) -> dict[str, Any]:
    """An epoch's seconds, the largest of their parts, and the worst rank's memory."""
    host, row_bytes = sides[0].host, 4 * frozen_words(dim)
    ranks, per_host = len(host), np.count_nonzero(host == 0)
    packed = np.maximum(*(side.rows_out.sum(axis=1) for side in sides)) * row_bytes
    kept = sum(_kept_bytes(side, dim) for side in sides) + np.minimum(packed, MOST_BYTES)
    memory = {"peak_bytes": int(kept.max() + machine.idle_bytes)}
    latency, speed = machine.latency_seconds, machine.bytes_per_second
    if ranks == per_host:
        latency, speed = latency or 0.0, math.inf
    if machine.work_per_second is None or latency is None or speed is None:
        return memory

    work = sum(work_of(side.events.sum(), side.rows.sum()) for side in sides)
    cost = sum(side.costs.sum() + _POOL_COST for side in sides)
    computes = [
        (side.costs + _POOL_COST) * (work / cost / machine.work_per_second) for side in sides
    ]
    mean_compute = sum(compute.mean() for compute in computes)
    # Two sums an epoch; each half-step ends with a message, then a barrier on the host.
    rounds = math.ceil(math.log2(ranks)) + (ranks > per_host) + math.ceil(math.log2(per_host))
    parts = {
        "compute": mean_compute,
        "imbalance": sum(compute.max() for compute in computes) - mean_compute,
        "collectives": 2 * rounds * latency,
        "messages": 0.0,
        "transfer": 0.0,
    }
    wire = row_bytes / speed / per_host
    copy = row_bytes / max(speed, machine.copied_bytes_per_second)
    for side, compute in zip(sides, computes, strict=True):
        posting = compute + (side.messages_in + side.messages_out) / 2 * machine.message_seconds
        busy = posting + side.rows_out.sum(axis=1) * row_bytes / machine.packed_bytes_per_second
        working = busy + (side.rows_in + side.rows_out).sum(axis=1) / 2 * copy
        # Rows leave once their stage is computed and all earlier stages are copied.
        ready = (busy.mean() + np.arange(STAGES) * working.mean()) / STAGES
        idle = [
            _drain(side.by_host(rows) * wire, ready if overlapped else busy.max())
            for rows in (side.rows_out, side.rows_in)
        ]
        parts["messages"] += posting.max() - compute.max()
        parts["transfer"] += max(*idle, working.max()) - posting.max()
    seconds = float(sum(parts.values()))
    return {
        "epoch_seconds": seconds,
        "compute_seconds": float(mean_compute),
        "wait_seconds": seconds - float(mean_compute),
        "train_seconds": seconds * MOST_EPOCHS,
        "bound_by": max(parts, key=lambda name: parts[name]),
        "parts_seconds": {name: float(part) for name, part in parts.items()},
    } | memory


def _drain(seconds: np.ndarray, ready: np.ndarray) -> float:
    """When the last link falls idle, given the `seconds` that each stage queues on each."""
    from_then_on = np.cumsum(seconds[:, ::-1], axis=1)[:, ::-1]
    return float(np.max(ready + from_then_on))


def _kept_bytes(side: Traffic, dim: int) -> np.ndarray:
    """With all of the table that the rank shares with its host."""
    table_rows = side.by_host(side.rows + side.rows_in.sum(axis=1))[side.host]
    return (
        side.events * BYTES_PER_EVENT // 2
        + side.rows * (4 * padded_width(dim) + BYTES_PER_ROW)
        + table_rows * 4 * frozen_words(dim)
        + side.rows_out.sum(axis=1) * _BYTES_PER_SENT_ROW
        + (side.messages_in + side.messages_out) * _BYTES_PER_MESSAGE
    )
