"""Cascades from whatever the user has. An imported file needs only NumPy and h5py."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from hpcdiff.aliases import PathLike, SparseMatrix, TableSource
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.storage.cascades import CascadeData, copy_additions, create_cascades, open_cascades
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.storage.outputs import (
    as_results,
    as_table,
    check_outputs,
)
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.report import Report

type CascadeSource = CascadeData | TableSource | SparseMatrix


@public
def read_cascades(source: CascadeSource, **options: object) -> CascadeData:
    """Cascades in memory. The options are those of ReadOptions.

    `source` is an imported file; a path or paths in any format; a data frame, Arrow table or
    dict of columns; a SciPy sparse matrix of times, cascades by nodes; or CascadeData.
    """
    with _opened(source, ReadOptions.of(options)) as data:
        return data.loaded()


@public
def import_data(
    source: CascadeSource,
    output: PathLike,
    comm: Comm = None,
    line_ids: PathLike | None = None,
    **options: object,
) -> Report:
    """Write `source` as a data file, and report what was read, merged and dropped.

    For formats without cascade ids, `line_ids` names a table to write: cascade, file, line.
    """
    checked = ReadOptions.of(options)

    def write() -> Report:
        require(not line_ids or not _imported_file(source), "--line-ids needs the original files")
        check_outputs((output, as_results), (line_ids, as_table), inputs=[source])
        with _opened(source, checked, line_ids) as opened:
            imported = _imported_file(source)
            data = opened.loaded() if imported else opened
            with create_cascades(output, data, options) as file:
                if imported:
                    copy_additions(imported, file)
                return summarise(data)

    with joined(comm) as world:
        return world.on_root(write)


def summarise(data: CascadeData) -> Report:
    sizes = {"events": data.events, "cascades": len(data.cascades), "nodes": len(data.nodes)}
    return Report(sizes, time_unit=data.time_unit, **data.report)


@contextmanager
def shared_cascades(
    source: CascadeSource, world: World, scratch_dir: PathLike | None, **options: object
) -> Iterator[CascadeData]:
    """Data of which each rank reads only its slices. Collective; the root's `source` counts.

    With several ranks, the root imports anything but a data file into `scratch_dir`, which
    all ranks must see. The copy loses its name once they have opened it, if they share a host,
    and otherwise at the end: a network file system drops a file that another host unlinks.
    """
    checked = ReadOptions.of(options)
    imported = world.broadcast(_imported_file(source) if world.is_root else None)
    if world.size == 1 or imported is not None:
        with _opened(imported or source, checked, world=world) as data:
            yield data if imported else data.loaded()
        return
    copy = world.on_root(lambda: _import_copy(source, scratch_dir, checked))
    try:
        with ExitStack() as stack:
            unseen = world.sum(int(not copy.exists()))
            require(not unseen, f"{unseen} ranks cannot see {copy.parent}; use a shared folder")
            data = stack.enter_context(open_cascades(copy, world))
            if len(world.gather_on_host(None)) == world.size and world.is_root:
                copy.unlink()
            yield data
        world.allgather(None)
    finally:
        if world.is_root:
            copy.unlink(missing_ok=True)


def _import_copy(source: CascadeSource, folder: PathLike | None, options: ReadOptions) -> Path:
    with _opened(source, options) as data:
        handle, name = tempfile.mkstemp(".h5", ".hpcdiff-import-", Path(folder or ".").resolve())
        os.close(handle)
        try:
            with create_cascades(name, data, asdict(options)):
                return Path(name)
        except BaseException:
            Path(name).unlink(missing_ok=True)
            raise


def _imported_file(source: CascadeSource) -> PathLike | None:
    only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    return only if is_hdf5(only) else None


@contextmanager
def _opened(
    source: CascadeSource,
    options: ReadOptions,
    line_ids: PathLike | None = None,
    world: World | None = None,
) -> Iterator[CascadeData]:
    if isinstance(source, CascadeData):
        yield _with_unit(source, options, "the data")
    elif path := _imported_file(source):
        with open_cascades(path, world) as data:
            yield _with_unit(data, options, str(path))
    else:
        from hpcdiff.io.formats.events import read_events

        yield read_events(source, options, line_ids)


def _with_unit(data: CascadeData, options: ReadOptions, name: str) -> CascadeData:
    for option, value in asdict(options).items():
        if value is not None and option != "time_unit":
            flag = "--" + option.replace("_", "-")
            raise HpcdiffError(f"{name} is already imported, so {flag} does not apply")
    require(
        None in (options.time_unit, data.time_unit) or options.time_unit == data.time_unit,
        f"{name} has times in {data.time_unit}, which conflicts with "
        f"--time-unit {options.time_unit}",
    )
    return replace(data, time_unit=data.time_unit or options.time_unit)
