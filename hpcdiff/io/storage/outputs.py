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
_OTHER_FORMATS = (
    *(".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx", ".json", ".jsonl", ".toml"),
    *(".png", ".pdf", ".svg"),
)


def check_outputs(*outputs: tuple[PathLike | None, Content], inputs: Iterable[object] = ()) -> None:
    """Each output that has a path must suit its content, be writable, and replace no input."""
    taken = set(map(_identity, _existing(inputs)))
    for path, content in outputs:
        if path:
            target = _identity(Path(path))
            problem = f"the output {path} is also an input or output; choose another name"
            require(target not in taken, problem)
            taken.add(target)
            content(path)
            if content is not as_folder:
                create_partial(path).unlink()


def _existing(inputs: Iterable[object]) -> Iterator[Path]:
    """The paths among the inputs, and what is in those that are folders."""
    for source in inputs:
        for each in source if isinstance(source, list | tuple) else [source]:
            if isinstance(each, str | os.PathLike) and each and Path(each).exists():
                yield Path(each)
                yield from Path(each).iterdir() if Path(each).is_dir() else ()


def _identity(path: Path) -> object:
    """The same for all the names of a file: links, and other cases where case is ignored."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def starts_as_hdf5(path: PathLike) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(8) == b"\x89HDF\r\n\x1a\n"


def names_hdf5(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5", ".hdf")


def as_anything(path: PathLike) -> None:
    """Any name will do."""


def as_text(path: PathLike) -> None:
    problem = f"cannot write text as {path}, which is an HDF5 file's name; choose another"
    require(not names_hdf5(path) and not starts_as_hdf5(path), problem)


def as_table(path: PathLike) -> None:
    ending = Path(path).suffix.lower()
    require(
        ending not in _NOT_TABLES,
        f"cannot write a table as {ending}; end {path} with .csv, .tsv, .csv.gz or .parquet",
    )
    as_text(path)


def as_hdf5(path: PathLike) -> None:
    require(names_hdf5(path), f"{path} will be an HDF5 file, so end its name with .h5")


def as_results(path: PathLike) -> None:
    """HDF5, under any name but another format's, and in place of nothing but HDF5."""
    target = Path(path)
    holds_other = target.is_file() and target.stat().st_size and not starts_as_hdf5(path)
    if holds_other or target.suffix.lower() in _OTHER_FORMATS:
        as_hdf5(path)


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
