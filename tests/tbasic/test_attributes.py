"""Attributes and instances, against their definitions written plainly."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import expit

from hpcdiff.tbasic.attributes import DAY, HOUR, MONTH, History
from hpcdiff.tbasic.corpus import read_corpus
from hpcdiff.tbasic.diffusion import edge_probabilities
from hpcdiff.tbasic.instances import sample_instances
from hpcdiff.tbasic.model import ATTRIBUTES
from hpcdiff.tbasic.topics import find_adoptions, posted_topics


def read(posts, follows):
    table = dict(zip(("user", "time", "text"), map(list, zip(*posts, strict=True)), strict=True))
    return read_corpus(table, follows, time_unit="s")


def test_published_values():
    start = 40 * DAY
    posts = [("old", 0, ""), ("u", start, "new phone")]
    posts += [("u", start - HOUR * (k + 1), "@a @b" if k < 73 else "phone") for k in range(365)]
    posts += [("v", start - 60 * (k + 1), "@b @c") for k in range(10)]
    posts += [("w", start - 60 * (k + 1), "@u @u") for k in range(50)]
    corpus = read(posts, [("v", "u")])
    history = History(corpus, posted_topics(corpus, ["new phone"]), MONTH)
    u, v = corpus.numbers("u"), corpus.numbers("v")
    row = history.attributes(u, v, np.zeros(1, np.int32), np.array([start - 1]), np.array([start]))
    values = dict(zip(ATTRIBUTES, row[0], strict=True))
    assert values["I_sender"] == pytest.approx(0.50027, abs=1e-5)
    assert values["mR_sender"] == 0.25
    assert values["H"] == pytest.approx(1 / 3)
    assert values["dTR_sender"] == 0.2
    assert (values["hK_sender"], values["hK_receiver"], values["A_receiver"]) == (1, 0, 1)
    assert history.profiles(u, 0, start).by_slot.sum() == pytest.approx(1)


def random_world(seed):
    rng = np.random.default_rng(seed)
    words = [*"pqrs", *(f"@u{k}" for k in range(14)), "@outsider"]
    posts = [
        (f"u{rng.integers(12)}", int(rng.integers(-20, 100)) * HOUR, " ".join(rng.choice(words, 3)))
        for _ in range(150)
    ]
    posts += [("u0", 50 * HOUR, "p q"), ("u1", 51 * HOUR, "p q"), ("u2", 70 * HOUR, "s r")]
    crowd = " ".join(f"@fan{k}" for k in range(200))  # Pairs with u3 and u4 are lopsided.
    posts += [(user, hours * HOUR, crowd) for user, hours in (("u3", 39), ("u4", 60))]
    follows = {(f"u{a}", f"u{b}") for a, b in rng.integers(14, size=(50, 2)) if a != b}
    return posts, sorted(follows | {("u1", "u0"), ("u13", "u0")})


def plain_attributes(posts, u, v, keywords, start, time, length):
    past = [(who, t, set(text.split())) for who, t, text in posts if start - length <= t < start]
    days = min(max(start - min(t for _, t, _ in posts), DAY), length) / DAY

    def mentioned(user):
        return {w[1:] for who, _, words in past if who == user for w in words if w[0] == "@"}

    def of(user, other):
        own = [(t, words) for who, t, words in past if who == user]
        return [
            min(1, len(own) / (24 * days)),
            sum(any(w[0] == "@" for w in words) for _, words in own) / max(len(own), 1),
            min(1, sum(f"@{user}" in words for *_, words in past) / (200 * days / 30.4)),
            any(words & keywords for _, words in own),
            sum(t % DAY // (4 * HOUR) == time % DAY // (4 * HOUR) for t, _ in own)
            / max(len(own), 1),
            other in mentioned(user),
        ]

    both = mentioned(u) | mentioned(v)
    return [*of(u, v), *of(v, u), len(mentioned(u) & mentioned(v)) / max(len(both), 1)]


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([0.5 * DAY, 2 * DAY, MONTH]))
def test_attributes_and_probabilities_follow_their_definitions(seed, length):
    posts, follows = random_world(seed)
    corpus = read(posts, follows)
    history = History(corpus, posted_topics(corpus, ["p q", "r s"]), length)
    rng, graph = np.random.default_rng(seed), corpus.graph
    starts, topic = np.array([40, 65]) * HOUR, rng.integers(2, size=graph.arcs).astype(np.int32)
    time = rng.uniform(0, 9 * DAY, graph.arcs)
    pairs = zip(corpus.names(graph.source()), corpus.names(graph.target), topic, time, strict=True)
    expected = np.array(
        [
            plain_attributes(posts, u, v, set(["pq", "rs"][k]), starts[k], t, length)
            for u, v, k, t in pairs
        ]
    )
    found = history.attributes(graph.source(), graph.target, topic, time, starts)
    np.testing.assert_allclose(found, expected)
    weights = rng.normal(size=14)
    everyone = history.profiles(np.arange(graph.nodes, dtype=np.int32), 1, starts[1])
    slot = (time % DAY // (4 * HOUR)).astype(int)
    chance = edge_probabilities(graph, everyone, weights)[slot, np.arange(graph.arcs)]
    wanted = expit(weights[0] + expected @ weights[1:])
    np.testing.assert_allclose(chance[topic == 1], wanted[topic == 1], rtol=1e-6)


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_instances_follow_their_definitions(seed):
    posts, follows = random_world(seed)
    follows += [(hub, f"idol{k}") for hub in ("u1", "u5") for k in range(500)]  # They are searched.
    corpus = read(posts, follows)
    positives, negatives = set(), set()
    for topic, keywords in enumerate([{"p"}, {"r", "s"}]):
        matching = sorted((t, who) for who, t, text in posts if keywords <= set(text.split()))
        adopted = {who: t for t, who in reversed(matching)}
        for v, t in adopted.items():
            earlier = [
                (adopted[u], len(u), u) for f, u in follows if f == v and adopted.get(u, t) < t
            ]
            if earlier:
                positives.add((max(earlier)[2], v, topic, max(earlier)[0]))
        negatives |= {
            (u, v, topic, adopted[u]) for v, u in follows if u in adopted and v not in adopted
        }
    adoptions = find_adoptions(corpus, posted_topics(corpus, ["p", "r s"]))
    drawn = sample_instances(corpus.graph, adoptions, 10**6, seed)
    names = corpus.names(drawn.sender), corpus.names(drawn.receiver)
    rows = list(zip(*names, drawn.topic, drawn.time, strict=True))
    each = min(len(positives), len(negatives))
    assert (drawn.positives, drawn.negatives) == (len(positives), len(negatives))
    assert len(set(rows)) == len(rows) == 2 * each
    assert set(rows[:each]) <= positives
    assert set(rows[each:]) <= negatives
