"""The group of ranks that does one job. A single process is a world of size one."""

import functools
import math
import os
import sys
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hpcdiff.arguments import current_call
from hpcdiff.errors import HpcdiffError, explain, require
from hpcdiff.parallel.comparable import comparable

if TYPE_CHECKING:
    from mpi4py import MPI

type Comm = MPI.Intracomm | World | None

_FAILURE_GRACE_SECONDS = 1.5


class World:
    """Wraps an mpi4py communicator, or None for a lone process, which never loads MPI.

    Every method but `rank`, `size` and `is_root` is collective.
    """

    def __init__(self, comm: Any = None) -> None:
        self.size: int = 1 if comm is None else comm.size
        self.rank: int = 0 if comm is None else comm.rank
        # Copies keep our messages apart from the caller's, and failures apart from both.
        self.comm = comm.Dup() if self.size > 1 else None
        self._failures = comm.Dup() if self.size > 1 else None
        self._agreed_failure: BaseException | None = None

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def broadcast[T](self, value: T) -> T:
        if self.comm is None:
            return value
        from mpi4py.util import pkl5  # It has no 2 GiB limit.

        return pkl5.Intracomm(self.comm).bcast(value)

    def allgather[T](self, value: T) -> list[T]:
        return [value] if self.comm is None else self.comm.allgather(value)

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value on the root; an empty list elsewhere."""
        if self.comm is None:
            return [value]
        from mpi4py.util import pkl5

        return pkl5.Intracomm(self.comm).gather(value) or []

    def alltoall[T](self, values: list[T]) -> list[T]:
        return values if self.comm is None else self.comm.alltoall(values)

    def sum[T](self, value: T) -> T:
        """Sum integers or integer arrays: a sum of floats would depend on the rank count."""
        if self.comm is None:
            return value
        if not hasattr(value, "ndim") or not value.ndim:
            return self.comm.allreduce(value)
        array: Any = value
        total = array.copy()
        self.comm.Allreduce(array.ravel(), total)
        return total

    def on_root[T](self, work: Callable[[], T]) -> T:
        """Run `work` on the root while the others sleep; all get its result or its error."""
        if self.comm is None:
            return work()
        outcome: Any = None
        if self.is_root:
            try:
                outcome = work()
            except (HpcdiffError, OSError) as error:
                outcome = HpcdiffError(str(error))
        _sleep_until(self.comm.Ibarrier(), math.inf)
        outcome = self.broadcast(outcome)
        if isinstance(outcome, HpcdiffError):
            raise outcome
        return outcome

    def require_same(
        self, values: Mapping[str, object], cure: str, optional: Container[str] = ()
    ) -> None:
        """Refuse, on every rank, to go on with named values that differ from the root's.

        The other ranks may give None for those that are `optional`.
        """
        if self.comm is None:
            return
        roots = self.broadcast(values)
        problem = next(
            (
                f"the ranks disagree on {name}: rank 0 has {roots.get(name)!r:.300}, "
                f"but rank {self.rank} has {values.get(name)!r:.300}; {cure}"
                for name in {**roots, **values}
                if roots.get(name) != values.get(name)
                and (name not in optional or values.get(name) is not None)
            ),
            None,
        )
        if self.sum(int(problem is not None)):
            raise HpcdiffError(next(filter(None, self.allgather(problem))))

    def threads(self, wanted: int) -> int:
        """At most `wanted`, and no more than this rank's share of the cores it may run on."""
        from hpcdiff._ext.cpu import has_openmp

        require(wanted >= 1, f"threads must be at least 1, not {wanted}")
        if wanted == 1 or not has_openmp():
            return 1
        cores = allowed_cores()
        rivals = sum(1 for other in self.gather_on_host(cores) if other & cores)
        return max(1, min(wanted, len(cores) // rivals))

    def gather_on_host[T](self, value: T) -> list[T]:
        """The values of the ranks that share this rank's memory."""
        if self.comm is None:
            return [value]
        from mpi4py import MPI

        host = self.comm.Split_type(MPI.COMM_TYPE_SHARED)
        values = host.allgather(value)
        host.Free()
        return values

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error met by every rank is raised on each; one met by only some aborts the job."""
        try:
            yield
        except BaseException as error:
            if self._failures is not None and error is not self._agreed_failure:
                # Higher ranks wait longer, so that the lowest failing rank alone speaks.
                patience = _FAILURE_GRACE_SECONDS + 0.3 * math.log2(self.rank + 1)
                if not _sleep_until(self._failures.Ibarrier(), patience):
                    self._abort(error)
                self._agreed_failure = error
            raise

    def _abort(self, error: BaseException) -> None:
        interrupted = isinstance(error, KeyboardInterrupt)
        where = "" if interrupted else f" (on rank {self.rank})"
        print(explain(error) + where, file=sys.stderr, flush=True)
        time.sleep(0.05)  # The launcher drops output that it has not yet forwarded.
        if interrupted:  # Ranks inside an MPI call cannot hear Ctrl-C. That is no news to users.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        self.comm.Abort(130 if interrupted else 1)  # type: ignore[union-attr]


@contextmanager
def joined(comm: Comm = None) -> Iterator[World]:
    """The world for a public function's `comm=`: None, an mpi4py communicator or a World.

    The ranks of a user's communicator must all have made the same call.
    """
    valid = comm is None or isinstance(comm, World) or hasattr(comm, "Dup")
    require(valid, f"comm must be an mpi4py communicator, not {comm!r}")
    world = comm if isinstance(comm, World) else World(comm)
    try:
        with world.failing_together():
            if world is not comm and world.size > 1:
                _require_same_call(world)
            yield world
    finally:
        if world is not comm and world.comm is not None and world._failures is not None:
            world.comm.Free()
            world._failures.Free()


def _require_same_call(world: World) -> None:
    """A source may be given on the root alone, and progress and threads change no result."""
    arguments, required = current_call()
    free = "comm", "progress", "threads"
    values = {name: comparable(value) for name, value in arguments.items() if name not in free}
    world.require_same(values, "make the same call on every rank", optional=required)


@functools.cache
def allowed_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


allowed_cores()  # Now, since under OMP_PROC_BIND loading a kernel pins this thread to one core.


def _sleep_until(request: Any, seconds: float) -> bool:
    """Wait without spinning, which would take a core from the rank at work."""
    start = time.monotonic()
    while not request.Test():
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        time.sleep(min(0.005, waited / 10))
    return True
