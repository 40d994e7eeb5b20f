"""Finished batches on disk, where a kill cannot damage them as it could an open HDF5 file.

Each rank appends records to a file of its own. A record with a wrong checksum ends that file.
"""

import json
import os
import secrets
import shutil
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.simulation.model import Batch
from hpcdiff.simulation.schedule import Task, missing_tasks

# point, first run, runs, bytes of the layout, bytes of the arrays, checksum of all but itself
_HEADER = struct.Struct("<6q")


class _Record(NamedTuple):
    task: Task
    file: Path
    position: int


class Journal:
    """Its files are named for the sweep's `identity`, so it never reads another sweep's runs."""

    def __init__(self, output: PathLike, identity: str = "") -> None:
        self.folder = Path(f"{output}.unfinished")
        self._output, self._prefix = output, identity[:32]
        self._own_file = self.folder / f"{self._prefix}-{secrets.token_hex(8)}.runs"

    def start(self, resume: bool) -> list[Task]:
        """Make the folder, or mend what a killed sweep left in it. Returns the work it holds."""
        self.folder.mkdir(exist_ok=True)
        if Journal(self._output).tasks():
            require(
                resume,
                f"{self.folder} holds an unfinished sweep; "
                "continue it with --resume, or delete that folder",
            )
            require(
                self.tasks(),
                f"{self.folder} holds a sweep with other parameters, inputs, tables or version; "
                "restore those, or delete that folder",
            )
        for path in self._files():
            with path.open("r+b") as file:
                sound = 0
                while _read_record(file) is not None:
                    sound = file.tell()
                file.truncate(sound)
        return self.tasks()

    def append(self, task: Task, batch: Batch) -> None:
        groups = {"scalars": batch.scalars, "totals": batch.totals}
        groups |= {f"/{name}": table for name, table in batch.tables.items()}
        layout = {
            group: [(name, array.dtype.str, array.shape) for name, array in columns.items()]
            for group, columns in groups.items()
        }
        text = json.dumps(layout).encode()
        arrays = [np.ascontiguousarray(a) for columns in groups.values() for a in columns.values()]
        fields = (*task, len(text), sum(array.nbytes for array in arrays))
        parts: list[Any] = [text, *(array.data for array in arrays)]
        try:
            with self._own_file.open("ab") as file:
                file.writelines([_HEADER.pack(*fields, _checksum(fields, parts)), *parts])
        except OSError as error:
            raise HpcdiffError(
                f"cannot write in {self.folder}: {error.strerror}; "
                "every rank needs the output's file system, with room on it"
            ) from error

    def tasks(self) -> list[Task]:
        return [record.task for record in self._records()]

    def batches(self, points: int, runs: int) -> Iterator[tuple[Task, Batch]]:
        """All of a finished sweep, in order of point and run."""
        records = self._records()
        require(
            not missing_tasks(points, runs, (record.task for record in records)),
            f"{self.folder} lacks runs that other ranks wrote; they must share its file system",
        )
        for task, path, position in records:
            with path.open("rb") as file:
                file.seek(position)
                content = _read_record(file)
            if content is None:
                raise HpcdiffError(f"{path} is damaged; run the sweep again with --resume")
            yield task, _decoded(*content)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _files(self) -> Iterator[Path]:
        return self.folder.glob(f"{self._prefix}*.runs")

    def _records(self) -> list[_Record]:
        found = []
        for path in self._files():
            with path.open("rb") as file:
                while fields := _read_header(file):
                    found.append(_Record(Task(*fields[:3]), path, file.tell() - _HEADER.size))
                    file.seek(fields[3] + fields[4], 1)
        kept, reached = [], (0, 0)
        for record in sorted(found):
            point, first, runs = record.task
            if (point, first) >= reached:  # A job that was taken for dead may repeat runs.
                kept.append(record)
                reached = point, first + runs
        return kept


def _checksum(fields: tuple[int, ...], parts: list[Any]) -> int:
    checksum = zlib.crc32(_HEADER.pack(*fields, 0))
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum


def _read_header(file: BinaryIO) -> tuple[int, ...] | None:
    """The next record's header, if the file is long enough to hold that record."""
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        return None
    fields = _HEADER.unpack(header)
    left = os.fstat(file.fileno()).st_size - file.tell()
    return fields if fields[3] > 0 and 0 <= fields[4] <= left - fields[3] else None


def _read_record(file: BinaryIO) -> tuple[bytes, bytes] | None:
    if (fields := _read_header(file)) is None:
        return None
    layout, arrays = file.read(fields[3]), file.read(fields[4])
    return (layout, arrays) if _checksum(fields[:5], [layout, arrays]) == fields[5] else None


def _decoded(layout: bytes, arrays: bytes) -> Batch:
    groups: dict[str, dict[str, np.ndarray]] = {}
    position = 0
    for group, columns in json.loads(layout).items():
        groups[group] = {}
        for name, dtype, shape in columns:
            require(np.dtype(dtype).kind in "biuf", f"the column {name} does not hold numbers")
            # A view would keep the whole record in memory for as long as its smallest column.
            groups[group][name] = np.ndarray(shape, dtype, arrays, position).copy()
            position += groups[group][name].nbytes
    scalars, totals = groups.pop("scalars"), groups.pop("totals")
    return Batch(scalars, {name[1:]: table for name, table in groups.items()}, totals)
