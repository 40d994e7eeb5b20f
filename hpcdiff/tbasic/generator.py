"""Posts on a follower graph, whose topics spread by T-BaSIC with known coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.io.ids import as_text, take
from hpcdiff.io.storage.outputs import as_folder, check_outputs
from hpcdiff.io.tables.writer import write_table
from hpcdiff.memory import require_memory
from hpcdiff.parameters import Parameter, completed, known_name
from hpcdiff.report import Report
from hpcdiff.rng import generator, stream_key
from hpcdiff.tbasic.attributes import DAY, HOUR, History
from hpcdiff.tbasic.corpus import read_corpus
from hpcdiff.tbasic.diffusion import Outset, TopicSpread
from hpcdiff.tbasic.model import TERMS, Fitted
from hpcdiff.tbasic.settings import FIT, GENERATE, seconds
from hpcdiff.tbasic.topics import Definition, find_topics

WEIGHTS = {
    "intercept": -4.2,
    **{"I_sender": 0.8, "dTR_sender": -0.4, "mR_sender": 0.6},
    **{"hK_sender": 0.3, "A_sender": 0.0, "hM_sender": 0.5},
    **{"I_receiver": 1.5, "dTR_receiver": 0.4, "mR_receiver": 0.0},
    **{"hK_receiver": 0.8, "A_receiver": 2.0, "hM_receiver": 1.0},
    "H": 1.5,
}
_EPOCH = 1704067200  # 2024-01-01
_TABLES = "posts", "follows", "topics"
_WAVES = 4
_DAYS_BEFORE, _DAYS_BETWEEN, _DAYS_AFTER = 7, 1.8, 10
_CIRCLE = 100  # Users follow a circle of this size far more than they do others.
_FILLERS = 500
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


@dataclass(frozen=True)
class Generated:
    posts: pa.Table  # user, time, topic, text
    follows: pa.Table  # follower, followee
    topics: dict[str, list[str]]  # topic, keywords
    truth: Fitted

    @property
    def report(self) -> Report:
        return Report(
            posts=len(self.posts),
            follow_edges=len(self.follows),
            topics=len(self.topics["topic"]),
            last_topic=self.topics["topic"][-1],
            true_weights=dict(zip(TERMS, self.truth.weights.tolist(), strict=True)),
        )

    @public
    def save(self, folder: PathLike) -> None:
        check_outputs((folder, as_folder))
        require_replaceable(folder)
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.truth.save(Path(folder, "truth.h5"))
        for name in _TABLES:
            table = pa.table(getattr(self, name))
            write_table(Path(folder, f"{name}.csv"), {c: table[c] for c in table.column_names})


def require_replaceable(folder: PathLike) -> None:
    """Generated files may be replaced, but never a user's own posts."""
    for path in (Path(folder, f"{name}.csv") for name in _TABLES):
        replaceable = path.with_name("truth.h5").exists() or not path.exists()
        require(replaceable, f"{path} exists and was not generated; choose another folder")


@public
def generate_posts(
    *, weights: Mapping[str, float] | None = None, seed: int = 0, **options: object
) -> Generated:
    """`options` are those of `hpcdiff generate posts`; `weights` replaces some of WEIGHTS.

    Topics start in waves, so that each one's history is complete before it is simulated.
    """
    values = completed(GENERATE, options)
    require(isinstance(weights, Mapping | None), "weights must be a mapping of terms to numbers")
    users, topics = values["users"], values["topics"]
    require(values["first_users"] <= users, "there are fewer users than first users")
    starts = _EPOCH + DAY * (_DAYS_BEFORE + _DAYS_BETWEEN * np.arange(_WAVES))
    days = int(np.ceil((starts[-1] - _EPOCH) / DAY)) + _DAYS_AFTER
    rows = users * (days * values["posts_per_day"] + values["follows_per_user"])
    require_memory(400 * rows, "generating these posts", "use fewer users")
    rng, truth = generator(seed, "posts"), _truth(weights or {}, values, seed)
    graph = _follower_graph(users, values["follows_per_user"], rng)
    ids = as_text(np.char.add("u", np.arange(users).astype(str)))
    follows = pa.table({"follower": take(ids, graph.target), "followee": take(ids, graph.source())})
    words = [_word(number) for number in range(2 * topics + _FILLERS)]
    defined = [
        Definition("-".join(words[2 * topic : 2 * topic + 2]), words[2 * topic : 2 * topic + 2])
        for topic in range(topics)
    ]
    parts = [_chatter(graph, ids, as_text(words), topics, days, values["posts_per_day"], rng)]
    for start, wave in zip(starts.round(), np.array_split(np.arange(topics), _WAVES), strict=True):
        if len(wave):
            past = pa.concat_tables(parts)
            past = past.filter(pc.less(past["time"], pa.scalar(int(start), pa.timestamp("s"))))
            parts += _wave(past, follows, [defined[k] for k in wave], start, truth, values, rng)
    names = {
        "topic": [d.name for d in defined],
        "keywords": [" ".join(d.keywords) for d in defined],
    }
    posts = pa.concat_tables(parts).combine_chunks()
    return Generated(
        posts.take(np.argsort(posts["time"].to_numpy(), kind="stable")), follows, names, truth
    )


