"""Where events wait between the steps of an import: in memory while they fit, or else on disk."""

import math
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError
from hpcdiff.io.arranging.ranges import thread_count
from hpcdiff.io.ids import to_numbers
from hpcdiff.memory import memory_limit, require_memory
from hpcdiff.progress import note

type Columns = tuple[np.ndarray, ...]

_BYTES_PER_EVENT = 40  # if all stay in memory
_BYTES_PER_ID = 56  # besides twice its text
_BYTES_AT_START = 80e6  # Python and the libraries
_CACHED_EVENTS = 1 << 19
_FEWEST_EVENTS_FOR_A_THREAD = 1 << 17
_MOST_CACHED_BLOCKS = 128
_BYTES_PER_EVENT_AT_WORK = 512  # so that the blocks at work take an eighth of the bound


class Workspace:
    """A bound in bytes, and the folder for what exceeds it. With no folder, nothing spills."""

    def __init__(self, memory: float = math.inf, folder: PathLike | None = None) -> None:
        self.memory, self.folder = memory, folder
        self.spilling = False
        self._spools = weakref.WeakSet[Spool]()
        self._ids_exceed_bound = False

    def expect(self, events: int, ids: int, id_bytes: int) -> None:
        """Spill from now on if this much cannot be arranged in memory. Ids never spill."""
        for_ids = _BYTES_PER_ID * ids + 2 * id_bytes
        needed = for_ids + _BYTES_PER_EVENT * events
        if self.folder is None:
            cure = "`hpcdiff import` can spill them to disk"
            require_memory(needed, f"arranging {events:,} events", cure)
            return
        require_memory(for_ids, f"holding {ids:,} ids", "use a larger host")
        if for_ids > max(self.memory, _BYTES_AT_START) and not self._ids_exceed_bound:
            self._ids_exceed_bound = True
            note("ids stay in memory, and alone need more than the bound on it")
        if needed + _BYTES_AT_START > min(self.memory, memory_limit()) and not self.spilling:
            self.spilling = True
            for spool in self._spools:
                spool.spill()

    def block_events(self, events: int) -> int:
        """How many of so many events a thread works on at once."""
        threads = thread_count()
        cached = min(_CACHED_EVENTS, max(_FEWEST_EVENTS_FOR_A_THREAD, events // (2 * threads)))
        quickest = max(cached, events // _MOST_CACHED_BLOCKS)
        allowed = self.memory / (_BYTES_PER_EVENT_AT_WORK * threads)
        # Each block sends a piece to each other one, and tiny pieces cost more than their events.
        return int(min(quickest, max(allowed, 32 * math.sqrt(events), 1)))

    def spool(self) -> Spool:
        spool = Spool(self)
        self._spools.add(spool)
        return spool


class Spool:
    """Numbered sets of columns. One thread adds them all, and then any thread may read them.

    On disk they are the batches of an Arrow file. It has no name, so that the system reclaims
    it however the process ends.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._held: list[Any] = []
        self._types: list[Any] = []
        self._file: IO[bytes] | None = None
        self._writer: Any = None
        self._reader: Any = None
        self._lock = threading.Lock()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, *columns: np.ndarray) -> int:
        if self._workspace.spilling:
            self._held.append(columns)
            self.spill()
        else:  # Copies are freed one by one, so each step reuses the memory of the last.
            self._held.append(tuple(column.copy() for column in columns))
        self._length += 1
        return self._length - 1

    def spill(self) -> None:
        with self._naming_folder():
            for columns in self._held:
                batch = _as_batch(columns)
                if self._writer is None:
                    self._file = tempfile.TemporaryFile(  # noqa: SIM115
                        buffering=1 << 20, dir=self._workspace.folder
                    )
                    weakref.finalize(self, _discard, self._file)
                    self._writer = pa.ipc.new_file(self._file, batch.schema)
                    self._types = [column.dtype for column in columns]
                self._writer.write_batch(batch)
        self._held.clear()

    def __getitem__(self, number: int) -> Columns:
        if self._file is None:
            return self._held[number]
        with self._lock, self._naming_folder():
            if self._reader is None:
                self._writer.close()
                self._file.flush()
                options = pa.ipc.IpcReadOptions(use_threads=False)
                self._reader = pa.ipc.open_file(pa.PythonFile(self._file, "r"), options=options)
            batch = self._reader.get_batch(number)
        return tuple(map(to_numbers, batch.columns, self._types, strict=True))

    def take(self, number: int) -> Columns:
        """Read them for the last time."""
        columns = self[number]
        if self._file is None:
            self._held[number] = None
        return columns

    @contextmanager
    def _naming_folder(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise HpcdiffError(
                f"cannot spill to {Path(self._workspace.folder or '.').resolve()}: {reason}; "
                "name another folder with --scratch, or allow more --memory"
            ) from error


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing tries once more to write what a full disk refused.
        file.close()


def _as_batch(columns: Columns) -> pa.RecordBatch:
    arrays = [
        pa.Array.from_buffers(pa.from_numpy_dtype(c.dtype), len(c), [None, pa.py_buffer(c)])
        for c in columns
    ]
    return pa.RecordBatch.from_arrays(arrays, [str(i) for i in range(len(columns))])
