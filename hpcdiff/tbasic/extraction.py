"""Tables drawn from raw posts: mention ties, sub-networks and cascades.

Each is a dict of columns, which pandas.DataFrame and pyarrow.table accept.
"""

import numpy as np

from hpcdiff.aliases import Columns
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.tbasic.corpus import Corpus, FollowSource, PostSource, pair_keys, read_corpus
from hpcdiff.tbasic.topics import TopicSource, find_adoptions, posted_topics


def _ties(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The (author, mentioned) keys among known users, rising, and the posts behind each."""
    author, named = corpus.user[corpus.mention_post], corpus.mention_user
    kept = (named < len(corpus.ids)) & (named != author)
    author, named = author[kept], named[kept]
    keys = pair_keys(author, named)
    if corpus.inside is not None:
        keys = keys[corpus.inside[author] & corpus.inside[named]]
    return np.unique(keys, return_counts=True)


def _lookup(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The value of each wanted key, or 0."""
    place = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[place] == wanted, np.append(values, [0])[place], 0)


@public
def extract_ties(posts: PostSource, follows: FollowSource = None, **reading: object) -> Columns:
    """Who mentioned whom and in how many posts; with `follows`, also whether they follow them."""
    corpus = read_corpus(posts, follows, **reading)
    keys, counts = _ties(corpus)
    user, named = keys >> 32, keys.astype(np.int32)
    names = corpus.names(np.arange(len(corpus.ids)))
    table = {"user": names[user], "mentioned": names[named], "posts": counts}
    if corpus.graph.arcs:
        arcs = np.sort(pair_keys(corpus.graph.target, corpus.graph.source()))
        table["follows"] = _lookup(arcs, np.ones(len(arcs), np.int8), keys)
    return table


@public
def extract_network(
    posts: PostSource, follows: FollowSource = None, *, active: bool = False, **reading: object
) -> Columns:
    """The follows within `hops` of the users in `around`, with each follower's mentions of the
    followee. `active` keeps those with at least one.
    """
    corpus = read_corpus(posts, follows, **reading).with_follows()
    arcs = np.sort(pair_keys(corpus.graph.target, corpus.graph.source()))
    mentions = _lookup(*_ties(corpus), arcs)
    if active:
        require(mentions.any(), "no follower mentions a followee, so no tie is active")
        arcs, mentions = arcs[mentions > 0], mentions[mentions > 0]
    names = corpus.names(np.arange(len(corpus.ids)))
    return {
        "follower": names[arcs >> 32],
        "followee": names[arcs.astype(np.int32)],
        "mentions": mentions,
    }


@public
def extract_cascades(
    posts: PostSource,
    follows: FollowSource = None,
    *,
    topics: TopicSource = None,
    match: str = "all",
    **reading: object,
) -> Columns:
    """Each user's first post on each topic, and the followee who adopted last before it."""
    corpus = read_corpus(posts, follows, **reading)
    found = posted_topics(corpus, topics, match)
    adoptions = find_adoptions(corpus, found)
    node = corpus.names(np.arange(len(corpus.ids)))[adoptions.user]
    return {
        "cascade": np.array(found.names, object)[adoptions.topic],
        "node": node,
        "time": corpus.time_column(adoptions.time),
        "parent": np.append(node, [None])[adoptions.parent],
    }
