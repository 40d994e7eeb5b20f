"""What `info` says of a virality predictor. Its parameters tell the rest."""

from typing import Any

from hpcdiff.io.atomic import PathLike
from hpcdiff.io.hdf5 import open_file

TABLES: dict[str, Any] = {}


def info(path: PathLike) -> dict[str, Any]:
    with open_file(path, "predictor") as file:
        trees = sum(len(file[f"{head}/root"]) for head in ("growth", "top"))
        return {"nodes": len(file["nodes/id"]), "trees": trees}
