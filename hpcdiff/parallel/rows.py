"""Moving arrays whose rows are spread over the ranks in rank order."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hpcdiff.parallel.world import World

_BLOCK_BYTES = 2**20


def concatenate(world: World, own: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A small array, whole on every rank; rank r gives counts[r] rows."""
    if world.comm is None:
        return own
    whole = np.empty((int(counts.sum()), *own.shape[1:]), own.dtype)
    world.comm.Allgatherv(own, (whole, counts * whole[0].size))
    return whole


def stream_to_root(world: World, own: np.ndarray) -> Iterator[np.ndarray]:
    """Yield every rank's rows on the root, a block at a time. All ranks must exhaust this."""
    comm: Any = world.comm
    step = max(1, _BLOCK_BYTES // (own.itemsize * int(np.prod(own.shape[1:]))))
    counts = world.gather(len(own))
    if not world.is_root:
        comm.recv(source=0)  # Waiting for a turn keeps messages from piling up on the root.
    for start in range(0, len(own), step):
        block = np.ascontiguousarray(own[start : start + step])
        if world.is_root:
            yield block
        else:
            comm.Send(block, 0)
    for rank, count in enumerate(counts[1:], start=1):
        comm.send(None, rank)
        for start in range(0, count, step):
            block = np.empty((min(step, count - start), *own.shape[1:]), own.dtype)
            comm.Recv(block, rank)
            yield block
