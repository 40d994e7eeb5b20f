"""What any of hpcdiff's HDF5 files holds: a summary, and tables for other programs.

The module kinds/KIND.py serves one kind of file. It has `info(path)`, and `TABLES`, which maps
names to functions of the path that return columns or yield batches of them; the first is the
default. Where they depend on the file, `tables(path)` returns that mapping instead.
The module may have `WRITERS`, functions of (path, output) for formats that are not tables, and
`ENDINGS`, the endings of the output that choose one.
"""

import importlib
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from hpcdiff.errors import require
from hpcdiff.io.atomic import PathLike, check_writable
from hpcdiff.io.hdf5 import open_file, read_parameters


def _kind_of(path: PathLike) -> tuple[str, ModuleType]:
    with open_file(path) as file:
        kind = str(file.attrs["kind"])
    name = kind.replace("-", "_").replace(" ", "_")
    module = f"hpcdiff.contents.kinds.{name}"
    known = name.isidentifier() and name[0] != "_" and find_spec(module)
    require(known, f"{path} is a {kind} file, which this version of hpcdiff does not know")
    return kind, importlib.import_module(module)


def _tables(module: ModuleType, path: PathLike) -> Mapping[str, Any]:
    return module.tables(path) if hasattr(module, "tables") else module.TABLES


def info(path: PathLike) -> dict[str, Any]:
    """A file's kind, contents and parameters, and the tables that `export` can write."""
    kind, module = _kind_of(path)
    with open_file(path) as file:
        header = {name: file.attrs[name] for name in ("format_version", "program_version", "seed")}
        parameters = read_parameters(file)
    summary = {"kind": kind, **module.info(path)}
    return {**summary, "tables": list(_tables(module, path)), **header, "parameters": parameters}


def export(
    path: PathLike, output: PathLike, table: str | None = None, format: str | None = None
) -> dict[str, Any]:
    """Write one of a file's tables as CSV, TSV or Parquet, or the file in another `format`."""
    from hpcdiff.io.write_table import table_writer

    kind, module = _kind_of(path)
    check_writable(output, [path])
    writers, ending = getattr(module, "WRITERS", {}), Path(output).suffix.lower()
    if format is None and table is None:
        format = getattr(module, "ENDINGS", {}).get(ending)
    if format in writers:
        require(table is None, f"--table does not apply to --format {format}")
        return {"format": format, **(writers[format](path, output) or {}), "output": str(output)}
    require(
        format is None or f".{format}" in map(str.lower, Path(output).suffixes),
        f"cannot write {output} from a {kind} file as {format}; a table's format follows its "
        f"ending (.csv, .tsv or .parquet), and other formats are: {', '.join(writers) or 'none'}",
    )
    tables = _tables(module, path)
    require(tables, f"a {kind} file has no tables to export")
    table = table or next(iter(tables))
    names = ", ".join(tables)
    require(table in tables, f"a {kind} file has no table {table!r}; choose from {names}")
    content, rows = tables[table](path), 0
    with table_writer(output) as write:
        for batch in [content] if isinstance(content, Mapping) else content:
            write(batch)
            rows += len(next(iter(batch.values())))
    return {"table": table, "rows": rows, "output": str(output)}
