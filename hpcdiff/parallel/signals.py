"""A scheduler's warning that time is nearly up."""

import signal
import threading
from typing import Any, Self


class StopSignals:
    """While entered, SIGUSR1 and SIGTERM set `received` instead of killing the process."""

    def __init__(self) -> None:
        self.received = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = signal.SIGUSR1, signal.SIGTERM
            self._previous = {number: signal.signal(number, self._note) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, *_: object) -> None:
        self.received = True
