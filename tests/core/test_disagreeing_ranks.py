"""Ranks that were started differently refuse together, and Ctrl-C ends them with one line."""

import json
import os
import subprocess
import sys

import pytest
from support import ROOT, finish, run_cli, run_python

import hpcdiff
from hpcdiff.parallel.launcher import find_mpiexec, shared_core_environment

pytestmark = pytest.mark.mpi
DATA = ROOT / "tests/stored/1/cascades.h5"


def run_two(first, second, cwd):
    """Each is a rank's options for mpiexec, and its arguments."""
    ranks = [["-n", "1", *own, sys.executable, "-m", "hpcdiff", *a] for own, a in (first, second)]
    process = subprocess.Popen(
        [find_mpiexec(), *map(str, [*ranks[0], ":", *ranks[1]])],
        env=os.environ | shared_core_environment(),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    return finish(process, 60)


@pytest.mark.parametrize("more", [["--seed", 2], ["--help"]])
def test_different_arguments(more, tmp_path):
    train = ["train", DATA, "-o", "model.h5"]
    result = run_two(([], train), ([], train + more), tmp_path)
    assert result.returncode == 1 and result.stderr.count("the ranks disagree") == 1
    assert more[0] in result.stderr and not list(tmp_path.iterdir())


def test_different_files_under_one_name(tmp_path):
    for seed in 0, 1:
        (tmp_path / str(seed)).mkdir()
        hpcdiff.generate_sbm(blocks=3, cascades=30, seed=seed, output=tmp_path / f"{seed}/data.h5")
    train = ["train", "data.h5", "-o", tmp_path / "model.h5"]
    result = run_two(*((["-wdir", tmp_path / seed], train) for seed in "01"), tmp_path)
    assert result.returncode == 1 and "disagree on the fingerprint of data.h5" in result.stderr


def test_different_calls_in_python(tmp_path):
    script = f"""
import json, numpy as np, hpcdiff
from mpi4py import MPI
comm, data, said = MPI.COMM_WORLD, {str(DATA)!r}, []
rank = comm.rank
events = dict(cascade=np.zeros(2, int), node=np.arange(2), time=np.arange(2) + rank)
for call in (
    lambda: hpcdiff.train(data, "model.h5", seed=rank, comm=comm),
    lambda: hpcdiff.train(data, "model.h5", comm=comm, **({{"epochs": 2}} if rank else {{}})),
    lambda: hpcdiff.CascadeEmbedding(dim=2 + rank).fit(data, comm=comm),
    lambda: hpcdiff.train(events, "model.h5", comm=comm),
    lambda: hpcdiff.sweep("ic", {{"p": [0.1, rank]}}, graph="ring:9", comm=comm),
    lambda: hpcdiff.train(None if rank else data, "model.h5", epochs=1, comm=comm),
):
    try:
        call()
        said.append("done")
    except hpcdiff.HpcdiffError as error:
        said.append(str(error).split(":")[0].removeprefix("the ranks disagree on "))
said = comm.gather(said)
print(json.dumps(said) if said else "", end="")
"""
    result = run_python("-c", script, ranks=2, cwd=tmp_path)
    assert json.loads(result.stdout) == [["seed", "epochs", "dim", "source", "grid", "done"]] * 2


def test_a_task_may_work_alone_under_a_launcher():
    result = run_cli("doctor", "--json", ranks=2, env={"HPCDIFF_RANKS": "1"})
    assert result.returncode == 0 and result.stdout.count('"ranks": 1') == 2


def test_ctrl_c_is_one_line_though_a_rank_is_inside_mpi():
    script = """
from hpcdiff.parallel.launcher import join_job
world = join_job()
with world.failing_together():
    if world.rank:
        raise KeyboardInterrupt
    world.allgather(0)
"""
    result = run_python("-c", script, ranks=2)
    assert result.returncode == 130 and result.stderr.count("hpcdiff: interrupted\n") == 1
    assert "called MPI_Abort" not in result.stderr
