"""Which posts belong to which topic, and who passed each topic to whom."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcdiff._ext.tbasic import find_parents, first_posts
from hpcdiff.aliases import TableSource
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.read_options import TableOptions
from hpcdiff.io.tables.reader import Field, read_table
from hpcdiff.parameters import listed
from hpcdiff.tbasic.corpus import Corpus, offsets_of, pair_keys, sorted_distinct
from hpcdiff.tbasic.settings import MATCH
from hpcdiff.tbasic.text import find_keywords, folded

type Keywords = str | Iterable[str]
type TopicSource = Sequence[Keywords] | Mapping[str, Keywords] | TableSource | None

_TOPIC_FIELDS = (
    Field("topic", "text", ("name", "label"), optional=True),
    Field("keywords", "text", ("keyword", "words", "terms"), position=0),
    Field("start", "time", optional=True, blanks=True),
    Field("end", "time", optional=True, blanks=True),
)


@dataclass(frozen=True)
class Definition:
    name: str
    keywords: list[str]
    by_label: bool = False
    start: float = -math.inf  # seconds; posts outside these times do not count
    end: float = math.inf


@dataclass(frozen=True)
class Topics:
    """Topic k has the posts post[offset[k]:offset[k + 1]], in order of time."""

    names: list[str]
    offset: np.ndarray
    post: np.ndarray
    keyword_offset: np.ndarray
    keyword: np.ndarray
    use_post: np.ndarray  # with use_keyword, each use of a keyword, in order of post
    use_keyword: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def posts(self, topic: int) -> np.ndarray:
        return self.post[self.offset[topic] : self.offset[topic + 1]]

    def starts(self, corpus: Corpus) -> np.ndarray:
        return corpus.time[self.post[self.offset[:-1]]]

    def elapsed(self, corpus: Corpus) -> np.ndarray:
        """The time from its topic's start to each post."""
        return corpus.time[self.post] - self.starts(corpus).repeat(np.diff(self.offset))

    def topic_of_posts(self) -> np.ndarray:
        return np.arange(len(self), dtype=np.int32).repeat(np.diff(self.offset))

    def within(self, kept_posts: np.ndarray) -> Topics:
        """The topics as if the other posts did not exist. Those left empty are dropped."""
        kept = kept_posts[self.post]
        sizes = np.bincount(self.topic_of_posts()[kept], minlength=len(self))
        alive, keyword_counts = sizes > 0, np.diff(self.keyword_offset)
        return replace(
            self,
            names=[self.names[topic] for topic in np.flatnonzero(alive).tolist()],
            offset=np.concatenate([[0], np.cumsum(sizes[alive])]),
            post=self.post[kept],
            keyword_offset=np.concatenate([[0], np.cumsum(keyword_counts[alive])]),
            keyword=self.keyword[alive.repeat(keyword_counts)],
        )

    def require_posts(self) -> None:
        empty = [self.names[topic] for topic in np.flatnonzero(np.diff(self.offset) == 0).tolist()]
        if empty:
            others = f" (nor do {len(empty) - 1} more)" if len(empty) > 1 else ""
            raise HpcdiffError(
                f"topic {empty[0]!r} has no posts{others}; a post must hold all of a topic's "
                "keywords as whole words, or one of them with --match any"
            )


def define_topics(corpus: Corpus, topics: TopicSource = None) -> list[Definition]:
    """`topics` is None for the posts' labels, a list of keyword sets, a mapping from names to
    keyword sets, or a table or file with the columns keywords and optionally topic, start, end.
    """
    if topics is None:
        require(
            corpus.label is not None,
            "the posts have no topic column; name it with --topic-column, "
            "or define topics with --keywords or --topics",
        )
        labels = [label for label in corpus.labels if label]
        require(
            labels, "the posts' topic column is empty; define topics with --keywords or --topics"
        )
        return [Definition(label, re.findall(r"[^\s,;_-]{1,64}", label), True) for label in labels]
    require(corpus.text is not None, "keywords need a text column; name it with --text-column")
    if isinstance(topics, list | tuple):
        defined = [Definition(" ".join(words), words) for words in map(split_keywords, topics)]
    elif isinstance(topics, Mapping) and "keywords" not in topics:
        defined = [Definition(str(name), split_keywords(words)) for name, words in topics.items()]
    else:
        defined = _read_definitions(corpus, topics)
    require(defined, "the list of topics is empty")
    seen: set[str] = set()
    for each in defined:
        require(each.keywords, f"topic {each.name!r} has no keywords")
        require(folded(each.name) not in seen, f"topic {each.name!r} is defined twice")
        seen.add(folded(each.name))
    return defined


def split_keywords(keywords: object) -> list[str]:
    """Commas, semicolons and spaces part keywords; double quotes keep a phrase together."""
    if not isinstance(keywords, str):
        return [str(keyword) for keyword in listed(keywords)]
    reader = shlex.shlex(keywords, posix=True)
    reader.whitespace, reader.whitespace_split = " \t\r\n,;\u3000，、", True
    reader.quotes, reader.commenters, reader.escape = '"', "", ""
    try:
        return list(reader)
    except ValueError:
        raise HpcdiffError(f"the keywords {keywords!r} open a quote and never close it") from None


