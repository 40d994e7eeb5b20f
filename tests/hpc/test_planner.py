import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import run_python

from hpcdiff import import_data
from hpcdiff.embedding.pool import POOL_ROWS
from hpcdiff.errors import HpcdiffError
from hpcdiff.hpc.planner import plan_ranks
from hpcdiff.hpc.projection import Machine, project, work_of
from hpcdiff.hpc.traffic import STAGES, Traffic, TrafficCounter
from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.parallel.ghosts import fill_dense_ranges, message_cuts
from hpcdiff.parallel.partition import boundary

# Counts what the trainer really hands to MPI in one epoch.
WATCH_TRAINER = """
import json, sys
from collections import Counter
from pathlib import Path
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.embedding.training import untrained
from hpcdiff.parallel.launcher import join_job

world, seen = join_job(), Counter()

class Watched:
    def Isend(self, block, peer):
        seen.update(sent_bytes=block.nbytes, messages_sent=1)
        return world.comm.Isend(block, peer)

    def Irecv(self, block, peer):
        seen.update(ghost_bytes=block.nbytes, messages_received=1)
        return world.comm.Irecv(block, peer)

with untrained(sys.argv[1], LayerSettings(dim=100), Run(), 0, world, Path()) as model:
    learner = model.learner
    for name, side in ("cascade", learner.cascades), ("node", learner.nodes):
        side.vectors._comm = Watched()
        seen[name + "_events"] = int(side.shard.offset[-1])
    learner.epoch(1)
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
def test_the_plan_is_what_the_trainer_sends(tmp_path):
    path = tmp_path / "data.h5"
    import_data(with_hubs(60_000, 20_000, 1000), path)
    result = run_python("-c", WATCH_TRAINER, path, ranks=3)
    assert result.returncode == 0, result.stderr
    seen, planned = json.loads(result.stdout), plan_ranks(path, 3, dim=100)[0]["each_rank"]
    assert len(seen) == 6 and min(seen["messages_sent"]) > 4
    assert seen == {name: planned[name] for name in seen}


@given(st.integers(1, 400), st.integers(2, 70), st.sampled_from([64, 2**14]), st.integers(0, 9))
def test_counts_match_a_plain_loop_over_pairs_of_ranks(events, ranks, row_bytes, seed):
    data = with_hubs(events + 20, 150, 12, seed)
    counted = TrafficCounter(data, row_bytes).count(ranks)
    sides = data.cascades, data.nodes
    for traffic, own, reader in zip(counted, sides, sides[::-1], strict=True):
        bounds = np.array([boundary(own.offset, rank, ranks) for rank in range(ranks + 1)])
        rows, messages, packed = np.zeros((3, ranks, ranks), int)
        for rank in range(ranks):
            start, end = (
                reader.offset[boundary(reader.offset, r, ranks)] for r in (rank, rank + 1)
            )
            held = fill_dense_ranges(np.unique(reader.partner[start:end]), bounds)
            for owner in set(range(ranks)) - {rank}:
                wanted = held[(held >= bounds[owner]) & (held < bounds[owner + 1])]
                for first, last in pairwise(message_cuts(len(wanted), row_bytes)):
                    rows[rank, owner] += last - first
                    messages[rank, owner] += 1
                    packed[rank, owner] += (last - first) * (np.diff(wanted[first:last]) > 1).any()
        assert traffic.events.sum() == data.events and traffic.rows.sum() == len(own)
        for actual, expected in [
            (traffic.rows_in.sum(1), rows.sum(1)),
            (traffic.rows_out.sum(1), rows.sum(0)),
            (traffic.rows_packed, packed.sum(0)),
            (traffic.messages_in, messages.sum(1)),
            (traffic.messages_out, messages.sum(0)),
            (traffic.peers, (rows > 0).sum(1)),
        ]:
            np.testing.assert_array_equal(actual, expected)


def test_rows_leave_during_a_long_half_step_but_after_a_short_one():
    counter = TrafficCounter(with_hubs(600_000, 50_000, 20_000), 512)
    for side in counter.count(2):
        assert np.count_nonzero(side.rows_out.sum(axis=0)) >= 5
    for side in counter.count(64):
        assert side.rows_out[:, -1].any() and not side.rows_out[:, :-1].any()


def even_traffic(rows_per_stage):
    def each(value):
        return np.full(2, value)

    moved = np.full((2, STAGES), rows_per_stage)
    return Traffic(each(10**6), each(1000), moved, moved, each(0), each(10), each(10), each(1))


@pytest.mark.parametrize("transfer", [0.5, 3.0])
def test_projected_times_have_their_closed_forms(transfer):
    """Each half-step computes for one second, and its rows take `transfer` on the link."""
    sides, speed = [even_traffic(1000)] * 2, STAGES * 1000 * 512 / transfer
    machine = Machine(work_of(10**6, 1000), 1e-3, speed)
    fixed = 5e-3 + POOL_ROWS * 512 / speed

    def seconds(machine, overlapped):
        return (project(sides, 512, machine, overlapped)["epoch_seconds"] - fixed) / 2

    assert seconds(machine, False) == pytest.approx(1 + transfer)
    assert seconds(machine, True) == pytest.approx(max(1, transfer) + min(1, transfer) / STAGES)
    copying = replace(machine, copied_bytes_per_second=speed)  # As in shared memory.
    assert seconds(copying, True) == pytest.approx(1 + transfer)
    assert seconds(replace(machine, message_seconds=0.01), False) == pytest.approx(1.1 + transfer)


def test_one_giant_cascade_shows_as_imbalance():
    node = np.arange(5000, dtype=np.int32)
    data = build_cascades([0], node, np.zeros_like(node), node, node.astype(float))
    alone, spread = plan_ranks(data, [8, 1], machine=Machine(1e3, 1e-9, 1e15))
    assert (alone["ghost_bytes"], alone["speedup"]) == (0, 1)
    assert spread["imbalance"] == 8
    assert spread["parts_seconds"]["imbalance"] == pytest.approx(work_of(5000, 1) / 1e3 * 7 / 8)
    assert "epoch_seconds" not in plan_ranks(data, 8)[0]


@pytest.mark.parametrize("ranks", [0, [], [2.5], "8", 10**6])
def test_bad_rank_counts_are_refused(ranks):
    with pytest.raises(HpcdiffError, match="whole numbers"):
        plan_ranks(with_hubs(100, 10, 10), ranks)
