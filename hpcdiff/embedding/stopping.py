"""When a run must be saved: periodically, on a signal, and ahead of its time limit."""

import math
import time

from hpcdiff.durations import in_time_unit
from hpcdiff.embedding.settings import Restarts
from hpcdiff.parallel.signals import StopSignals

_ASSUMED_BYTES_PER_SECOND = 100e6  # Until a checkpoint has been timed.
_EXIT_SECONDS = 0.5


class Alarms(StopSignals):
    def __init__(self, restarts: Restarts, started: float) -> None:
        super().__init__()
        limit = math.inf if restarts.max_time is None else in_time_unit(restarts.max_time, "s")
        self._deadline = started + limit
        self._period = in_time_unit(restarts.checkpoint_every, "s")
        self._last_save = started
        self._save_seconds: float | None = None

    def must_stop(self, epoch_seconds: float, state_bytes: int) -> bool:
        """Whether another epoch and a checkpoint might not fit, with room for noise."""
        saving = self._save_seconds or state_bytes / _ASSUMED_BYTES_PER_SECOND
        reserve = 2 * (epoch_seconds + saving) + _EXIT_SECONDS
        return self.received or time.monotonic() + reserve > self._deadline

    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._last_save >= self._period

    def saved(self, seconds: float) -> None:
        self._last_save, self._save_seconds = time.monotonic(), seconds
