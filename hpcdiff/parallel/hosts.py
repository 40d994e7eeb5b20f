"""The ranks that share a host, and memory that they all see."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hpcdiff.errors import require
from hpcdiff.parallel.world import World
from hpcdiff.parameters import Parameter

# Fewer ranks to a table suit hosts with several memory domains, or with a small /dev/shm.
GROUP_VARIABLE = "HPCDIFF_RANKS_PER_TABLE"


class Host:
    """This rank's host. Making one is collective over the world, and its methods over the host."""

    def __init__(self, world: World, ranks_per_table: int | None = None) -> None:
        self.world = world
        self._comm: Any = None
        self._windows: list[Any] = []
        self.ranks = [world.rank]
        if world.comm is not None:
            from mpi4py import MPI

            most = Parameter(GROUP_VARIABLE, int, None, "", low=1)
            group = world.broadcast(most.checked(os.environ.get(GROUP_VARIABLE, world.size)))
            whole = world.comm.Split_type(MPI.COMM_TYPE_SHARED)
            self._comm = whole.Split(whole.rank // (ranks_per_table or group))
            whole.Free()
            self.ranks = self._comm.allgather(world.rank)

    def union(self, bits: np.ndarray) -> None:
        """Set, in place, the bits that any rank of the host has set."""
        if len(self.ranks) > 1:
            from mpi4py import MPI

            self._comm.Allreduce(MPI.IN_PLACE, bits, MPI.BOR)

    def shared_array(self, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        """One array for the whole host, not initialised. MPI leaves no name behind for it."""
        if len(self.ranks) == 1:
            return np.zeros(shape, dtype)
        from mpi4py import MPI

        size = max(1, math.prod(shape) * np.dtype(dtype).itemsize)
        # Past the end of /dev/shm, a write is a bus error.
        free = shutil.disk_usage("/dev/shm").free if Path("/dev/shm").is_dir() else size
        require(
            size <= self._comm.allreduce(free, MPI.MIN),
            f"the ranks of a host share {size / 2**20:,.0f} MiB, but /dev/shm has less room; "
            f"enlarge it, or set {GROUP_VARIABLE}=1",
        )
        window = MPI.Win.Allocate_shared(0 if self._comm.rank else size, comm=self._comm)
        window.Lock_all(MPI.MODE_NOCHECK)
        self._windows.append(window)
        return np.ndarray(shape, dtype, window.Shared_query(0)[0])

    def synchronise(self) -> None:
        """Wait until every rank of the host is here, and sees what the others wrote."""
        if self._windows:
            for window in self._windows:
                window.Sync()
            self._comm.Barrier()
            for window in self._windows:
                window.Sync()

    def close(self) -> None:
        for window in self._windows:
            window.Unlock_all()
            window.Free()
        if self._comm is not None:
            self._comm.Free()


@contextmanager
def own_host(world: World, ranks_per_table: int | None = None) -> Iterator[Host]:
    """Shared arrays must not be used after the block."""
    host = Host(world, ranks_per_table)
    try:
        with world.failing_together():  # Closing is collective, so all must get there or none.
            yield host
    finally:
        host.close()
