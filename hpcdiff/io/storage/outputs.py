"""Checking every file that a job will write, before it does any work."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.io.storage.atomic import create_partial

# Refuses a name that does not suit what will be written under it.
type Content = Callable[[PathLike], None]

_NOT_TABLES = ".h5", ".hdf5", ".xlsx", ".xls", ".json", ".zip", ".bz2", ".zst", ".npy"


def check_outputs(*outputs: tuple[PathLike | None, Content], inputs: Iterable[object] = ()) -> None:
    """Each output that has a path must suit its content, be writable, and replace no input."""
    taken = set(_paths(inputs))
    for path, content in outputs:
        if path:
            target = Path(path).resolve()
            problem = f"the output {path} is also an input or output; choose another name"
            require(target not in taken, problem)
            taken.add(target)
            content(path)
            if content is not as_folder:
                create_partial(path).unlink()


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    for source in inputs:
        for each in source if isinstance(source, list | tuple) else [source]:
            if isinstance(each, str | os.PathLike):
                yield Path(each).resolve()


def names_hdf5(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5", ".hdf")


def as_anything(path: PathLike) -> None:
    """Any name will do."""


def as_table(path: PathLike) -> None:
    ending = Path(path).suffix.lower()
    require(
        ending not in _NOT_TABLES,
        f"cannot write a table as {ending}; end {path} with .csv, .tsv, .csv.gz or .parquet",
    )


def as_hdf5(path: PathLike) -> None:
    require(names_hdf5(path), f"{path} will be an HDF5 file, so end its name with .h5")


def as_results(path: PathLike) -> None:
    """HDF5, under any name but a table's."""
    require(
        Path(path).suffix.lower() not in (".csv", ".tsv", ".txt", ".gz", ".parquet"),
        f"cannot write {path}: results are an HDF5 file (.h5), from which tables are exported",
    )


def as_table_or_hdf5(path: PathLike) -> None:
    if not names_hdf5(path):
        as_table(path)


def as_figure(path: PathLike) -> None:
    require(
        Path(path).suffix.lower() in (".png", ".pdf", ".svg"),
        f"cannot draw {path}: the name must end in .png, .pdf or .svg",
    )


def as_folder(path: PathLike) -> None:
    """One that exists or can be made."""
    folder = Path(path).resolve()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    require(nearest.is_dir(), f"cannot write in {path}: {nearest} is not a folder")
    create_partial(nearest / "trial.tmp").unlink()
