"""What `info` and `export` show of a calls file and of a fit."""

from typing import Any

from hpcdiff.aliases import PathLike
from hpcdiff.io.storage.hdf5 import open_file
from hpcdiff.io.storage.kinds import Kind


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


def _fit(path: PathLike) -> Any:
    from hpcdiff.gossip.fitting import load_gossip_fit

    return load_gossip_fit(path)


CALLS = Kind(info, lambda _: {"calls": _calls})
GOSSIP_MODEL = Kind(
    lambda path: _fit(path).report, lambda _: {"sizes": lambda path: _fit(path).sizes}
)
