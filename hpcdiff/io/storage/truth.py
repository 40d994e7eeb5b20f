"""The true network and blocks that a generated data file holds beside its cascades."""

from dataclasses import dataclass

import h5py
import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.io.storage.cascades import KIND
from hpcdiff.io.storage.hdf5 import open_file, read_text, write_text


@dataclass(frozen=True)
class Truth:
    """The hidden network. Rows follow the data's nodes; nodes never reached come after them."""

    id: np.ndarray  # text, for the nodes of the data
    block: np.ndarray  # for the nodes of the data
    edges: np.ndarray  # (edges, 2) rows, each undirected edge once
    unreached_id: np.ndarray
    unreached_block: np.ndarray


def write_truth(file: h5py.File, truth: Truth) -> None:
    for name in "block", "edges", "unreached_block":
        file[f"truth/{name}"] = getattr(truth, name)
    write_text(file, "truth/unreached_id", truth.unreached_id)


@public
def read_truth(path: PathLike) -> Truth:
    """The network and blocks that `generate_sbm` stored in a data file."""
    with open_file(path, KIND) as file:
        require("truth" in file, f"{path} holds no true network; `hpcdiff generate sbm` stores one")
        truth = file["truth"]
        return Truth(
            read_text(file["nodes/id"]),
            truth["block"][:],
            truth["edges"][:],
            read_text(truth["unreached_id"]),
            truth["unreached_block"][:],
        )
