"""A sweep's tables as users' files."""

import numpy as np

from hpcdiff.io.atomic import PathLike
from hpcdiff.io.write_table import check_table_path, table_writer
from hpcdiff.simulation.results import Results, names_hdf5


def check_export(table: str, path: PathLike) -> None:
    if not (table == "cascades" and names_hdf5(path)):
        check_table_path(path)


def export_table(results: Results, table: str, path: PathLike) -> int:
    """Stream a table to CSV or Parquet, or cascades to a data file. Returns the rows."""
    check_export(table, path)
    if names_hdf5(path):
        _write_cascades(results, path)
    else:
        with table_writer(path) as write:
            for block in results.blocks(table):
                write(block)
    return results.rows(table)


def _write_cascades(results: Results, path: PathLike) -> None:
    raise NotImplementedError
