"""What all of hpcdiff's HDF5 files share: a header, text columns and atomic creation."""

import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeGuard

import h5py
import numpy as np

from hpcdiff.aliases import ArrayLike, PathLike
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.io.storage.inspection import READING_ERRORS, Inspection, is_declared
from hpcdiff.io.storage.outputs import as_results, starts_as_hdf5
from hpcdiff.parallel.world import World
from hpcdiff.version import __version__

FORMAT_VERSION = 2

_TEXT_BYTES_AT_ONCE = 1 << 22

# Large files that were found sound, since a command may open one many times.
_SOUND: set[tuple[int, ...]] = set()
_WORTH_REMEMBERING_BYTES = 2**22


def is_hdf5(source: object) -> TypeGuard[PathLike]:
    """Whether `source` is a path to a file that starts like HDF5, truncated or not."""
    return isinstance(source, str | os.PathLike) and starts_as_hdf5(source)


def to_json(value: object) -> str:
    """Strict JSON: arrays become lists, paths text, and numbers that are not finite null."""
    loose = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return json.dumps(json.loads(loose, parse_constant=lambda _: None))


def write_header(file: h5py.File, kind: str, parameters: Mapping[str, object], seed: int) -> None:
    file.attrs.update(
        kind=kind,
        format_version=FORMAT_VERSION,
        parameters=to_json(parameters),
        seed=seed,
        program_version=__version__,
    )


class _Sink(io.FileIO):
    """Keeps a write error from HDF5, which crashes when it cannot close a file on a full disk."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


@contextmanager
def create_file(
    path: PathLike, kind: str, parameters: Mapping[str, object], seed: int = 0
) -> Iterator[h5py.File]:
    """Write a file that appears at `path` only if the block succeeds."""
    as_results(path)
    with atomic_path(path) as partial, _Sink(partial, "r+") as sink:
        try:
            with h5py.File(sink, "w") as file:
                write_header(file, kind, parameters, seed)
                yield file
        finally:
            if sink.failure is not None:
                raise sink.failure


def open_file(path: PathLike, *kinds: str, world: World | None = None) -> h5py.File:
    """Open one of our files to read. Other kinds (when named), newer formats and files that
    break their kind's declaration are refused.

    When every rank of a `world` opens it, they share the checking and must see the same file.
    """
    require(Path(path).exists(), f"{path}: no such file")
    require(is_hdf5(path), f"{path} is not an HDF5 file written by hpcdiff")
    try:
        with ExitStack() as closing:
            # Locks fail on NFS and parallel file systems, and finished files never change. The
            # default driver would clash over that with the caller's own h5py.File of this path.
            file = closing.enter_context(h5py.File(path, "r", driver="stdio", locking=False))
            _require_kind(file, path, kinds)
            _require_sound(file, path, world or World())
            closing.pop_all()
            return file
    except HpcdiffError:
        raise
    except READING_ERRORS as error:
        if "unable to lock" in str(error).lower() or "already open for write" in str(error):
            raise OSError(f"{path} is open for writing in another program; close it") from error
        raise HpcdiffError(f"{path} is truncated or damaged: {error}") from error


def _require_kind(file: h5py.File, path: PathLike, kinds: tuple[str, ...]) -> None:
    kind, version = file.attrs.get("kind"), file.attrs.get("format_version")
    ours = isinstance(kind, str) and isinstance(version, np.integer) and version >= 1
    require(ours, f"{path} was not written by hpcdiff")
    wanted = " or ".join(kinds)
    require(not kinds or kind in kinds, f"{path} is a {kind} file, but this needs a {wanted} file")
    problem = f"{path} has format version {version}; upgrade hpcdiff to read it"
    require(version <= FORMAT_VERSION, problem)


def _require_sound(file: h5py.File, path: PathLike, world: World) -> None:
    status = Path(path).stat()
    version = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
    if world.size > 1:
        header = {f"the {name} of {path}": str(value) for name, value in file.attrs.items()}
        cure = "every host must see the same file"
        world.require_same(header | {f"the size of {path}": status.st_size}, cure)
    elif version in _SOUND:
        return
    problem = Inspection(file, world).problem()
    require(problem is None, f"{path} is damaged: {problem}")
    if is_declared(file.attrs["kind"]) and status.st_size > _WORTH_REMEMBERING_BYTES:
        _SOUND.add(version)


def read_parameters(file: h5py.File) -> dict[str, Any]:
    return json.loads(file.attrs["parameters"])


def write_text(group: h5py.Group, name: str, texts: ArrayLike) -> None:
    """Store a column of text as UTF-8. `texts` may be another file's column."""
    if isinstance(texts, h5py.Dataset):
        group.copy(texts, name)
        return
    lengths, data = _utf8(texts)
    width = int(lengths.max(initial=1))
    # Fixed width is far faster to write and read, unless a few long texts would bloat it.
    fixed = width * len(lengths) <= 2 * len(data) + 32 * len(lengths)
    kind = h5py.string_dtype("utf-8", width if fixed else None)
    column = group.create_dataset(name, lengths.shape, kind)
    step = _TEXT_BYTES_AT_ONCE // (width if fixed else 64) + 1
    for start in range(0, len(lengths), step):
        rows = slice(start, start + step)
        if fixed:
            filled = np.arange(width) < lengths[rows, None]
            padded = np.zeros(filled.shape, np.uint8)
            padded[filled], data = np.split(data, [lengths[rows].sum()])
            column[rows] = padded.view(kind)[:, 0]
        else:
            column[rows] = read_text(texts, rows)


def _utf8(texts: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The texts' lengths in bytes, and all their bytes."""
    if hasattr(texts, "buffers"):
        from hpcdiff.io.ids import as_text, text_buffers

        offsets, data = text_buffers(as_text(texts))
        return np.diff(offsets), data[offsets[0] : offsets[-1]]
    encoded = [text.encode() for text in np.asarray(texts, dtype=object).tolist()]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return lengths, np.frombuffer(b"".join(encoded), np.uint8)


def read_text(column: ArrayLike, rows: slice = slice(None)) -> np.ndarray:
    """Rows of a text column, in a file or in memory, as an object array of str."""
    if hasattr(column, "to_pylist"):  # Arrow
        return np.fromiter(column[rows].to_pylist(), object)
    if not isinstance(column, h5py.Dataset):
        return np.asarray(column[rows], dtype=object)
    return np.array([text.decode() for text in column[rows].tolist()], dtype=object)
