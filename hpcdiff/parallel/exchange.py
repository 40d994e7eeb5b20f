"""Moving large arrays between any ranks, in messages far below 2 GiB."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hpcdiff.parallel.world import World

_MESSAGE_BYTES = 256 * 2**20
_TAG = 72


def exchange(world: World, outgoing: Mapping[int, np.ndarray], like: np.ndarray) -> np.ndarray:
    """Send outgoing[r] to rank r. Returns what arrives, in rank order, with the type of `like`."""
    counts = world.alltoall([len(outgoing.get(rank, ())) for rank in range(world.size)])
    arrived = np.empty(sum(counts), like.dtype)
    incoming = split(arrived, counts)
    incoming[world.rank][:] = outgoing.get(world.rank, like[:0])
    if world.comm is not None:
        comm: Any = world.comm
        # Each rank starts with a different peer, so that none is flooded.
        peers = [(world.rank + step) % world.size for step in range(1, world.size)]
        requests = [comm.Irecv(part, r, _TAG) for r in peers for part in _messages(incoming[r])]
        for peer in filter(outgoing.__contains__, peers):
            requests += [comm.Isend(part, peer, _TAG) for part in _messages(outgoing[peer])]
        for request in requests:
            request.Wait()
    return arrived


def recut(world: World, own: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """Rows lie over the ranks in rank order. Move them so that rank r holds counts[r]."""
    if world.comm is None:
        return own[: counts[0]]
    cuts = np.cumsum([0, *counts]) - first_row(world, len(own))
    pieces = (own[low:high] for low, high in pairwise(cuts.clip(0, len(own))))
    return exchange(world, dict(enumerate(pieces)), own)


def to_root(world: World, own: np.ndarray) -> np.ndarray:
    """Every rank's rows on the root, and none elsewhere."""
    return own if world.comm is None else exchange(world, {0: own}, own)


def first_row(world: World, rows: int) -> int:
    """How many rows the ranks before this one hold."""
    return sum(world.allgather(rows)[: world.rank])


def split(rows: np.ndarray, counts: Sequence[int] | np.ndarray) -> list[np.ndarray]:
    return np.split(rows, np.cumsum(counts)[:-1])


def _messages(rows: np.ndarray) -> Iterator[np.ndarray]:
    data = np.ascontiguousarray(rows).view(np.uint8)
    return (data[start : start + _MESSAGE_BYTES] for start in range(0, len(data), _MESSAGE_BYTES))
