"""T-BaSIC as a model of the sweep engine."""

import json
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.parameters import Parameter
from hpcdiff.simulation.model import Model, Runner, Table, Total
from hpcdiff.tbasic.figures import curves
from hpcdiff.tbasic.settings import FORECAST, READING

if TYPE_CHECKING:
    from hpcdiff.tbasic.corpus import Corpus
    from hpcdiff.tbasic.model import Fitted


@lru_cache(1)
def _read_files(posts: PathLike, follows: PathLike, reading: str, *stamps: object) -> Corpus:
    from hpcdiff.tbasic.corpus import read_corpus

    return read_corpus(posts, follows, **json.loads(reading))


def _corpus(posts: Any, follows: Any, reading: dict[str, object]) -> Corpus:
    """Files are read once for all the points of a sweep, and again if they change."""
    from hpcdiff.tbasic.corpus import read_corpus

    if all(isinstance(s, str | os.PathLike) and Path(s).is_file() for s in (posts, follows)):
        stats = Path(posts).stat(), Path(follows).stat()
        stamps = [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]
        return _read_files(posts, follows, json.dumps(reading), *stamps)
    return read_corpus(posts, follows, **reading)


@lru_cache(1)
def _example() -> tuple[Corpus, Fitted, str]:
    from hpcdiff.tbasic.corpus import read_corpus
    from hpcdiff.tbasic.generator import generate_posts

    made = generate_posts(users=2000, topics=4, first_users=20)
    return read_corpus(made.posts, made.follows), made.truth, made.topics["topic"][-1]


def _prepare(_: None, values: Mapping[str, Any]) -> Runner:
    from hpcdiff.tbasic.forecast import chosen_case
    from hpcdiff.tbasic.model import load_fitted

    reading = {each.name: values[each.name] for each in READING if values[each.name] is not None}
    given = [name for name in ("fitted", "posts", "follows", *reading) if values[name] is not None]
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
        corpus = _corpus(values["posts"], values["follows"], reading).with_follows()
    return chosen_case(corpus, fitted, values["topics"], values).runner


TBASIC = Model(
    name="tbasic",
    summary="a topic's spread under a fitted T-BaSIC model",
    example="hpcdiff simulate tbasic --fitted tbasic.h5 --posts posts.csv --follows follows.csv "
    "--keywords iphone,release --start ann,bo --runs 1000 -o runs.csv",
    parameters=(
        Parameter("fitted", object, None, "the file from `hpcdiff tbasic fit`"),
        Parameter("posts", object, None, "posts: user, time, text; optionally topic, mentions"),
        Parameter("follows", object, None, "follow edges: follower, followee"),
        Parameter("topics", object, None, "a table of topics: topic, keywords"),
        Parameter("example", bool, False, "use generated posts and their true model"),
        *FORECAST,
        *READING,
    ),
    prepare=_prepare,
    uses_graph=False,
    outputs={
        "curve": Total("the mean number of adopters in each bin", "bins_elapsed", "adopters"),
        "new": Table("each run's adopters in each bin, without the first users"),
    },
    figures={"curves": curves},
    figure_records=("curve",),
)
