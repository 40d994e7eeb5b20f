"""T-BaSIC as a model of the sweep engine."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from hpcdiff.durations import SECONDS
from hpcdiff.errors import require
from hpcdiff.simulation.model import Model, Runner, Table, Total
from hpcdiff.simulation.parameters import Parameter
from hpcdiff.tbasic.settings import FORECAST


@lru_cache(1)
def _read_files(posts: str, follows: str, time_unit: str | None, *stamps: object) -> Any:
    from hpcdiff.tbasic.corpus import read_corpus

    return read_corpus(posts, follows, time_unit=time_unit)


def _corpus(posts: Any, follows: Any, time_unit: str | None) -> Any:
    """Files are read once for all the points of a sweep, and again if they change."""
    from hpcdiff.tbasic.corpus import read_corpus

    if all(isinstance(s, str | os.PathLike) and Path(s).is_file() for s in (posts, follows)):
        stats = Path(posts).stat(), Path(follows).stat()
        stamps = [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]
        return _read_files(posts, follows, time_unit, *stamps)
    return read_corpus(posts, follows, time_unit=time_unit)


@lru_cache(1)
def _example() -> tuple[Any, Any, str]:
    from hpcdiff.tbasic.corpus import read_corpus
    from hpcdiff.tbasic.generator import generate_posts

    made = generate_posts(users=2000, topics=4, first_users=20)
    return read_corpus(made.posts, made.follows), made.truth, made.topics["topic"][-1]


def _prepare(_: None, values: Mapping[str, Any]) -> Runner:
    from hpcdiff.tbasic.forecast import chosen_case
    from hpcdiff.tbasic.model import load_fitted

    given = [name for name in ("fitted", "posts", "follows") if values[name] is not None]
    if values["example"]:
        require(not given, f"the example has its own data, so leave out {' and '.join(given)}")
        corpus, fitted, topic = _example()
        if all(values[name] is None for name in ("topic", "keywords", "start")):
            values = {**values, "topic": topic}
    else:
        require(
            {"fitted", "posts"} <= set(given),
            "tbasic needs fitted (a file from `hpcdiff tbasic fit`), posts and follows",
        )
        fitted = load_fitted(values["fitted"])
        corpus = _corpus(values["posts"], values["follows"], values["time_unit"]).with_follows()
    return chosen_case(corpus, fitted, values["topics"], values).runner


TBASIC = Model(
    name="tbasic",
    example="hpcdiff simulate tbasic --fitted tbasic.h5 --posts posts.csv --follows follows.csv "
    "--keywords iphone,release --start ann,bo --runs 1000 -o runs.csv",
    parameters=(
        Parameter("fitted", object, None, "the file from `hpcdiff tbasic fit`"),
        Parameter("posts", object, None, "posts: user, time, text; optionally topic, mentions"),
        Parameter("follows", object, None, "follow edges: follower, followee"),
        Parameter("topics", object, None, "a table of topics: topic, keywords"),
        Parameter("time_unit", str, None, "the unit of bare times", choices=tuple(SECONDS)),
        Parameter("example", bool, False, "use generated posts and their true model"),
        *FORECAST,
    ),
    prepare=_prepare,
    uses_graph=False,
    outputs={
        "curve": Total("the mean number of adopters in each bin", "bins_elapsed", "adopters"),
        "new": Table("each run's adopters in each bin, without the first users"),
    },
    figures="hpcdiff.plots.tbasic",
    figure_records=("curve",),
)
