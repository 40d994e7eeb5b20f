"""Cascades from whatever the user has. An imported file needs only NumPy and h5py."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from hpcdiff.aliases import PathLike, SparseMatrix, TableSource
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.importing.options import ImportOptions
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.storage.atomic import remove_partials
from hpcdiff.io.storage.cascades import (
    CascadeData,
    copy_additions,
    create_cascades,
    open_cascades,
    summarise,
)
from hpcdiff.io.storage.claims import claimed, claimed_outputs
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.storage.outputs import as_folder, as_results, as_table, check_outputs
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.parameters import split_options
from hpcdiff.report import Report

_COPY_PREFIX = ".hpcdiff-import-"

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

    The options are those of ReadOptions, and `append`, `memory` and `scratch`. For formats
    without cascade ids, `line_ids` names a table to write: cascade, file, line.
    """
    reading, own = split_options(options, ReadOptions, ImportOptions)
    importing = ImportOptions.of(own)

    def check() -> None:
        require(not line_ids or not _imported_file(source), "--line-ids needs the original files")
        check_outputs((output, as_results), (line_ids, as_table), inputs=[source])
        if importing.scratch:
            require(Path(importing.scratch).is_dir(), f"--scratch {importing.scratch} is no folder")
            as_folder(importing.scratch)

    with joined(comm) as world:
        world.on_root(check)
        with claimed(output, world):
            world.on_root(lambda: remove_partials(output))
            return _import(source, output, ReadOptions.of(reading), importing, line_ids, world)


def _import(
    source: CascadeSource,
    output: PathLike,
    reading: ReadOptions,
    importing: ImportOptions,
    line_ids: PathLike | None,
    world: World,
) -> Report:
    """Collective; the root's `source` counts."""
    from hpcdiff.io.formats.events import EventSource
    from hpcdiff.io.importing.pipeline import import_events
    from hpcdiff.io.tables.files import names_files

    if world.size > 1 and not world.on_root(
        lambda: names_files(source) and not _is_arranged(source)
    ):
        return world.on_root(lambda: _import(source, output, reading, importing, line_ids, World()))
    given = {name: value for name, value in asdict(reading).items() if value is not None}
    events = world.on_root(lambda: None if _is_arranged(source) else EventSource(source, reading))
    nameless = events and events.nameless
    require(nameless or not line_ids, "--line-ids is for formats without cascade ids")
    if events:
        return import_events(events, output, importing, given, line_ids, world)
    with _opened(source, reading) as data:
        if importing.append:
            return import_events(data, output, importing, given, None, world)
        with create_cascades(output, data, given) as file:
            if imported := _imported_file(source):
                copy_additions(imported, file)
            return summarise(data)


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
    copy = world.on_root(lambda: _name_copy(Path(scratch_dir or ".").resolve()))
    with claimed(copy, world) as claim:
        try:
            world.on_root(lambda: _import(source, copy, checked, ImportOptions(), None, World()))
            unseen = world.sum(int(not copy.exists()))
            require(not unseen, f"{unseen} ranks cannot see {copy.parent}; use a shared folder")
            with open_cascades(copy, world) as data:
                if len(world.gather_on_host(None)) == world.size and world.is_root:
                    copy.unlink()
                    claim.release()
                yield data
            world.allgather(None)
        finally:
            if world.is_root:
                copy.unlink(missing_ok=True)


def _name_copy(folder: Path) -> Path:
    """A new name, once the copies that killed jobs left are gone."""
    for copy in claimed_outputs(folder, _COPY_PREFIX):
        with suppress(HpcdiffError, OSError), claimed(copy, World()):  # Its job may be alive.
            remove_partials(copy)
            copy.unlink(missing_ok=True)
    return folder / f"{_COPY_PREFIX}{secrets.token_hex(8)}.h5"


def _is_arranged(source: CascadeSource) -> bool:
    """Whether it has no table of events to read."""
    return (
        isinstance(source, CascadeData) or hasattr(source, "tocoo") or bool(_imported_file(source))
    )


def _imported_file(source: CascadeSource) -> PathLike | None:
    only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    return only if is_hdf5(only) else None


@contextmanager
def _opened(
    source: CascadeSource,
    options: ReadOptions,
    world: World | None = None,
) -> Iterator[CascadeData]:
    if isinstance(source, CascadeData):
        yield _with_unit(source, options, "the data")
    elif path := _imported_file(source):
        with open_cascades(path, world) as data:
            yield _with_unit(data, options, str(path))
    else:
        from hpcdiff.io.importing.pipeline import from_matrix, read_events

        yield (from_matrix if hasattr(source, "tocoo") else read_events)(source, options)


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