def _truth(weights: Mapping[str, float], values: Mapping[str, Any], seed: int) -> Fitted:
    chosen = dict(WEIGHTS)
    for term, weight in weights.items():
        chosen[known_name(term, TERMS, "term")] = Parameter(term, float, 0, "").checked(weight)
    return Fitted(
        np.array([chosen[term] for term in TERMS]),
        np.zeros((len(TERMS), len(TERMS))),
        values["delay_scale"],
        completed(FIT, {"horizon": f"{_DAYS_AFTER}d", "delays": values["delays"]}),
        1 + values["repeats"],
        seed,
    )


def _word(number: int) -> str:
    word, number = "", (number + 1) * 7919
    for _ in range(3):
        number, syllable = divmod(number, len(_SYLLABLES))
        word += _SYLLABLES[syllable]
    return word


def _follower_graph(users: int, degree: float, rng: np.random.Generator) -> Graph:
    """A third of the follows stay in a circle, and the rest go by a log-normal popularity."""
    follower = rng.integers(users, size=round(users * degree))
    popularity = rng.lognormal(0, 0.5, users)
    followee = rng.permutation(
        np.arange(users).repeat(rng.multinomial(len(follower), popularity / popularity.sum()))
    )
    near = follower - follower % _CIRCLE + rng.integers(_CIRCLE, size=len(follower))
    followee = np.where((rng.random(len(follower)) < 1 / 3) & (near < users), near, followee)
    return Graph.from_edges(users, followee, follower, directed=True)


def _table(user: pa.Array, time: np.ndarray, topic: str, text: str | pa.Array) -> pa.Table:
    def column(value: str | pa.Array) -> pa.Array:
        constant = isinstance(value, str)
        return pa.repeat(pa.scalar(value, pa.large_string()), len(user)) if constant else value

    times = pa.array(np.round(time).astype(np.int64), pa.timestamp("s"))
    return pa.table({"user": user, "time": times, "topic": column(topic), "text": column(text)})


def _chatter(
    graph: Graph,
    ids: pa.Array,
    words: pa.Array,
    topics: int,
    days: int,
    rate: float,
    rng: np.random.Generator,
) -> pa.Table:
    """Posts on no topic: each holds one topic's keyword at most, and may mention someone."""
    users = graph.nodes
    per_day = np.minimum(rate * rng.lognormal(-0.5, 1, users), 18)
    user = np.arange(users).repeat(rng.poisson(per_day * days))
    size = len(user)
    hour = (rng.uniform(0, 24, users)[user] + rng.normal(0, 3, size)) % 24
    time = _EPOCH + DAY * rng.integers(days, size=size) + HOUR * hour
    # Half the mentions go to a followee, and half to the ten best known of the user's circle.
    followees = graph.reversed()
    choices = followees.out_degree()[user]
    followee = np.append(followees.target, [0])[
        followees.offset[user] + rng.integers(np.maximum(choices, 1))
    ]
    known = np.minimum(user - user % _CIRCLE + rng.integers(10, size=size), users - 1)
    named = np.where((choices > 0) & (rng.random(size) < 0.5), followee, known)
    mentions = rng.random(size) < rng.beta(1.5, 3, users)[user]
    nothing, space = (pa.scalar(text, pa.large_string()) for text in ("", " "))
    handles = pc.binary_join_element_wise(pa.scalar("@", pa.large_string()), ids, nothing)
    cells = [
        *(take(words, 2 * topics + rng.integers(_FILLERS, size=size)) for _ in range(4)),
        take(words, rng.integers(2 * topics + 40, size=size)),
        handles.take(pa.array(named, mask=~mentions)),
    ]
    text = pc.binary_join_element_wise(*cells, space, null_handling="skip")
    return _table(take(ids, user), time, "", text)


def _wave(
    past: pa.Table,
    follows: pa.Table,
    wave: list[Definition],
    start: float,
    truth: Fitted,
    values: Mapping[str, Any],
    rng: np.random.Generator,
) -> list[pa.Table]:
    corpus = read_corpus(past, follows)
    history = History(corpus, find_topics(corpus, wave), seconds(truth.settings["history"]))
    parts = []
    for topic, definition in enumerate(wave):
        # The first users number from half to one and a half times the mean.
        count = round(values["first_users"] * rng.uniform(0.5, 1.5))
        first = rng.choice(corpus.graph.nodes, np.clip(count, 1, corpus.graph.nodes), replace=False)
        times = np.full(len(first), start)
        runner = TopicSpread(
            corpus.graph, history, topic, Outset(start, first, times, start, times), truth
        )
        key = stream_key(truth.seed, "topic", definition.name)
        _, user, hours = runner.adoptions(key, 0, 1)
        time = start + runner.elapsed(hours)
        again = np.arange(len(user)).repeat(rng.poisson(values["repeats"], len(user)))
        time = np.concatenate([time, time[again] + rng.exponential(HOUR / 2, len(again))])
        text = f"#{definition.keywords[0].title()} {definition.keywords[1]}!"
        posters = take(corpus.ids, np.concatenate([user, user[again]]))
        parts.append(_table(posters, time, definition.name, text))
    return parts
