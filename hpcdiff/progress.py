"""Progress on standard error: a bar on a terminal, occasional plain lines in a batch log."""

import sys
import time
from typing import Any, Self

_SECONDS_BETWEEN_LINES = 5.0


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress:
    def __init__(
        self, unit: str, total: int | None, shown: bool, done: int = 0, log_all: bool = False
    ) -> None:
        self._interval = 0 if log_all else _SECONDS_BETWEEN_LINES
        self._unit, self._total, self._shown, self._done = unit, total, shown, done
        self._last_line_time = -float("inf")
        self._unwritten = ""
        self._bar: Any = None
        if shown and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=total, unit=unit, initial=done)

    def advance(self, count: int = 1, status: str = "") -> None:
        self._done += count
        if self._bar is not None:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(count)
        elif self._shown:
            total = "" if self._total is None else f"/{self._total}"
            self._unwritten = f"{self._unit} {self._done}{total}  {status}".rstrip()
            if time.monotonic() - self._last_line_time >= self._interval:
                self._write_line()

    def _write_line(self) -> None:
        note(self._unwritten)
        self._unwritten, self._last_line_time = "", time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self._unwritten and error_type is None:
            self._write_line()
