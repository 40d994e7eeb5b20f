"""The root holds the data and leads; the other ranks lend a hand with the heavy steps."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from hpcdiff.errors import HpcdiffError
from hpcdiff.parallel.world import World

T = TypeVar("T")


@dataclass(frozen=True)
class _Dismissal:
    result: Any


class Crew:
    """Only the root has one. Jobs are module-level functions, since they travel by name."""

    def __init__(self, world: World, threads: int) -> None:
        self._world, self.threads = world, threads
        self.in_job = False

    def together(self, job: Callable[..., T], *arguments: Any, private: Any = None) -> T:
        """Run job(world, private, *arguments) on every rank; `private` is None off the root."""
        self._world.on_root(lambda: (job, arguments))
        self.in_job = True
        result = job(self._world, private, *arguments)
        self.in_job = False
        return result

    def map(self, work: Callable[[Any, Any], T], shared: Any, tasks: Sequence[Any]) -> list[T]:
        """work(shared, task) for each task, dealt over ranks and threads."""
        return self.together(_work_share, work, shared, tasks, self.threads)


def _work_share(world: World, _: None, work: Any, shared: Any, tasks: Any, threads: int) -> list:
    with ThreadPoolExecutor(world.threads(threads)) as pool:
        done = list(pool.map(lambda task: work(shared, task), tasks[world.rank :: world.size]))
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
        if crew.in_job:
            raise
        return world.on_root(_raising(error))
    return world.on_root(lambda: _Dismissal(result)).result


def _raising(error: Exception) -> Callable[[], Any]:
    def fail() -> None:
        raise error

    return fail
