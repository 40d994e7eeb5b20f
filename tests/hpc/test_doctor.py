import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import cli_error, cli_json, finish, run_cli, run_python

from hpcdiff._ext import vector_path
from hpcdiff.hpc.launching import Launcher, probe
from hpcdiff.parallel.launcher import find_mpiexec, mpi_library, shared_core_environment

CORES = len(os.sched_getaffinity(0))


@pytest.fixture
def other_mpi():
    """An environment whose MPI is not this one's."""
    if "HPCDIFF_TEST_OTHER_MPI" not in os.environ:
        pytest.skip("needs the second MPI that .ci/openmpi installs")
    return Path(os.environ["HPCDIFF_TEST_OTHER_MPI"])


def launch(mpiexec, python, *options, **environment):
    process = subprocess.Popen(
        [mpiexec, *options, "-n", "2", python, "-m", "hpcdiff", "doctor", "--json"],
        env=os.environ | shared_core_environment() | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    return finish(process)


@pytest.mark.mpi
def test_alone_it_tries_two_ranks_and_leaves_mpi_unloaded():
    code = (
        "import json, sys; from hpcdiff.hpc.diagnosis import doctor; "
        "print(json.dumps([doctor(), 'mpi4py' in sys.modules]))"
    )
    report, loaded = json.loads(run_python("-c", code).stdout)
    assert (report["ranks"], report["trial_ranks"], report["problems"]) == (1, 2, [])
    assert report["mpi_library"].startswith(("MPICH", "Open MPI")) and not loaded
    assert (report["launcher"], report["vector_path"]) == (find_mpiexec(), vector_path())


@pytest.mark.mpi
def test_under_a_launcher_it_describes_the_job():
    report = cli_json("doctor", ranks=3)
    assert (report["ranks"], report["hosts"], report["ranks_per_host"]) == (3, 1, 3)
    if CORES < 3:
        assert report["oversubscribed"] and "share cores" in report["advice"][0]


def test_a_library_that_cannot_be_loaded_is_a_problem(tmp_path):
    result = run_cli("doctor", env={"MPI4PY_LIBMPI": str(tmp_path / "libmpi.so")})
    assert result.returncode == 1 and "problem: MPI4PY_LIBMPI names" in result.stdout


@pytest.mark.mpi
@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "HPCDIFF_RANKS"])
def test_a_lone_world_in_a_larger_job_is_refused(variable):
    assert "started 2 processes" in cli_error("doctor", env={variable: "2"})


@pytest.mark.mpi
@pytest.mark.parametrize(
    "variables",
    [{"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "2"}, {"FLUX_TASK_RANK": "0", "FLUX_JOB_SIZE": "2"}],
)
def test_other_launchers_start_no_lone_copies(variables):
    assert "each would work alone" in cli_error("doctor", env=variables)


@pytest.mark.mpi
def test_mpichs_ranks_find_each_other_through_a_port():
    if not probe(mpi_library).startswith("MPICH"):
        pytest.skip("needs MPICH")
    result = launch(find_mpiexec(), sys.executable, "-pmi-port")
    assert json.loads(result.stdout)["ranks"] == 2


@pytest.mark.mpi
@pytest.mark.parametrize("default", ["cray_shasta", "none", "(null)"])
def test_the_sites_plugin_is_kept(default, tmp_path):
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\necho 'MpiDefault     = {default}'\n")
    (tmp_path / "scontrol").chmod(0o755)
    chosen = cli_json("doctor", "--srun-mpi", env={"PATH": str(tmp_path)})["srun_mpi"]
    assert chosen == default if default == "cray_shasta" else chosen in ("pmi2", "pmix")


@pytest.mark.mpi
def test_each_mpi_refuses_the_launcher_of_the_other(other_mpi):
    pairs = (other_mpi / "bin/mpiexec", sys.executable), (find_mpiexec(), other_mpi / "bin/python")
    for mpiexec, python in pairs:
        result = launch(mpiexec, python)
        assert result.returncode and not result.stdout
        assert result.stderr.count("does not match the MPI library") == 1, result.stderr


@pytest.mark.mpi
def test_naming_the_launchers_library_cures_a_mismatch(other_mpi):
    library = str(next((other_mpi / "lib").glob("libmpi.so.*")))
    alone = run_cli("doctor", env={"MPI4PY_LIBMPI": library})
    assert alone.returncode == 1 and "does not match" in alone.stdout
    cured = launch(other_mpi / "bin/mpiexec", sys.executable, MPI4PY_LIBMPI=library)
    assert json.loads(cured.stdout)["ranks"] == 2


@pytest.mark.mpi
def test_it_warns_of_a_foreign_mpiexec_on_the_path(other_mpi):
    report = cli_json("doctor", env={"PATH": f"{other_mpi / 'bin'}:{os.environ['PATH']}"})
    assert not report["problems"] and f"use {find_mpiexec()}" in report["advice"][0]


@pytest.mark.parametrize(
    ("ranks", "nodes", "per_node", "last"),
    [
        (2, 1, 2, "--cpu-bind=cores"),
        (17, 2, 9, "--cpu-bind=cores"),
        (64, 4, 16, "--cpu-bind=cores"),
        (128, 4, 32, "--overcommit"),
    ],
)
def test_srun_fills_one_node_before_the_next(ranks, nodes, per_node, last, tmp_path, monkeypatch):
    (tmp_path / "srun").touch(0o755)
    allocation = {"SLURM_JOB_NUM_NODES": "4", "SLURM_MPI_TYPE": "site"}
    allocation |= {"SLURM_TASKS_PER_NODE": "16(x4)", "SLURM_JOB_CPUS_PER_NODE": "48(x3),32"}
    for name, value in (allocation | {"PATH": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    assert " ".join(Launcher(threads=2).prefix(ranks)) == (
        f"srun --mpi=site --nodes={nodes} --ntasks={ranks} --ntasks-per-node={per_node} "
        f"--cpus-per-task=2 {last}"
    )
