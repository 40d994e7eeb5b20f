import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import run_python

from hpcdiff import import_data
from hpcdiff.embedding.division import PART_EVENTS
from hpcdiff.embedding.schedule import MOST_EPOCHS
from hpcdiff.embedding.tables import frozen_words
from hpcdiff.errors import HpcdiffError
from hpcdiff.hpc.planner import plan_ranks
from hpcdiff.hpc.projection import Machine, project, work_of
from hpcdiff.hpc.traffic import STAGES, Traffic, TrafficCounter
from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.parallel.hosts import GROUP_VARIABLE

# Counts what the trainer really hands to MPI in one epoch.
WATCH_TRAINER = """
import json, sys
from collections import Counter
from pathlib import Path
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.embedding.training import untrained
from hpcdiff.parallel.launcher import join_job

world = join_job()
seen = Counter(sent_bytes=0, received_bytes=0, messages_sent=0, messages_received=0)

class Watched:
    def Issend(self, block, peer):
        seen.update(sent_bytes=block.nbytes, messages_sent=1)
        return world.comm.Issend(block, peer)

    def Irecv(self, block, peer):
        seen.update(received_bytes=block.nbytes, messages_received=1)
        return world.comm.Irecv(block, peer)

with untrained(sys.argv[1], LayerSettings(dim=100), Run(), 7, world, Path()) as model:
    learner = model.learner
    learner.start(restored_parts=False)
    for name, side in ("cascade", learner.cascades), ("node", learner.nodes):
        side.frozen._comm = Watched()
        seen[name + "_events"] = int(side.shard.offset[-1])
    learner.epoch([], last=False)
everyone = world.gather(seen)
if world.is_root:
    print(json.dumps({name: [counts[name] for counts in everyone] for name in seen}))
"""


def with_hubs(events, nodes, cascades, seed=0):
    rng = np.random.default_rng(seed)
    cascade, node = (
        (size * rng.random(events) ** 3).astype(np.int32) for size in (cascades, nodes)
    )
    return build_cascades(np.arange(cascades), np.arange(nodes), cascade, node, rng.random(events))


@pytest.mark.mpi
@pytest.mark.parametrize(("ranks", "per_host"), [(3, 1), (5, 2)])
def test_the_plan_is_what_the_trainer_sends(tmp_path, ranks, per_host):
    path, data = tmp_path / "data.h5", with_hubs(120_000, 40_000, 200)
    assert np.diff(data.cascades.offset).max() > PART_EVENTS
    import_data(data, path)
    result = run_python("-c", WATCH_TRAINER, path, ranks=ranks, env={GROUP_VARIABLE: str(per_host)})
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)
    [plan] = plan_ranks(path, ranks, ranks_per_host=per_host, dim=100, seed=7)
    firsts = range(0, ranks, per_host)
    assert plan["each_host"] == {
        "ghost_bytes": np.add.reduceat(seen.pop("received_bytes"), firsts).tolist(),
        "sent_bytes": np.add.reduceat(seen["sent_bytes"], firsts).tolist(),
    }
    assert len(seen) == 5 and min(seen["messages_sent"]) > 3
    assert seen == {name: plan["each_rank"][name] for name in seen}


@given(st.integers(20, 400), st.integers(1, 40), st.integers(1, 9), st.integers(0, 9))
def test_all_that_is_sent_arrives_and_shared_tables_never_add_to_it(events, ranks, per_host, seed):
    data = with_hubs(events, 150, 12, seed)
    counter = TrafficCounter(data, 72)
    for shared, apart in zip(counter.count(ranks, per_host), counter.count(ranks), strict=True):
        assert shared.events.sum() == data.events
        assert shared.rows_in.sum() == shared.rows_out.sum() <= apart.rows_out.sum()
        assert shared.messages_in.sum() == shared.messages_out.sum()
        assert shared.rows_in.any() == (ranks > per_host)


def test_rows_leave_during_a_long_half_step_but_after_a_short_one():
    counter = TrafficCounter(with_hubs(600_000, 50_000, 20_000), 72)
    for side in counter.count(2):
        assert np.count_nonzero(side.rows_out.sum(axis=0)) >= 5
    for side in counter.count(128, 32):
        assert side.rows_out[:, -1].any() and not side.rows_out[:, :-1].any()


def even_traffic(per_host):
    """Two hosts, whose ranks each send 1,000 rows in every stage."""

    def each(value):
        return np.full(2 * per_host, value)

    host, moved = np.repeat([0, 1], per_host), np.full((2 * per_host, STAGES), 1000)
    loads = each(10**6), each(1000), each(10**15)
    return Traffic(host, *loads, moved, moved, each(10), each(10), each(1))


@pytest.mark.parametrize(("transfer", "per_host", "rounds"), [(0.5, 1, 4), (3, 1, 4), (3, 4, 12)])
def test_projected_times_have_their_closed_forms(transfer, per_host, rounds):
    """Each half-step computes for one second, and its rows take `transfer` on the link."""
    sides, speed = [even_traffic(per_host)] * 2, STAGES * 1000 * 4 * frozen_words(128) / transfer
    machine = Machine(work_of(10**6, 1000), 1e-3, speed)

    def seconds(machine, overlapped):
        return (project(sides, 128, machine, overlapped)["epoch_seconds"] - rounds * 1e-3) / 2

    assert seconds(machine, False) == pytest.approx(1 + transfer)
    assert seconds(machine, True) == pytest.approx(max(1, transfer) + min(1, transfer) / STAGES)
    copying = replace(machine, copied_bytes_per_second=speed)  # As in shared memory.
    assert seconds(copying, True) == pytest.approx(1 + transfer)
    assert seconds(replace(machine, message_seconds=0.01), False) == pytest.approx(1.1 + transfer)


@pytest.mark.parametrize(("events", "imbalance"), [(PART_EVENTS, 8), (8 * PART_EVENTS, 1)])
def test_a_lone_cascade_shows_as_imbalance_unless_it_is_cut_into_parts(events, imbalance):
    node = np.arange(events, dtype=np.int32)
    data = build_cascades([0], node, np.zeros_like(node), node, node.astype(float))
    alone, spread = plan_ranks(data, [8, 1], machine=Machine(1e3, 1e-9, 1e15))
    assert (alone["ghost_bytes"], alone["speedup"]) == (0, 1)
    assert alone["train_seconds"] == pytest.approx(
        MOST_EPOCHS * work_of(2 * events, events + 1) / 1e3, rel=1e-3
    )
    assert spread["imbalance"] == pytest.approx(imbalance, rel=0.01)
    assert (spread["parts_seconds"]["imbalance"] > 0.05 * spread["epoch_seconds"]) == (
        imbalance > 1
    )
    assert "epoch_seconds" not in plan_ranks(data, 8)[0]


def test_one_host_needs_no_link():
    one, two = plan_ranks(with_hubs(999, 99, 9), [4, 5], ranks_per_host=4, machine=Machine(1e6))
    assert (one["hosts"], one["host_sent_bytes"], one["parts_seconds"]["transfer"]) == (1, 0, 0)
    assert two["hosts"] == 2 and "epoch_seconds" not in two
    with pytest.raises(HpcdiffError, match="at least 1"):
        plan_ranks(with_hubs(100, 10, 10), 4, ranks_per_host=0)


@pytest.mark.parametrize("ranks", [0, [], [2.5], "8", 10**6])
def test_bad_rank_counts_are_refused(ranks):
    with pytest.raises(HpcdiffError, match="whole numbers"):
        plan_ranks(with_hubs(100, 10, 10), ranks)
