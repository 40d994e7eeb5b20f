import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from hpcdiff.errors import HpcdiffError
from hpcdiff.io.arranging import locality, ranges
from hpcdiff.io.arranging.build import arrange, build_cascades, select_events
from hpcdiff.io.arranging.loose import LooseEvents
from hpcdiff.io.arranging.workspace import Workspace
from hpcdiff.io.ids import as_text, sort_ids
from hpcdiff.spread.sbm import generate_sbm

IDS = st.text("01aé-", min_size=1, max_size=3) | st.text("xy", min_size=7, max_size=20)
TIMES = st.integers(-2, 2).map(float) | st.floats(-1e12, 1e12)
EVENTS = st.lists(
    st.tuples(st.sampled_from(["7", "007", "c"]), IDS, TIMES), min_size=1, max_size=80
)


def build(events):
    cascades, nodes, times = zip(*events, strict=True)
    codes = np.arange(len(events))
    return build_cascades([*cascades, "unused"], [*nodes, "unused"], codes, codes, times)


def events_of(rows, other, values):
    owners = np.repeat(rows.id, np.diff(rows.offset))
    return list(zip(owners, other.id[rows.partner], values.tolist(), strict=True))


def shortlex(text):
    return len(text.encode()), text.encode()


@given(EVENTS, st.randoms())
def test_matches_a_plain_reference_in_any_order(events, random):
    earliest = {}
    for cascade, node, time in events:
        earliest[cascade, node] = min(time, earliest.get((cascade, node), time))
    data = build(events)
    row = {name: i for i, name in enumerate(data.cascades.id)}
    expected = [(*pair, time) for pair, time in earliest.items()]
    expected.sort(key=lambda event: (row[event[0]], event[2], shortlex(event[1])))
    assert events_of(data.cascades, data.nodes, data.time) == expected
    assert "unused" not in {*data.cascades.id, *data.nodes.id}
    assert data.report["repeats_merged"] == len(events) - len(expected)

    start = {cascade: time for cascade, _, time in reversed(expected)}
    delays = [(n, c, float(np.float32(t - start[c]))) for c, n, t in expected]
    delays.sort(key=lambda event: list(data.nodes.id).index(event[0]))
    assert events_of(data.nodes, data.cascades, data.nodes.delay) == delays

    random.shuffle(expected)
    again = build(expected)
    assert again.fingerprint == data.fingerprint
    assert list(again.nodes.id) == list(data.nodes.id)


@given(st.lists(EVENTS, min_size=1, max_size=3), st.integers(1, 40))
@settings(max_examples=30)
def test_spilled_parts_and_blocks_of_any_size_give_the_same(tmp_path_factory, parts, block):
    workspace = Workspace(1, tmp_path_factory.getbasetemp())
    workspace.block_events = lambda _: block
    events = LooseEvents(workspace)
    for part in parts:
        *ids, time = zip(*part, strict=True)
        names, codes = zip(*(np.unique(each, return_inverse=True) for each in ids), strict=True)
        events.add(*names, [(*codes, time)])
    data, whole = arrange(events, None, None), build([event for part in parts for event in part])
    assert workspace.spilling
    assert (data.fingerprint, data.report) == (whole.fingerprint, whole.report)
    for column in "offset", "partner", "delay":
        assert np.array_equal(getattr(data.nodes, column), getattr(whole.nodes, column))


@given(st.lists(IDS, min_size=1, max_size=100))
def test_ids_sort_shortest_first(ids):
    ordered, new_code = sort_ids(as_text(ids))
    assert ordered.to_pylist() == sorted(set(ids), key=shortlex)
    assert (ordered if new_code is None else ordered.take(new_code)).to_pylist() == ids


def test_a_giant_cascade_with_ties_is_sorted():
    rng = np.random.default_rng(0)
    time = np.round(rng.standard_cauchy(50_000), 1)
    node = rng.permutation(len(time))
    data = build_cascades(["c"], np.arange(len(time)), np.zeros(len(time), int), node, time)
    order = np.lexsort((node, time))
    assert np.array_equal(data.time, time[order])
    assert np.array_equal(data.nodes.id[data.cascades.partner].astype(int), node[order])


