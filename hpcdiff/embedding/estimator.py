"""Training in scikit-learn's manner, with the result in memory."""

import time
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hpcdiff.embedding import restart
from hpcdiff.embedding.loop import EpochCallback, run_epochs
from hpcdiff.embedding.stopping import Alarms
from hpcdiff.embedding.training import split_options, summarise, untrained
from hpcdiff.errors import require
from hpcdiff.io.atomic import PathLike
from hpcdiff.parallel.world import joined


class Embedding:
    """Takes the options of `hpcdiff train` as keywords.

    `fit` sets `model_`, `node_ids_`, `node_vectors_` and `report_` on every rank. For a model too
    large for one rank, and for checkpoints, use `hpcdiff.train`.
    """

    model_name: ClassVar[str]

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = {"seed": 0, "warm_start": None}
        self.set_params(**options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._options)

    def set_params(self, **options: Any) -> Self:
        for name in "resume", "checkpoint_every", "max_time":
            require(name not in options, f"{name} needs an output file; use hpcdiff.train")
        split_options(self.model_name, _training_options(options))
        self._options |= options
        return self

    def __repr__(self) -> str:
        given = ", ".join(f"{k}={v!r}" for k, v in self._options.items() if v is not None)
        return f"{type(self).__name__}({given})"

    def fit(
        self,
        source: Any,
        y: None = None,
        *,
        comm: Any = None,
        on_epoch: EpochCallback | None = None,
        **reading: Any,
    ) -> Self:
        """Train on anything that `read_cascades` takes, with its options.

        `on_epoch` is called on every rank with the model in training; see its `gathered`.
        """
        options, seed = _training_options(self._options) | reading, self._options["seed"]
        with (
            joined(comm) as world,
            untrained(source, self.model_name, options, seed, world, Path.cwd()) as spread,
        ):
            run = split_options(self.model_name, options)[1]
            if self._options["warm_start"] is not None:
                restart.warm_start(spread, self._options["warm_start"])
            run_epochs(spread, run, Alarms(run, time.monotonic()), None, on_epoch)
            self.report_ = summarise(spread, run)
            self.model_ = spread.gathered()
        self.node_ids_, self.node_vectors_ = self.model_.node_ids, self.model_.node_vectors
        return self

    def fit_transform(self, source: Any, y: None = None, **options: Any) -> np.ndarray:
        """One row per entry of `node_ids_`."""
        return self.fit(source, **options).node_vectors_

    def save(self, path: PathLike) -> None:
        require(hasattr(self, "model_"), "call fit before save")
        self.model_.save(path)


class CascadeEmbedding(Embedding):
    """The cascade-layer model: a vector for each node and for each cascade."""

    model_name = "cascade"


class PairwiseEmbedding(Embedding):
    """The influence and selectivity model. With several threads, results vary from run to run."""

    model_name = "pairwise"


def _training_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in ("seed", "warm_start")}
