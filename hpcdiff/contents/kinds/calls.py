"""What `info` and `export` show of a calls file."""

from typing import Any

from hpcdiff.io.atomic import PathLike
from hpcdiff.io.hdf5 import open_file


def info(path: PathLike) -> dict[str, Any]:
    with open_file(path) as file:
        return {
            "rows": len(file["calls/start"]),
            "subscribers": int(file.attrs["subscribers"]),
            "columns": list(file["calls"]),
            "time_unit": file.attrs["time_unit"] or None,
        }


def _calls(path: PathLike) -> dict[str, Any]:
    from hpcdiff.gossip.records import as_table, read_calls

    return as_table(read_calls(path))


TABLES = {"calls": _calls}
