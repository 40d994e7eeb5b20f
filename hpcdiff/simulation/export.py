"""A sweep's tables as users' files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.io.ids import as_text
from hpcdiff.io.storage.outputs import names_hdf5
from hpcdiff.io.tables.writer import table_writer
from hpcdiff.simulation.results import Results


def export_table(results: Results, table: str, path: PathLike) -> int:
    """Stream a table to CSV or Parquet, or cascades to a data file. Returns the rows."""
    if table == "cascades" and names_hdf5(path):
        return write_cascades(results, path)
    with table_writer(path) as write:
        for block in arrow_blocks(results, table):
            write(block)
    return results.rows(table)


def arrow_blocks(results: Results, table: str) -> Iterator[dict[str, pa.Array]]:
    """The table's blocks with text left coded, which spares a Python string for each cell."""
    converted: dict[int, tuple[np.ndarray, pa.Array]] = {}

    def named(names: np.ndarray | None, codes: np.ndarray) -> pa.Array:
        # pa.array would import pandas, which takes longer than most simulations.
        present = pa.py_buffer(np.packbits(codes >= 0, bitorder="little"))
        buffers = [present, pa.py_buffer(codes.astype(np.int32))]
        indices = pa.Array.from_buffers(pa.int32(), len(codes), buffers)
        if names is None:
            return indices.cast(pa.large_string())
        if id(names) not in converted:
            if len(converted) > 16:
                converted.clear()
            converted[id(names)] = names, as_text(names)
        return pa.DictionaryArray.from_arrays(indices, converted[id(names)][1])

    return results.blocks(table, named=named)


def write_cascades(results: Results, path: PathLike) -> int:
    """Write the data file that `hpcdiff train` reads, and return its events."""
    from hpcdiff.io.sources import read_cascades
    from hpcdiff.io.storage.cascades import create_cascades

    recorded = "cascades" in results.tables
    require(recorded, 'only cascades are exported as HDF5, and they need record = ["cascades"]')
    parts = []
    for block in arrow_blocks(results, "cascades"):
        block["node"] = block["node"].cast(pa.large_string())
        parts.append(pa.table({name: block[name] for name in ("cascade", "node", "time")}))
    data = read_cascades(pa.concat_tables(parts))
    with create_cascades(path, data, results.header, results.seed):
        return data.events
