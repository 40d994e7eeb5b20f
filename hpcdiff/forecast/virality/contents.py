"""What `info` says of a virality predictor. Its parameters tell the rest."""

from hpcdiff.aliases import PathLike
from hpcdiff.forecast.virality.storage import KIND
from hpcdiff.io.storage.hdf5 import open_file
from hpcdiff.io.storage.kinds import Kind


def info(path: PathLike) -> dict[str, int]:
    with open_file(path, KIND) as file:
        trees = sum(len(file[f"{head}/root"]) for head in ("growth", "top"))
        return {"nodes": len(file["nodes/id"]), "trees": trees}


PREDICTOR = Kind(info)
