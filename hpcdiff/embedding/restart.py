"""Starting from stored vectors: a checkpoint of this run, or an older model."""

from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.embedding.declaration import CHECKPOINT_KIND
from hpcdiff.embedding.model import KIND, SpreadModel, read_history
from hpcdiff.embedding.schedule import trials
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.embedding.silence import POWER
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.storage.hdf5 import open_file, read_parameters, read_text

_ROWS_PER_BLOCK = 16384


def checkpoint_path(output: PathLike) -> Path:
    return Path(f"{Path(output)}.checkpoint")


def resume(model: SpreadModel, path: Path, run: Run) -> None:
    """Put the checkpoint's state and history into `model`, if it is the same run's."""
    try:
        with open_file(path, CHECKPOINT_KIND, world=model.world) as file:
            _require_same_run(model, file, path)
            model.history[:] = read_history(file)
            require(
                not any(model.finished(run, epochs) for epochs in range(len(model.history)))
                and not (model.finished(run) and trials(model.history[-1:])),
                f"{path} is at epoch {len(model.history)}, past the end that was asked for",
            )
            for name, slab in model.learner.state().items():
                for start in range(0, len(slab.rows) if name in file else 0, _ROWS_PER_BLOCK):
                    block = slab.rows[start : start + _ROWS_PER_BLOCK]
                    block[:] = file[name][slab.first + start : slab.first + start + len(block)]
    except HpcdiffError as error:
        raise HpcdiffError(f"cannot resume: {error}. Delete it to start afresh") from error


def _require_same_run(model: SpreadModel, file: h5py.File, path: Path) -> None:
    same_data = file.attrs["data_fingerprint"] == model.data.fingerprint
    require(same_data, f"{path} was trained on other data")
    stored = read_parameters(file) | {"seed": int(file.attrs["seed"])}
    if stored["model"] == "cascade" and file.attrs["format_version"] == 1:
        # Its optimiser had other defaults. Values that the user gives must still agree.
        defaults = asdict(LayerSettings()) | {"power": POWER}
        for name in "step", "l2", "rate", "bias", "silence", "power":
            if model.parameters.get(name) == defaults[name]:
                stored[name] = defaults[name]
    for name, value in {**model.parameters, "seed": model.seed}.items():
        require(stored.get(name) == value, f"{path} has {name} {stored.get(name)}, not {value}")


def warm_start(model: SpreadModel, path: PathLike) -> int:
    """Copy the state of the nodes that an older model knows; return how many there are.

    Cascades start afresh: files often reuse their ids, and one half-step places them.
    """
    state = model.learner.state()
    slabs = {name: slab for name, slab in state.items() if name.rpartition("/")[0] == "nodes"}
    own = next(iter(slabs.values()))
    ids = read_text(model.data.nodes.id, slice(own.first, own.first + len(own.rows)))
    row_of = {node: row for row, node in enumerate(ids)}
    known = 0
    with open_file(path, KIND, world=model.world) as file:
        stored = read_parameters(file)
        for name in "model", "dim":
            value = model.parameters[name]
            require(stored[name] == value, f"{path} has {name} {stored[name]}, not {value}")
        for start in range(0, len(file["nodes/id"]), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            rows = np.array([row_of.get(node, -1) for node in read_text(file["nodes/id"], block)])
            found = rows >= 0
            known += int(found.sum())
            for name in filter(file.__contains__, slabs if found.any() else ()):
                slabs[name].rows[rows[found]] = file[name][block][found]
    known = model.world.sum(known)
    require(known, f"{path} shares no node with this data")
    return known