def test_fingerprint_tells_data_apart():
    variants = [("c", "b", 2), ("c", "b", 3), ("c", "z", 2), ("d", "b", 2)]
    assert len({build([("c", "a", 1), event]).fingerprint for event in variants}) == 4


def test_select_events_restarts_delays_and_drops_ids():
    data = build([("c", "a", 1), ("c", "b", 3), ("c", "e", 7), ("d", "a", 2)])
    late = select_events(data, data.time > 2)
    assert events_of(late.cascades, late.nodes, late.cascades.delay) == [
        ("c", "b", 0),
        ("c", "e", 4),
    ]
    assert len(late.nodes) == 2


@pytest.mark.parametrize(
    ("node", "time", "cause"),
    [([1], [0], "codes"), ([-1], [0], "codes"), ([0], [np.nan], "finite"), ([0], [], "length")],
)
def test_bad_events_are_refused(node, time, cause):
    with pytest.raises(HpcdiffError, match=cause):
        build_cascades(["c"], ["n"], [0], node, time)


def shuffled(cascade, node, time):
    rng = np.random.default_rng(1)
    ids = rng.permutation(cascade.max() + 1), rng.permutation(node.max() + 1)
    return build_cascades(*ids, cascade, node, time)


def cascade_of_events(data):
    return np.repeat(np.arange(len(data.cascades)), np.diff(data.cascades.offset))


def ghost_rows(data, ranks, rng=None):
    """With contiguous ranges balanced by events, of the rows as stored or shuffled."""
    owners = []
    for rows in data.cascades, data.nodes:
        order = rng.permutation(len(rows)) if rng else np.arange(len(rows))
        sizes, owner = np.diff(rows.offset)[order], np.empty(len(rows), int)
        owner[order] = (np.cumsum(sizes) - sizes) * ranks // data.events
        owners.append(owner)
    cascade, node = cascade_of_events(data), data.cascades.partner
    first, second = owners[0][cascade], owners[1][node]
    needs = (node * ranks + first, cascade * ranks + second)
    return sum(np.count_nonzero(np.bincount(need[first != second])) for need in needs)


def saving(data, ranks):
    return 1 - ghost_rows(data, ranks) / ghost_rows(data, ranks, np.random.default_rng(2))


@pytest.fixture(scope="module")
def sbm_events():
    data, _ = generate_sbm("easy")
    return cascade_of_events(data), data.cascades.partner, data.time


def test_locality_saves_ghost_rows_on_the_sbm(sbm_events):
    assert saving(shuffled(*sbm_events), 64) >= 0.35


def test_few_links_of_each_cascade_still_save_ghost_rows(sbm_events, monkeypatch):
    monkeypatch.setattr(locality, "_ALL_LINKED_EVENTS", 1)
    assert saving(shuffled(*sbm_events), 64) >= 0.35


def test_locality_does_no_harm_among_hubs():
    rng = np.random.default_rng(0)
    cascade, node = ((size * rng.random(100_000) ** 3).astype(int) for size in (1000, 10_000))
    assert saving(shuffled(cascade, node, rng.random(len(node))), 16) >= 0


def test_separate_groups_need_almost_no_ghosts():
    rng = np.random.default_rng(0)
    cascade = rng.integers(0, 4000, 80_000)
    node = cascade % 200 * 50 + rng.integers(0, 50, len(cascade))
    assert saving(shuffled(cascade, node, rng.random(len(node))), 4) >= 0.9


def test_threads_do_not_change_the_result(sbm_events, monkeypatch):
    results = []
    for cores in 1, 3:
        monkeypatch.setattr(ranges, "allowed_cores", lambda cores=cores: set(range(cores)))
        data = shuffled(*sbm_events)
        results.append((data.fingerprint, data.nodes.partner.tobytes(), data.nodes.delay.tobytes()))
    assert results[0] == results[1]
