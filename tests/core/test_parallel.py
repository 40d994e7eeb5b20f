import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import run_python

from hpcdiff.parallel.ghosts import message_cuts
from hpcdiff.parallel.partition import boundary
from hpcdiff.parallel.world import World, allowed_cores


@given(st.lists(st.integers(0, 50), min_size=1), st.integers(1, 20))
def test_no_rank_is_further_from_its_share_than_one_row(sizes, parts):
    offset = np.cumsum([0, *sizes])
    bounds = [boundary(offset, part, parts) for part in range(parts + 1)]
    assert (bounds[0], bounds[-1]) == (0, len(sizes))
    assert bounds == sorted(bounds)
    assert np.abs(np.diff(offset[bounds]) - offset[-1] / parts).max() <= max(sizes) + 1


def test_offsets_past_32_bits_are_partitioned():
    offset = np.arange(1001) * 2**30
    assert [boundary(offset, part, 4) for part in range(5)] == [0, 250, 500, 750, 1000]


@given(st.integers(0, 10**8), st.sampled_from([64, 512, 16384]))
def test_messages_cover_the_rows_and_stay_far_below_2_gib(rows, row_bytes):
    cuts = message_cuts(rows, row_bytes)
    assert (cuts[0], cuts[-1]) == (0, rows)
    assert all(0 < size * row_bytes <= 2**21 for size in np.diff(cuts))


def test_threads_never_outnumber_the_cores():
    assert 1 <= World().threads(10_000) <= len(allowed_cores())


@pytest.mark.mpi
@pytest.mark.parametrize("ranks_per_table", [1, 3, 4])
def test_ghosts_equal_their_owners_rows_and_ranks_share_the_cores(ranks_per_table):
    script = """
import numpy as np
from hpcdiff.parallel import ghosts
from hpcdiff.parallel.hosts import own_host
from hpcdiff.parallel.launcher import join_job
from hpcdiff.parallel.world import allowed_cores

ghosts.MOST_MESSAGES = 2
world = join_job()
with own_host(world) as host:
    bounds = np.array([0, 5000, 5000, 9000, 20000])
    own = [np.arange(*bounds[rank : rank + 2]) for rank in range(4)]
    read = np.random.default_rng(host.ranks[0]).integers(20000, size=9000)
    held = np.union1d(np.concatenate([own[rank] for rank in host.ranks]), read)
    table, own = ghosts.GhostTable(host, bounds, held, 48), own[world.rank]
    for scale in 1, 2:
        table.begin()
        for start in range(0, len(own), 700):
            table.own[start : start + 700] = scale * own[start : start + 700, None]
            table.publish(start + 700)
            assert max(len(table._sends.posted), len(table._receives.posted)) <= 2
        table.finish()
        assert (table.table == scale * held[:, None]).all()
        host.synchronise()
    cores = set().union(*world.allgather(allowed_cores()))
    assert world.sum(world.threads(10_000)) <= max(4, len(cores))
"""
    result = run_python(
        "-c", script, ranks=4, env={"HPCDIFF_RANKS_PER_TABLE": str(ranks_per_table)}
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.mpi
def test_an_error_on_every_rank_can_be_caught_and_the_job_goes_on():
    script = """
from mpi4py import MPI
import hpcdiff
try:
    hpcdiff.train("absent.csv", "model.h5", comm=MPI.COMM_WORLD)
except hpcdiff.HpcdiffError:
    caught = MPI.COMM_WORLD.allreduce(1)
if MPI.COMM_WORLD.rank == 0:
    print(caught)
"""
    assert run_python("-c", script, ranks=3).stdout.strip() == "3"
