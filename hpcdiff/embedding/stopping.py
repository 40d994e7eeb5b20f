"""When a run must be saved: periodically, on a signal, and ahead of its time limit."""

import math
import signal
import threading
import time
from typing import Any, Self

from hpcdiff.durations import in_time_unit
from hpcdiff.embedding.settings import Run

_SIGNALS = (signal.SIGUSR1, signal.SIGTERM)
_ASSUMED_BYTES_PER_SECOND = 100e6  # Until a checkpoint has been timed.
_EXIT_SECONDS = 0.5


class Alarms:
    """While entered, SIGUSR1 and SIGTERM ask for a stop instead of killing the process."""

    def __init__(self, run: Run, started: float) -> None:
        limit = math.inf if run.max_time is None else in_time_unit(run.max_time, "s")
        self._deadline = started + limit
        self._period = in_time_unit(run.checkpoint_every, "s")
        self._last_save = started
        self._save_seconds: float | None = None
        self._signalled = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, *_: object) -> None:
        self._signalled = True

    def must_stop(self, epoch_seconds: float, state_bytes: int) -> bool:
        """Whether another epoch and a checkpoint might not fit, with room for noise."""
        saving = self._save_seconds or state_bytes / _ASSUMED_BYTES_PER_SECOND
        reserve = 2 * (epoch_seconds + saving) + _EXIT_SECONDS
        return self._signalled or time.monotonic() + reserve > self._deadline

    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._last_save >= self._period

    def saved(self, seconds: float) -> None:
        self._last_save, self._save_seconds = time.monotonic(), seconds
