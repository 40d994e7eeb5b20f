"""Training in scikit-learn's manner, with the result in memory."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.embedding import restart
from hpcdiff.embedding.loop import EpochCallback, run_epochs
from hpcdiff.embedding.settings import LayerSettings, ModelSettings, PairwiseSettings, Restarts, Run
from hpcdiff.embedding.stopping import Alarms
from hpcdiff.embedding.training import summarise, untrained
from hpcdiff.estimator import Estimator
from hpcdiff.io.sources import CascadeSource
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import path_like, seed_setting, setting


@dataclass(kw_only=True, eq=False, repr=False)
class Embedding(Estimator, Run):
    """Takes the options of `hpcdiff train` as keywords.

    `fit` sets `model_`, `node_ids_`, `node_vectors_` and `report_` on every rank. For a model too
    large for one rank, and for checkpoints, use `hpcdiff.train`.
    """

    _model_settings: ClassVar[type[ModelSettings]]

    seed: int = seed_setting()
    warm_start: PathLike | None = setting(path_like, None, "start from an older model's nodes")

    @public
    def fit(
        self,
        source: CascadeSource,
        y: None = None,
        *,
        comm: Comm = None,
        on_epoch: EpochCallback | None = None,
        **reading: object,
    ) -> Self:
        """Train on anything that `read_cascades` takes, with its options.

        `on_epoch` is called on every rank with the model in training; see its `gathered`.
        """
        self._refuse_options(reading)
        settings, run = self._settings(self._model_settings), self._settings(Run)
        with (
            joined(comm) as world,
            untrained(
                source, settings, run, int(self.seed), world, Path.cwd(), **reading
            ) as spread,
        ):
            if self.warm_start is not None:
                restart.warm_start(spread, self.warm_start)
            run_epochs(spread, run, Alarms(Restarts(), time.monotonic()), None, on_epoch)
            self.report_ = summarise(spread, run)
            self.model_ = spread.gathered()
        self.node_ids_, self.node_vectors_ = self.model_.node_ids, self.model_.node_vectors
        return self

    def fit_transform(
        self, source: CascadeSource, y: None = None, *, comm: Comm = None, **reading: object
    ) -> np.ndarray:
        """One row per entry of `node_ids_`."""
        return self.fit(source, y, comm=comm, on_epoch=None, **reading).node_vectors_

    @public
    def save(self, path: PathLike) -> None:
        self._require_fitted()
        self.model_.save(path)


@dataclass(kw_only=True, eq=False, repr=False)
class CascadeEmbedding(Embedding, LayerSettings):
    """The cascade-layer model: a vector for each node and for each cascade."""

    _model_settings = LayerSettings


@dataclass(kw_only=True, eq=False, repr=False)
class PairwiseEmbedding(Embedding, PairwiseSettings):
    """The influence and selectivity model. With several threads, results vary from run to run."""

    _model_settings = PairwiseSettings
