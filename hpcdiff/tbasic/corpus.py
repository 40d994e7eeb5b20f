"""Posts and their follower graph, read into one numbering of users."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.aliases import TableSource
from hpcdiff.arguments import public
from hpcdiff.durations import SECONDS
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import Network, load_graph
from hpcdiff.io.ids import as_text, sort_ids, take, to_objects
from hpcdiff.io.tables.reader import Field, Table, read_table, with_choices
from hpcdiff.io.tables.social import FOLLOW_FIELDS, TIME_FIELD, USER_FIELD
from hpcdiff.memory import require_memory
from hpcdiff.parallel.threads import in_threads
from hpcdiff.parameters import split_options
from hpcdiff.report import Report
from hpcdiff.tbasic.settings import CorpusOptions
from hpcdiff.tbasic.text import folded, mentions_in_lists, mentions_in_text, name_users

type PostSource = TableSource | Corpus
type FollowSource = TableSource | Network | None

MAX_POSTS = 2**31 - 1
_POST_FIELDS = (
    USER_FIELD,
    TIME_FIELD,
    Field("text", "text", ("full_text", "tweet", "content", "body", "message"), True, position=2),
    Field("topic", "id", ("label",), optional=True, blanks=True),
    Field("mentions", "text", ("user_mentions",), optional=True),
)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Posts are in order of time, then user. An arc u → v of the graph means that v follows u."""

    ids: pa.Array
    graph: Graph
    user: np.ndarray  # int32
    time: np.ndarray  # seconds; since 1970 in UTC if `dated`
    dated: bool
    time_unit: str
    date_format: str | None
    label: np.ndarray | None  # int32 codes of `labels`, in which "" is no topic
    labels: list[str]
    text: pa.Array | None  # in the order of the file
    post_of_row: np.ndarray
    mention_post: np.ndarray  # rising; a post names a user once
    mention_user: np.ndarray  # codes from len(ids) up are users met only in mentions
    mention_codes: int
    inside: np.ndarray | None  # the users of a sub-network, whose posts alone count as volume
    unused: Mapping[str, int]  # the other lines of the posts' file, by reason

    def __repr__(self) -> str:
        return f"Corpus({len(self.user)} posts, {len(self.ids)} users, {self.graph.edges} follows)"

    def names(self, users: np.ndarray) -> np.ndarray:
        return to_objects(take(self.ids, users))

    def numbers(self, names: list[str]) -> np.ndarray:
        return _numbers(self.ids, names)

    def with_follows(self) -> Corpus:
        require(self.graph.arcs, "this needs a follower graph with at least one edge: give follows")
        return self

    def without_text(self) -> Corpus:
        return replace(self, text=None, post_of_row=self.post_of_row[:0].copy())

    @cached_property
    def in_graph(self) -> np.ndarray:
        linked = self.graph.out_degree() > 0
        linked[self.graph.target] = True
        return linked

    @property
    def report(self) -> Report:
        posting = np.zeros(len(self.ids), bool)
        posting[self.user] = True
        if self.inside is not None:
            posting &= self.inside
        return Report(
            posts=len(self.user),
            users=int(posting.sum()),
            mentions=len(self.mention_user),
            mentions_of_known_users=int((self.mention_user < len(self.ids)).sum()),
            follow_edges=self.graph.edges,
            users_absent_from_graph=int((posting & ~self.in_graph).sum()),
            **self.unused,
        )

    def time_column(self, seconds: np.ndarray) -> np.ndarray:
        """Times of the posts' own kind: dates, or numbers in the posts' unit."""
        if not self.dated:
            return seconds / SECONDS[self.time_unit]
        whole = bool((seconds == np.round(seconds)).all())
        ticks = np.round(seconds if whole else seconds * 1e6).astype(np.int64)
        return ticks.astype("datetime64[s]" if whole else "datetime64[us]")

    def seconds(self, table: Table, name: str) -> np.ndarray:
        """Another table's times, on the posts' clock."""
        if self.dated and not table.dated:
            table.require(np.isnan(table[name]), f"the {name} must be a date, as in the posts")
        return table[name] * SECONDS[table.time_unit or self.time_unit]


