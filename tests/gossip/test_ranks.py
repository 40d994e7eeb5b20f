import pytest
from support import cli_error, cli_json, run_python

from hpcdiff.gossip.generator import generate_calls

pytestmark = pytest.mark.mpi

SCRIPT = """
import numpy as np
from mpi4py import MPI
from hpcdiff.gossip import ordering
from hpcdiff.gossip.analysis import analyse_gossip
from hpcdiff.gossip.detection import detect_gossip
from hpcdiff.gossip.generator import generate_calls
from hpcdiff.parallel import exchange

exchange._MESSAGE_BYTES, ordering._ROWS_IN_A_ROUND = 1000, 300
comm, rng, crossing = MPI.COMM_WORLD, np.random.default_rng(0), 0
for case in range(40):
    # Few calls leave ranks idle; long gaps and calls make chains that cross every rank.
    rows, span = rng.choice([1, 3, 40, 2000]), rng.choice([1, 50, 5000])
    caller, callee = rng.integers(rng.choice([6, 60, 600]), size=(2, rows))
    duration = rng.integers(-1, 5, rows) + span * (rng.random(rows) < 0.01)
    start = rng.integers(span, size=rows)
    calls = dict(caller=caller, callee=callee, start=start, duration=duration)
    rules = dict(gap=rng.choice([2, 30, 2000]), min_calls=2, min_subscribers=2, push=case % 3 == 0)
    together = detect_gossip(calls if comm.rank == 0 else None, comm=comm, time_unit="s", **rules)
    if comm.rank == 0:
        alone = detect_gossip(calls, time_unit="s", **rules)
        assert together.summary() == alone.summary(), case
        assert together.table() == alone.table() and together.trees() == alone.trees(), case
        crossing += ((alone.starts < span / 4) & (alone.rpis["end"] > span * 3 / 4)).any()
    else:
        assert together is None
assert comm.rank or crossing > 5

path = "calls.h5"
if comm.rank == 0:
    calls = generate_calls(calls=6000, days=5, cells=9, tree_share=0.2, output=path)
options = dict(shuffles=1, gaps=["1h"])
together = analyse_gossip(path, comm=comm, **options)
assert comm.rank or together == analyse_gossip(path, **options)
assert together == analyse_gossip(None if comm.rank else calls, comm=comm, **options)
assert together["shared_cells"]["pairs"] and together["gaps"][1]["shuffled_rpis"]
"""


@pytest.mark.parametrize("ranks", [2, 5])
def test_results_are_those_of_one_rank(tmp_path, ranks):
    result = run_python("-m", "mpi4py", "-c", SCRIPT, ranks=ranks, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_commands_write_the_same_files_on_three_ranks(tmp_path):
    calls = tmp_path / "calls.csv"
    generate_calls(calls=20_000, days=2, call_centre=3000, output=calls)
    for ranks in 1, 3:
        files = "-o", tmp_path / f"rpis{ranks}.csv", "--cascades", tmp_path / f"trees{ranks}.csv"
        report = cli_json("gossip", "detect", calls, "--time-unit", "s", *files, ranks=ranks)
        assert report["largest"] > 500
    for name in "rpis", "trees":
        assert (tmp_path / f"{name}1.csv").read_text() == (tmp_path / f"{name}3.csv").read_text()


def test_a_bad_row_stops_every_rank(tmp_path):
    (tmp_path / "calls.csv").write_text("caller,callee,start\na,b,1\nb,c,soon\n")
    message = cli_error("gossip", "detect", tmp_path / "calls.csv", "--gap", "5", ranks=2)
    assert "line 3" in message