def _read_definitions(corpus: Corpus, source: TableSource) -> list[Definition]:
    table = read_table(source, _TOPIC_FIELDS, TableOptions(date_format=corpus.date_format))
    keywords = [split_keywords(cell) for cell in table["keywords"].to_pylist()]
    names = table["topic"].to_pylist() if "topic" in table else [""] * len(table)
    starts, ends = (
        np.nan_to_num(corpus.seconds(table, name), nan=open_end).tolist()
        if name in table
        else [open_end] * len(table)
        for name, open_end in (("start", -math.inf), ("end", math.inf))
    )
    return [
        Definition(name or " ".join(words), words, False, start, end)
        for name, words, start, end in zip(names, keywords, starts, ends, strict=True)
    ]


def find_topics(corpus: Corpus, definitions: list[Definition], match: str = "all") -> Topics:
    """Some topics may turn out to have no posts."""
    match = MATCH.checked(match)
    phrases = [keyword for each in definitions for keyword in each.keywords]
    owner = np.arange(len(definitions)).repeat([len(each.keywords) for each in definitions])
    number, uses = np.full(len(phrases), -1, np.int32), np.zeros(0, np.int64)
    if corpus.text is not None:
        number, hits = find_keywords(corpus.text, phrases)
        uses = sorted_distinct(pair_keys(corpus.post_of_row[hits[:, 0]], hits[:, 1]))
    wordless = np.flatnonzero(number < 0)
    if len(wordless) and not definitions[0].by_label:
        raise HpcdiffError(f"the keyword {phrases[wordless[0]]!r} has no letter, digit or symbol")
    owned = sorted_distinct(pair_keys(owner[number >= 0], number[number >= 0]))
    keyword_offset, keyword = offsets_of(owned >> 32, len(definitions)), owned.astype(np.int32)
    use_post, use_keyword = (uses >> 32).astype(np.int32), uses.astype(np.int32)
    if definitions[0].by_label:
        members = _labelled(corpus, definitions)
    else:
        sets = np.split(keyword, keyword_offset[1:-1])
        members = _matching(corpus, definitions, sets, pair_keys(use_keyword, use_post), match)
    if corpus.inside is not None:
        members = members[corpus.inside[corpus.user[members.astype(np.int32)]]]
    return Topics(
        [each.name for each in definitions],
        offsets_of(members >> 32, len(definitions)),
        members.astype(np.int32),
        keyword_offset,
        keyword,
        use_post,
        use_keyword,
    )


def posted_topics(corpus: Corpus, topics: TopicSource = None, match: str = "all") -> Topics:
    """The topics, which all have posts. A label unused in a sub-network is left out."""
    found = find_topics(corpus, define_topics(corpus, topics), match)
    if topics is None and corpus.inside is not None:
        found = found.within(np.ones(len(corpus.user), bool))
        require(len(found), "no user of the sub-network posted on any topic")
    found.require_posts()
    return found


def _labelled(corpus: Corpus, definitions: list[Definition]) -> np.ndarray:
    number = {each.name: topic for topic, each in enumerate(definitions)}
    topic = np.array([number.get(label, -1) for label in corpus.labels], np.int32)[corpus.label]
    posts = np.flatnonzero(topic >= 0)
    members = np.sort(pair_keys(topic[posts], posts))
    start = np.array([each.start for each in definitions])
    return members[corpus.time[members.astype(np.int32)] >= start[members >> 32]]


def _matching(
    corpus: Corpus,
    definitions: list[Definition],
    sets: list[np.ndarray],
    uses: np.ndarray,
    match: str,
) -> np.ndarray:
    uses.sort()
    members = [np.zeros(0, np.int64)]
    for topic, (each, keywords) in enumerate(zip(definitions, sets, strict=True)):
        if not len(keywords):
            continue
        period = np.searchsorted(corpus.time, [each.start, each.end])
        spans = np.searchsorted(uses, keywords.astype(np.int64)[:, None] << 32 | period)
        lists = sorted((uses[low:high].astype(np.int32) for low, high in spans), key=len)
        posts = sorted_distinct(np.concatenate(lists)) if match == "any" else lists[0]
        for other in lists[1:] if match == "all" else []:
            posts = posts[other[np.searchsorted(other, posts) % max(len(other), 1)] == posts]
        members.append(topic << 32 | posts.astype(np.int64))
    return np.concatenate(members)


@dataclass(frozen=True)
class Adoptions:
    """Each user's first post on each topic, in order of topic and time."""

    topic: np.ndarray
    user: np.ndarray
    time: np.ndarray
    parent: np.ndarray  # the latest earlier adoption by a followee, or -1
    ignored: int  # pairs of an adopter and a follower who never adopts


def find_adoptions(corpus: Corpus, topics: Topics) -> Adoptions:
    first = first_posts(topics.offset, corpus.user[topics.post], len(corpus.ids))
    topic, posts = topics.topic_of_posts()[first], topics.post[first]
    offset, user, time = offsets_of(topic, len(topics)), corpus.user[posts], corpus.time[posts]
    followees = corpus.graph.reversed()
    parent, between = find_parents(followees.offset, followees.target, offset, user, time)
    ignored = int(corpus.graph.out_degree()[user].sum()) - between
    return Adoptions(topic, user, time, parent, ignored)
