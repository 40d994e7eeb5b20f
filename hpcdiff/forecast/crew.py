"""The root holds the data and leads; the other ranks lend a hand with the heavy steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from hpcdiff.errors import HpcdiffError
from hpcdiff.parallel.threads import in_threads
from hpcdiff.parallel.world import World


@dataclass(frozen=True)
class _Dismissal:
    result: Any


class Crew:
    """Only the root has one. Jobs are module-level functions, since they travel by name."""

    def __init__(self, world: World, threads: int) -> None:
        self._world, self.threads = world, threads
        self.in_job = False

    def together[T](self, job: Callable[..., T], *arguments: object, private: object = None) -> T:
        """Run job(world, private, *arguments) on every rank; `private` is None off the root."""
        self._world.on_root(lambda: (job, arguments))
        self.in_job = True
        result = job(self._world, private, *arguments)
        self.in_job = False
        return result

    def map[S, K, T](self, work: Callable[[S, K], T], shared: S, tasks: Sequence[K]) -> list[T]:
        """work(shared, task) for each task, dealt over ranks and threads."""
        return self.together(_work_share, partial(work, shared), tasks, self.threads)


def _work_share(world: World, _: None, work: Callable, tasks: Sequence, threads: int) -> list:
    done = in_threads(work, tasks[world.rank :: world.size], threads=world.threads(threads))
    results: list = [None] * len(tasks)
    for rank, part in enumerate(world.gather(done)):
        results[rank :: world.size] = part
    return results


def lead[T](world: World, threads: int, work: Callable[[Crew], T]) -> T:
    """Run `work` on the root. Every rank gets its result or its error."""
    if not world.is_root:
        order: Any
        while not isinstance(order := world.on_root(lambda: None), _Dismissal):
            job, arguments = order
            job(world, None, *arguments)
        return order.result
    crew = Crew(world, threads)
    try:
        # BLAS rounds differently on several threads.
        with threadpool_limits(1, "blas"):
            result = work(crew)
    except (HpcdiffError, OSError) as error:
        if not crew.in_job:  # The others await an order, and raise one that is an error.
            world.on_root(partial(HpcdiffError, str(error)))
        raise
    return world.on_root(lambda: _Dismissal(result)).result
