"""T-BaSIC for Python, in scikit-learn's manner."""

from dataclasses import asdict, dataclass
from typing import Self

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.estimator import Estimator
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import SEED, completed, seed_setting, split_options
from hpcdiff.simulation.plan import RUNS
from hpcdiff.tbasic.corpus import FollowSource, PostSource, read_corpus
from hpcdiff.tbasic.forecast import Case, Forecast, chosen_case
from hpcdiff.tbasic.model import Fitted, load_fitted
from hpcdiff.tbasic.settings import FORECAST, READING, FitSettings
from hpcdiff.tbasic.topics import TopicSource, posted_topics
from hpcdiff.tbasic.training import fit_topics


@dataclass(kw_only=True, eq=False, repr=False)
class TBasic(Estimator, FitSettings):
    """Learns from past topics how a new one will spread, and forecasts its volume.

    Takes the options of `hpcdiff tbasic fit`. `fit` sets `model_`, `report_`, `intercept_` and
    `coef_`: the 13 attributes' weights, in the order of `report_["coefficients"][1:]`.
    """

    seed: int = seed_setting()

    @public
    def fit(
        self,
        posts: PostSource,
        follows: FollowSource = None,
        *,
        topics: TopicSource = None,
        comm: Comm = None,
        **reading: object,
    ) -> Self:
        """`posts`, `follows` and `reading` go to read_corpus.

        `topics` is None for the posts' labels, a list of keyword sets, a mapping from names to
        keyword sets, or a table with the columns keywords and optionally topic, start and end.
        """
        self._refuse_options(reading)
        settings, seed = asdict(self._settings(FitSettings)), SEED.checked(self.seed)

        def train() -> Fitted:
            corpus = read_corpus(posts, follows, **reading).with_follows()
            found = posted_topics(corpus, topics, settings["match"])
            corpus = corpus.without_text()
            return fit_topics(corpus, found, settings, seed)

        with joined(comm) as world:
            return self._holding(world.on_root(train))

    @public
    def predict(
        self,
        posts: PostSource,
        follows: FollowSource = None,
        *,
        topics: TopicSource = None,
        runs: int = 1000,
        seed: int | None = None,
        comm: Comm = None,
        **options: object,
    ) -> Forecast:
        """Forecast the topic given by topic= or keywords=, from its first users or from start=.

        `options` are those of `hpcdiff tbasic predict`. The ranks share out the runs.
        """
        with joined(comm) as world:
            reading, own = split_options(options, READING, FORECAST)
            fitted, runs = self.fitted(), RUNS.checked(runs)
            seed = SEED.checked(self.seed if seed is None else seed)

            def prepare() -> Case:
                corpus = read_corpus(posts, follows, **reading).with_follows()
                return chosen_case(corpus, fitted, topics, completed(FORECAST, own))

            return world.on_root(prepare).forecast(runs, seed, world)

    def fitted(self) -> Fitted:
        self._require_fitted()
        return self.model_

    @public
    def save(self, path: PathLike) -> None:
        self.fitted().save(path)

    @classmethod
    @public
    def load(cls, path: PathLike) -> Self:
        fitted = load_fitted(path)
        return cls(seed=fitted.seed, **fitted.settings)._holding(fitted)

    def _holding(self, fitted: Fitted) -> Self:
        self.model_, self.report_ = fitted, fitted.report
        self.intercept_, self.coef_ = float(fitted.weights[0]), fitted.weights[1:]
        return self
