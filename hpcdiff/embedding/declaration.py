"""What a model file and a checkpoint must hold."""

from functools import partial

import numpy as np

from hpcdiff.embedding.settings import MAX_DIM, MODELS
from hpcdiff.errors import require
from hpcdiff.io.storage.inspection import TIME_UNITS, Inspection, declare_kind


def _declaration(file: Inspection, finished: bool) -> None:
    file.attribute("data_fingerprint", str)
    history = file.document("history", [{"objective": float}])
    require(history, "its history is empty")
    given = file.document("parameters", {"model": tuple(MODELS), "dim": range(1, MAX_DIM + 1)})
    nodes, dim = file.text("nodes/id"), given["dim"]
    require(nodes, "it has no nodes")
    if given["model"] == "pairwise":
        file.document("parameters", {"window": float, "background": float})
        for name in "influence", "selectivity":
            file.array(f"nodes/{name}", np.float32, nodes, dim, low=0)
        if finished:
            file.array("nodes/vector", np.float32, nodes, dim)
            file.array("nodes/events", np.int64, nodes, low=0)
    else:
        file.array("clock", np.float32, None)
        numbers = dict.fromkeys(("step", "rate", "bias", "silence"), float)
        file.document("parameters", numbers | {"l2": (float, None)})
        if "nodes/offset" in file or "power" in given:  # From format version 2 on.
            file.document("parameters", {"power": float})
            file.array("nodes/offset", np.float32, nodes)
        for side, rows in ("nodes", nodes), ("cascades", file.text("cascades/id")):
            file.array(f"{side}/vector", np.float32, rows, dim)
            file.array(f"{side}/gradient_squares", np.float32, rows, low=0)
            if f"{side}/parts" in file:
                (parts, _) = file.array(f"{side}/parts/vector", np.float32, None, dim)
                file.array(f"{side}/parts/gradient_squares", np.float32, parts, low=0)
                if side == "nodes":
                    file.array("nodes/parts/offset", np.float32, parts)
            if finished:
                file.array(f"{side}/events", np.int64, rows, low=0)
    if "origin" in file:
        file.document("origin", {"paths": [str], "reading": {}, "time_unit": (None, *TIME_UNITS)})
    if "nodes/partner" in file:  # Only in format version 1.
        file.array("nodes/partner", np.int32, None, low=0)


KIND = declare_kind("model", partial(_declaration, finished=True))
CHECKPOINT_KIND = declare_kind("checkpoint", partial(_declaration, finished=False))
