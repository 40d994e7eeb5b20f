import itertools

import numpy as np
import pytest
from gossip_reference import as_rpis, classify, clean, find_rpis
from hypothesis import given, settings, strategies as st

from hpcdiff.errors import HpcdiffError
from hpcdiff.gossip import labels, ordering
from hpcdiff.gossip.detection import detect_gossip
from hpcdiff.gossip.generator import generate_calls
from hpcdiff.gossip.topology import TOPOLOGIES

NAMES = "caller", "callee", "start", "duration"


def detect(rows, **options):
    columns = {name: np.array(c) for name, c in zip(NAMES, zip(*rows, strict=True), strict=True)}
    return detect_gossip(columns, time_unit="s", **options)


def star(calls, apart=100, duration=30):
    return [(0, callee + 1, callee * apart, duration) for callee in range(calls)]


def test_five_close_calls_form_one_star_and_four_form_none():
    (rpi,) = detect(star(5)).table().to_pylist()
    assert rpi == {
        **{"rpi": 0, "calls": 5, "subscribers": 6, "topology": "star"},
        **{"source": "0", "leader": "0", "start": 0, "end": 430},
    }
    assert len(detect(star(4))) == 0


@pytest.mark.parametrize(("apart", "rpis"), [(29, 0), (30, 1), (1229, 1), (1230, 0)])
def test_a_gap_of_zero_links_and_one_of_exactly_t_does_not(apart, rpis):
    chain = [(i, i + 1, i * apart, 30) for i in range(5)]
    assert len(detect(chain)) == rpis


def test_under_push_the_shared_subscriber_places_the_later_call():
    incoming = [(callee, caller, start, duration) for caller, callee, start, duration in star(6)]
    assert detect(incoming).table()["topology"].to_pylist() == ["initial_call_star"]
    assert len(detect(incoming, push=True)) == 0
    assert len(detect(star(6), push=True)) == 1


def test_odd_rows_are_counted():
    odd = [(0, 0, 150, 5), (0, 9, 450, -1), (0, 2, 100, 3), (7, 8, 100, 1)]
    report = detect(star(5) + odd).summary()
    counts = {"rows": 9, "self_calls": 1, "missed_calls": 1, "duplicates": 1, "calls": 6, "ties": 1}
    assert report.items() >= {**counts, "unsorted_rows": 2, "largest": 6}.items()
    assert detect(star(5) + odd, keep_missed=True).summary()["largest"] == 7


@pytest.mark.parametrize(("size", "counts"), [(5, [1, 1, 1, 1, 2, 3]), (6, [1, 1, 1, 1, 4, 12])])
def test_classes_of_the_unlabelled_rooted_trees(size, counts):
    def shape(parents, node):
        return tuple(sorted(shape(parents, i + 1) for i, p in enumerate(parents) if p == node))

    every = itertools.product(*(range(node) for node in range(1, size)))
    trees = list({shape(parents, 0): parents for parents in every}.values())
    rows = [
        (parent, child, 10_000 * place + child, 0)
        for place, parents in enumerate(trees)
        for child, parent in enumerate(parents, start=1)
    ]
    found = detect(rows, min_calls=4).table()["topology"].to_pylist()
    assert [found.count(name) for name in TOPOLOGIES] == counts
    assert found == [classify({0: None, **dict(enumerate(p, start=1))})[0] for p in trees]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 11), st.integers(0, 11), st.integers(-20, 40), st.integers(-1, 9)),
        min_size=1,
        max_size=60,
    ),
    rules=st.fixed_dictionaries(
        {
            "gap": st.integers(1, 12),
            "min_calls": st.integers(1, 5),
            "min_subscribers": st.integers(2, 5),
            "push": st.booleans(),
            "keep_missed": st.booleans(),
        }
    ),
)
def test_the_sweep_agrees_with_depth_first_search_in_any_row_order(rows, rules):
    expected = find_rpis(rows, **rules)
    assert as_rpis(detect(rows, **rules)) == expected
    assert as_rpis(detect(rows[::-1], **rules)) == expected


@pytest.mark.parametrize("push", [False, True])
def test_chunks_rounds_and_a_call_centre_change_nothing(monkeypatch, push):
    calls = generate_calls(calls=12_000, days=2, call_centre=1500, seed=3)
    rows = list(zip(*(column.tolist() for column in calls.timed()), strict=True))
    rows.append((5, 6, rows[0][2], 80_000))  # It stays open through many chunks.
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    monkeypatch.setattr(labels, "_CHUNK_CALLS", 50)
    monkeypatch.setattr(ordering, "_ROWS_IN_A_ROUND", 1000)
    found = detect(rows, push=push)
    assert as_rpis(found) == find_rpis(rows, 1200, push=push)
    assert found.records["unsorted_rows"] == (np.diff([row[2] for row in rows]) < 0).sum()


@pytest.mark.parametrize(
    "starts",
    [
        lambda rng: np.zeros(3000),
        lambda rng: np.r_[rng.random(2998), -1e300, 1e300],
        lambda rng: rng.random(3000) + 1e9 * rng.integers(2, size=3000),
        lambda rng: rng.choice([-0.0, 0.0, 5e-324, -1.5, 2.5], 3000),
        lambda rng: np.exp(rng.normal(0, 30, 3000)),
    ],
)
def test_any_spread_of_times_is_put_in_order(starts):
    from hpcdiff.parallel.world import World

    rng = np.random.default_rng(1)
    columns = (*rng.integers(70, size=(2, 3000), dtype=np.int32), starts(rng), rng.random(3000))
    ordered = ordering.order_calls(World(), columns, 70).calls
    rows = zip(*(column.tolist() for column in columns), strict=True)
    assert ordered[["start", "caller", "callee", "end"]].tolist() == clean(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": "0m"}, "longer than 0"),
        ({"gap": "soon"}, "not a duration"),
        ({"min_subscribers": 1}, "min_subscribers must be"),
        ({"min_call": 3}, "unknown option 'min_call'"),
    ],
)
def test_bad_rules_are_refused(options, message):
    with pytest.raises(HpcdiffError, match=message):
        detect(star(5), **options)
