"""A trained model in memory, and its HDF5 file."""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import h5py
import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.embedding.declaration import KIND
from hpcdiff.embedding.history import MAX_EPOCHS, History, converged
from hpcdiff.embedding.learner import Learner
from hpcdiff.embedding.origin import Origin
from hpcdiff.embedding.settings import Run
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.io.storage.hdf5 import (
    create_file,
    open_file,
    read_parameters,
    read_text,
    to_json,
    write_text,
)
from hpcdiff.parallel.rows import stream_to_root
from hpcdiff.parallel.world import World


@dataclass(frozen=True)
class Model:
    """`arrays` maps the file's paths, such as "nodes/vector", to their content."""

    arrays: Mapping[str, np.ndarray]
    parameters: Mapping[str, Any]  # "model" is "cascade" or "pairwise"
    seed: int
    data_fingerprint: str
    history: History
    origin: Origin = field(default_factory=Origin)
    # The training data's offsets and partners by node. They are never saved.
    responses: tuple[np.ndarray, np.ndarray] | None = field(default=None, repr=False)

    @property
    def node_ids(self) -> np.ndarray:
        return self.arrays["nodes/id"]

    @property
    def node_vectors(self) -> np.ndarray:
        return self.arrays["nodes/vector"]

    def save(self, path: PathLike) -> None:
        with create_file(path, KIND, self.parameters, self.seed) as file:
            self.write(file)

    def write(self, group: h5py.Group) -> None:
        group.attrs["data_fingerprint"] = self.data_fingerprint
        group["history"] = to_json(self.history)
        group["origin"] = to_json(asdict(self.origin))
        for name, values in self.arrays.items():
            if name.endswith("/id"):
                write_text(group, name, values)
            elif name != "nodes/partner":  # Format 1 told who joined which cascade.
                group[name] = values


@public
def load_model(source: PathLike | Model, only: Iterable[str] | None = None) -> Model:
    """Read a model file: all its arrays, or `only` those at these paths."""
    if isinstance(source, Model):
        return source
    with open_file(source, KIND) as file:
        names: list[str] = []
        file.visit(names.append)
        names = names if only is None else [name for name in only if name in names]
        arrays = {
            name: read_text(file[name]) if name.endswith("/id") else file[name][()]
            for name in names
            if name not in ("history", "origin") and isinstance(file[name], h5py.Dataset)
        }
        seed, fingerprint = int(file.attrs["seed"]), file.attrs["data_fingerprint"]
        history, origin = read_history(file), _read_origin(file)
        return Model(arrays, read_parameters(file), seed, fingerprint, history, origin)


def _read_origin(file: h5py.File) -> Origin:
    if "origin" not in file:
        return Origin()
    stored = json.loads(file["origin"][()])
    return Origin(stored["paths"], stored["reading"], stored["time_unit"])


def read_history(file: h5py.File) -> History:
    return json.loads(file["history"][()])


@dataclass(frozen=True)
class SpreadModel:
    """A model in training, whose rows are spread over the ranks."""

    learner: Learner
    data: CascadeData
    parameters: Mapping[str, Any]
    seed: int
    history: History
    world: World
    origin: Origin

    def converged(self, run: Run, epochs: int | None = None) -> bool:
        history = self.history[:epochs]
        return (
            converged(history, run.tolerance) if run.tolerance else self.learner.complete(history)
        )

    def finished(self, run: Run, epochs: int | None = None) -> bool:
        """Whether `run` ends after the epochs so far, or after the first `epochs` of them."""
        done = len(self.history[:epochs])
        return done >= (run.epochs or MAX_EPOCHS) or (
            not run.epochs and self.converged(run, epochs)
        )

    def _without_slabs(self, names: Iterable[str]) -> Model:
        sides = {name.split("/")[0] for name in names}
        ids = {f"{side}/id": getattr(self.data, side).id for side in sorted(sides)}
        arrays = ids | self.learner.constants
        fingerprint = self.data.fingerprint
        return Model(arrays, self.parameters, self.seed, fingerprint, self.history, self.origin)

    def gathered(self) -> Model:
        """The whole model, on every rank."""
        with self.learner.finished() as slabs:
            model = self._without_slabs(slabs)
            arrays = {
                name: read_text(values) if name.endswith("/id") else values
                for name, values in model.arrays.items()
            }
            for name, slab in slabs.items():
                parts = self.world.gather(slab.rows)
                arrays[name] = self.world.broadcast(np.concatenate(parts) if parts else None)
        responses = self.data.nodes.offset[:], self.data.nodes.partner[:]
        return replace(model, arrays=arrays, history=[*self.history], responses=responses)

    def save(self, path: PathLike, kind: str = KIND) -> None:
        """The root writes each rank's rows as they arrive, so that no rank holds them all."""
        with ExitStack() as stack:
            learner = self.learner
            slabs = stack.enter_context(learner.finished()) if kind == KIND else learner.state()
            if self.world.is_root:
                file = stack.enter_context(create_file(path, kind, self.parameters, self.seed))
                self._without_slabs(slabs).write(file)
                for name, slab in slabs.items():
                    file.create_dataset(name, (slab.total, *slab.rows.shape[1:]), slab.rows.dtype)
            for name, slab in slabs.items():
                row = 0
                for block in stream_to_root(self.world, slab.rows):
                    file[name][row : row + len(block)] = block
                    row += len(block)
        self.world.broadcast(None)  # No rank goes on before the file is in place.
