"""T-BaSIC for Python, in scikit-learn's manner."""

from typing import Any, Self

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.parallel.world import joined
from hpcdiff.parameters import completed
from hpcdiff.simulation.plan import RUNS
from hpcdiff.tbasic.corpus import read_corpus
from hpcdiff.tbasic.forecast import Case, Forecast, chosen_case
from hpcdiff.tbasic.model import Fitted, load_fitted
from hpcdiff.tbasic.settings import FIT, FORECAST, reading_options
from hpcdiff.tbasic.topics import posted_topics
from hpcdiff.tbasic.training import fit_topics


class TBasic:
    """Learns from past topics how a new one will spread, and forecasts its volume.

    The parameters are the options of `hpcdiff tbasic fit`: history, bin, horizon, first_users,
    match, delays, balanced, max_instances and seed.
    """

    model_: Fitted

    def __init__(self, *, seed: int = 0, **parameters: Any) -> None:
        completed(FIT, parameters)
        self._parameters = {each.name: each.default for each in FIT} | parameters | {"seed": seed}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._parameters)

    def set_params(self, **parameters: Any) -> Self:
        self._parameters = type(self)(**self._parameters | parameters).get_params()
        return self

    def fit(
        self,
        posts: Any,
        follows: Any = None,
        *,
        topics: Any = None,
        comm: Any = None,
        **reading: Any,
    ) -> Self:
        """`posts`, `follows` and `reading` go to read_corpus.

        `topics` is None for the posts' labels, a list of keyword sets, a mapping from names to
        keyword sets, or a table with the columns keywords and optionally topic, start and end.
        """
        given = self.get_params()
        seed = given.pop("seed")
        settings = completed(FIT, given)

        def train() -> Fitted:
            corpus = read_corpus(posts, follows, **reading).with_follows()
            found = posted_topics(corpus, topics, settings["match"])
            corpus = corpus.without_text()
            return fit_topics(corpus, found, settings, seed)

        with joined(comm) as world:
            self.model_ = world.on_root(train)
        return self

    def predict(
        self,
        posts: Any,
        follows: Any = None,
        *,
        topics: Any = None,
        runs: int = 1000,
        seed: int | None = None,
        comm: Any = None,
        **options: Any,
    ) -> Forecast:
        """Forecast the topic given by topic= or keywords=, from its first users or from start=.

        `options` are those of `hpcdiff tbasic predict`. The ranks share out the runs.
        """
        with joined(comm) as world:
            reading, values = reading_options(options), completed(FORECAST, options)
            fitted, runs = self.fitted(), RUNS.checked(runs)

            def prepare() -> Case:
                corpus = read_corpus(posts, follows, **reading).with_follows()
                return chosen_case(corpus, fitted, topics, values)

            seed = self._parameters["seed"] if seed is None else seed
            return world.on_root(prepare).forecast(runs, seed, world)

    def fitted(self) -> Fitted:
        require(hasattr(self, "model_"), "this TBasic is not fitted; call fit first")
        return self.model_

    @property
    def intercept_(self) -> float:
        return float(self.fitted().weights[0])

    @property
    def coef_(self) -> np.ndarray:
        """The weights of the 13 attributes, in the order of `report()["coefficients"][1:]`."""
        return self.fitted().weights[1:]

    def report(self) -> dict[str, Any]:
        return self.fitted().report()

    def save(self, path: PathLike) -> None:
        self.fitted().save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        fitted = load_fitted(path)
        estimator = cls(seed=fitted.seed, **fitted.settings)
        estimator.model_ = fitted
        return estimator