@public
def read_corpus(posts: PostSource, follows: FollowSource = None, **reading: object) -> Corpus:
    """Read posts (user, time, text; optionally topic, mentions) and follows (follower, followee).

    Each is a path or a table in memory; `follows` may be a NetworkX graph, with edges from
    follower to followee. `reading` takes time_unit, date_format, user_column and its like, and
    `around`, which keeps the followers within `hops` of those users. A Corpus is returned as it is.
    """
    (given,) = split_options(reading, CorpusOptions)
    if isinstance(posts, Corpus):
        unused = follows is None and not given
        require(unused, "a corpus is already read; give follows and reading options to read_corpus")
        return posts
    options = CorpusOptions(**given)
    table = read_table(posts, _POST_FIELDS, options)
    require(
        table.time_unit,
        "the posts' times are bare numbers, and T-BaSIC needs the time of day; "
        f"name their unit with --time-unit ({', '.join(SECONDS)})",
    )
    require(table.rows <= MAX_POSTS, f"there are {table.rows:,} posts; the limit is {MAX_POSTS:,}")
    require_memory(150 * table.rows, f"indexing {table.rows:,} posts", "use a shorter period")
    ids, user, graph = _with_graph(table, follows, options)
    inside = None
    if options.around is not None:
        inside = _within(graph, _numbers(ids, options.around), options.hops or 2)
        source = graph.source()
        kept = inside[source] & inside[graph.target]
        graph = Graph.from_edges(len(ids), source[kept], graph.target[kept], directed=True)
    time = table["time"] * SECONDS[str(table.time_unit)]
    jobs = partial(_time_order, time, user), partial(_mentions, table, ids)
    order, (rows, named, mention_codes) = in_threads(call, jobs)
    post_of_row = np.empty(len(order), np.int32)
    post_of_row[order] = np.arange(len(order), dtype=np.int32)
    mentions = sorted_distinct(pair_keys(post_of_row[rows], named))
    label, labels = _labels(table) if "topic" in table else (None, [])
    corpus = Corpus(
        ids,
        graph,
        user[order],
        time[order],
        table.dated,
        str(table.time_unit),
        options.date_format,
        None if label is None else label[order],
        labels,
        table.columns.get("text"),
        post_of_row,
        (mentions >> 32).astype(np.int32),
        mentions.astype(np.int32),
        mention_codes,
        inside,
        table.unused,
    )
    require(
        follows is None or corpus.in_graph[user].any(),
        "none of the posts' users is in the follower graph; the two must use the same ids "
        f"(the posts have ids such as {corpus.names(user[:1])[0]!r})",
    )
    return corpus


def sorted_distinct(keys: np.ndarray) -> np.ndarray:
    """Sorts `keys` in place. np.unique hashes, which is many times slower on millions."""
    keys.sort()
    return keys[np.diff(keys, prepend=-1) != 0]


def pair_keys(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Numbers that sort by `high`, then `low`. Casting one to int32 gives `low` back."""
    keys = high.astype(np.int64)
    keys <<= 32
    keys |= low
    return keys


def offsets_of(groups: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])


def _with_graph(
    posts: Table, follows: FollowSource, options: CorpusOptions
) -> tuple[pa.Array, np.ndarray, Graph]:
    posters = posts.id_text["user"]
    if follows is None:
        return posters, posts["user"], Graph.from_edges(len(posters), [], [], directed=True)
    if isinstance(follows, Network):
        given = load_graph(follows)
        follows = {"follower": given.names(given.source()), "followee": given.names(given.target)}
    edges = read_table(follows, with_choices(FOLLOW_FIELDS, options), options.for_second_file())
    ids, code = sort_ids(pa.concat_arrays([posters, edges.id_text["follower"]]))
    if code is None:
        code = np.arange(len(ids), dtype=np.int32)
    ends = (code[len(posters) :][edges[name]] for name in ("followee", "follower"))
    return ids, code[posts["user"]], Graph.from_edges(len(ids), *ends, directed=True)


def _labels(table: Table) -> tuple[np.ndarray, list[str]]:
    """Each row's label code, and the labels. One spelt several ways takes its commonest."""
    spellings = table.ids("topic").tolist()
    code, commonest = np.empty(len(spellings), np.int32), dict[str, int]()
    uses = np.bincount(table["topic"], minlength=len(spellings))
    for spelling in np.argsort(-uses, kind="stable").tolist():
        code[spelling] = commonest.setdefault(folded(spellings[spelling]), spelling)
    kept, merged = np.unique(code, return_inverse=True)
    return merged.astype(np.int32)[table["topic"]], [spellings[each] for each in kept.tolist()]


def _time_order(time: np.ndarray, user: np.ndarray) -> np.ndarray:
    """Ties go by user, so that the order of the rows changes nothing."""
    order = np.argsort(time) if (time[1:] < time[:-1]).any() else np.arange(len(time))
    moment = np.cumsum(np.diff(time[order], prepend=-np.inf) > 0)
    return order[np.argsort(pair_keys(moment, user[order]), kind="stable")]


def _mentions(table: Table, ids: pa.Array) -> tuple[np.ndarray, np.ndarray, int]:
    """The row and the user of each mention, and the number of users' codes."""
    if "mentions" in table:
        rows, names = mentions_in_lists(table["mentions"])
    elif "text" in table:
        rows, names = mentions_in_text(table["text"])
    else:
        return np.zeros(0, np.int32), np.zeros(0, np.int32), len(ids)
    return rows, *name_users(names, ids)


def _numbers(ids: pa.Array, names: list[str]) -> np.ndarray:
    found = pc.index_in(as_text([name.strip() for name in names]), ids).to_pylist()
    for name, number in zip(names, found, strict=True):
        require(number is not None, f"user {name!r} is in neither the follower graph nor the posts")
    return np.array(found, np.int32)


def _within(graph: Graph, centres: np.ndarray, hops: int) -> np.ndarray:
    inside, degree = np.zeros(graph.nodes, bool), graph.out_degree()
    require(degree[centres].any(), "the users to go around have no followers in the graph")
    inside[centres] = True
    for _ in range(hops):
        reached = graph.target[inside.repeat(degree)]
        if inside[reached].all():
            break
        inside[reached] = True
    return inside
