"""What `info` and `export` show of a calls file and of a fit."""

from hpcdiff.aliases import PathLike
from hpcdiff.gossip.fitting import load_gossip_fit
from hpcdiff.gossip.records import read_calls, table_of
from hpcdiff.io.storage.hdf5 import open_file
from hpcdiff.io.storage.kinds import Kind


def info(path: PathLike) -> dict[str, object]:
    with open_file(path) as file:
        return {
            "rows": len(file["calls/start"]),
            "subscribers": int(file.attrs["subscribers"]),
            "columns": list(file["calls"]),
            "time_unit": file.attrs["time_unit"] or None,
        }


CALLS = Kind(info, lambda _: {"calls": lambda path: table_of(read_calls(path))})
GOSSIP_MODEL = Kind(
    lambda path: load_gossip_fit(path).report,
    lambda _: {"sizes": lambda path: load_gossip_fit(path).sizes},
)
