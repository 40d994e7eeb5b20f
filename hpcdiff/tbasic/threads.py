"""A second core for the fit, whose sorts and kernels release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hpcdiff.parallel.world import allowed_cores

_THREADS = 2  # Each may hold arrays as large as the graph.


def side_by_side(jobs: Iterable[Callable[[], Any]]) -> list[Any]:
    """The results of independent jobs, in their order."""
    with ThreadPoolExecutor(min(_THREADS, len(allowed_cores()))) as pool:
        return list(pool.map(lambda job: job(), jobs))
