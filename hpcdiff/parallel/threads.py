"""Sharing work that releases the GIL, such as kernels and sorts, among this process's cores."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from hpcdiff.parallel.world import allowed_cores


def in_threads[T](
    work: Callable[..., T], *arguments: Iterable[Any], threads: int | None = None
) -> list[T]:
    """As `map`, on at most `threads` threads, and never on more than there are cores."""
    calls, cores = list(zip(*arguments, strict=True)), len(allowed_cores())
    count = min(len(calls), threads or cores, cores)
    if count <= 1:
        return [work(*call) for call in calls]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda call: work(*call), calls))


def map_ahead[T, R](work: Callable[[T], R], items: Collection[T], threads: int) -> Iterator[R]:
    """As `map`, with threads that keep only a few items ahead of the reader."""
    if min(len(items), threads) <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        coming = deque[Future[R]]()
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def read_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """The same items, each made by a second thread while the last is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
