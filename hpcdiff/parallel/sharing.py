"""Dynamic work sharing in which every rank computes, the root included."""

import threading
import time
from collections.abc import Callable
from typing import Any

from hpcdiff.errors import HpcdiffError
from hpcdiff.parallel.world import World

_TAG = 71
_LONGEST_NAP_SECONDS = 0.002

type NextTask[Task, Outcome] = Callable[[int, Outcome | None], Task | None]


def share_work[Task, Outcome](
    world: World, next_task: NextTask[Task, Outcome], work: Callable[[Task], Outcome]
) -> None:
    """Give each rank tasks, one at a time, until `next_task` returns None for it.

    The root calls `next_task(rank, outcome)` with what that rank's last `work(task)` returned,
    or with None at first. An error that the user can mend stops all ranks and is raised on each.
    """
    dealer = _Dealer(next_task)
    if world.comm is None:
        _work_through(lambda outcome: next_task(0, outcome), work)
    elif world.is_root:
        _work_and_serve(world.comm, dealer, work)
    else:
        _work_through(lambda outcome: _ask_root(world.comm, outcome), _returning_errors(work))
    world.on_root(dealer.raise_failure)


class _Dealer:
    def __init__(self, next_task: NextTask) -> None:
        self._next_task, self._lock = next_task, threading.Lock()
        self.failure: BaseException | None = None

    def deal(self, rank: int, outcome: Any) -> Any:
        with self._lock:
            if isinstance(outcome, BaseException):
                self.failure = self.failure or outcome
            return None if self.failure else self._next_task(rank, outcome)

    def raise_failure(self) -> None:
        if self.failure:
            raise self.failure


def _work_through(ask: Callable[[Any], Any], work: Callable[[Any], Any]) -> None:
    outcome = None
    while (task := ask(outcome)) is not None:
        outcome = work(task)


def _returning_errors(work: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def attempt(task: Any) -> Any:
        try:
            return work(task)
        except (HpcdiffError, OSError) as error:
            return error

    return attempt


def _ask_root(comm: Any, outcome: Any) -> Any:
    comm.send(outcome, 0, _TAG)
    return comm.recv(source=0, tag=_TAG)


def _work_and_serve(comm: Any, dealer: _Dealer, work: Callable[[Any], Any]) -> None:
    """Compute in a second thread, so that no rank waits for the root's task to end.

    Kernels release the GIL, and only the main thread calls MPI. A one-sided counter would
    stall on networks that make no progress outside MPI calls.
    """
    from mpi4py import MPI

    def compute() -> None:
        try:
            _work_through(lambda outcome: dealer.deal(0, outcome), work)
        except BaseException as error:
            dealer.deal(0, error)

    thread = threading.Thread(target=compute, daemon=True)
    thread.start()
    status, working, last_request = MPI.Status(), comm.size - 1, time.monotonic()
    try:
        while working:
            # Some MPIs notice a message in one probe and report it in the next.
            if comm.Iprobe(tag=_TAG, status=status) or comm.Iprobe(tag=_TAG, status=status):
                task = dealer.deal(status.source, comm.recv(source=status.source, tag=_TAG))
                comm.send(task, status.source, _TAG)
                working -= task is None
                last_request = time.monotonic()
            else:
                time.sleep(min(_LONGEST_NAP_SECONDS, (time.monotonic() - last_request) / 20))
        thread.join()
    except BaseException as error:
        dealer.deal(0, error)
        raise
