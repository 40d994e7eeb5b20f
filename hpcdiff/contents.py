"""What any of our HDF5 files holds: a summary, and tables for other programs."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.io.storage.hdf5 import open_file, read_parameters
from hpcdiff.io.storage.kinds import Kind
from hpcdiff.io.storage.outputs import as_anything, check_outputs
from hpcdiff.lazy import deferred_imports
from hpcdiff.report import Report

# The kinds of file, an import each. GOSSIP_MODEL serves the kind called gossip-model.
if TYPE_CHECKING:
    from hpcdiff.description.contents import CASCADES as CASCADES
    from hpcdiff.embedding.contents import CHECKPOINT as CHECKPOINT, MODEL as MODEL
    from hpcdiff.forecast.virality.contents import PREDICTOR as PREDICTOR
    from hpcdiff.gossip.contents import CALLS as CALLS, GOSSIP_MODEL as GOSSIP_MODEL
    from hpcdiff.simulation.contents import SWEEP as SWEEP
    from hpcdiff.tbasic.contents import TBASIC as TBASIC

KINDS = {name.lower().replace("_", "-"): load for name, load in deferred_imports(__file__).items()}


def _kind_of(path: PathLike) -> tuple[str, Kind]:
    with open_file(path) as file:
        name = str(file.attrs["kind"])
    require(name in KINDS, f"{path} is a {name} file, which this version of hpcdiff does not know")
    return name, KINDS[name]()


@public
def info(path: PathLike) -> Report:
    """A file's kind, contents and parameters, and the tables that `export` can write."""
    name, kind = _kind_of(path)
    with open_file(path) as file:
        header = {key: file.attrs[key] for key in ("format_version", "program_version", "seed")}
        parameters = read_parameters(file)
    summary = {"kind": name, **kind.info(path), "tables": list(kind.tables(path))}
    return Report(summary | header, parameters=parameters)


@public
def export(
    path: PathLike, output: PathLike, table: str | None = None, format: str | None = None
) -> Report:
    """Write one of a file's tables as CSV, TSV or Parquet, or the file in another `format`."""
    from hpcdiff.io.tables.writer import table_writer

    name, kind = _kind_of(path)
    check_outputs((output, as_anything), inputs=[path])
    writers, ending = kind.writers, Path(output).suffix.lower()
    if format is None and table is None:
        format = kind.endings.get(ending)
    if format is not None and format in writers:
        require(table is None, f"--table does not apply to --format {format}")
        return Report(format=format, **writers[format](path, output), output=str(output))
    require(
        format is None or f".{format}" in map(str.lower, Path(output).suffixes),
        f"cannot write {output} from a {name} file as {format}; a table's format follows its "
        f"ending (.csv, .tsv or .parquet), and other formats are: {', '.join(writers) or 'none'}",
    )
    tables = kind.tables(path)
    require(tables, f"a {name} file has no tables to export")
    table = table or next(iter(tables))
    names = ", ".join(tables)
    require(table in tables, f"a {name} file has no table {table!r}; choose from {names}")
    content, rows = tables[table](path), 0
    with table_writer(output) as write:
        for batch in [content] if isinstance(content, Mapping) else content:
            write(batch)
            rows += len(next(iter(batch.values())))
    return Report(table=table, rows=rows, output=str(output))
