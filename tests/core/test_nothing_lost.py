"""Outputs replace nothing that they should not, and work that cannot fit is refused."""

import os
import shutil
import time

import numpy as np
import pytest
from support import ROOT, run_python

import hpcdiff
from hpcdiff import HpcdiffError, memory
from hpcdiff.cli.main import main
from hpcdiff.io.storage import claims
from hpcdiff.parallel.world import World
from hpcdiff.simulation.journal import Journal
from hpcdiff.simulation.model import Batch, Model
from hpcdiff.simulation.schedule import Task

TABLE = "cascade,node,time\n1,a,0\n1,b,1\n2,b,0\n2,a,4\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name in "in/a.csv", "in/b", "other.csv", "notes":
        (tmp_path / name).write_text(TABLE)
    (tmp_path / "link.csv").symlink_to("in/a.csv")
    for name in "model.h5", "unnamed":
        shutil.copy(ROOT / "tests/stored/1/model.h5", name)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("import in -o in/b", "also an input"),
        ("communities model.h5 --data in -o in/a.csv", "also an input"),
        ("communities model.h5 --data in -o link.csv", "also an input"),
        ("train in/a.csv -o other.csv", "will be an HDF5 file"),
        ("train in/a.csv -o new.png", "will be an HDF5 file"),
        ("import in/a.csv -o notes", "will be an HDF5 file"),
        ("generate sbm -o other.csv", "will be an HDF5 file"),
        ("export model.h5 -o unnamed", "HDF5"),
        ("export unnamed --format word2vec -o model.h5", "HDF5"),
        ("job slurm -o model.h5 -- true", "HDF5"),
    ],
)
def test_no_output_replaces_an_input_or_another_format(folder, command, cause, capsys):
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert main(command.split()) == 1
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_python_keeps_them_too(folder):
    with pytest.raises(HpcdiffError, match="also an input"):
        hpcdiff.import_data("in", "in/b")
    with pytest.raises(HpcdiffError, match="will be an HDF5 file"):
        hpcdiff.load_model("model.h5").save("other.csv")


@pytest.mark.parametrize("name", ["cascade", "node", "linear", "2"])
def test_an_output_may_be_spelt_as_an_options_value(folder, name):
    command = f"train in/a.csv --epochs 2 --node-column node --clock linear -o {name}"
    assert [main(command.split()) for _ in range(2)] == [0, 0]


def model_that(act):
    def runner(key, first, count, record):
        act()
        return Batch({"value": np.arange(first, first + count)})

    return Model("trial", "", (), lambda *_: runner, uses_graph=False)


@pytest.mark.parametrize("resume", [False, True])
def test_a_second_sweep_refuses_an_output_in_use(tmp_path, resume):
    options = {"runs": 1, "output": tmp_path / "r.h5", "resume": resume}

    def start_another():
        with pytest.raises(HpcdiffError, match=f"another job .process {os.getpid()}"):
            hpcdiff.sweep(model_that(lambda: None), seed=1, **options)

    with hpcdiff.sweep(model_that(start_another), **options) as results:
        assert results.seed == 0
    assert [path.name for path in tmp_path.iterdir()] == ["r.h5"]


def test_a_job_on_another_host_is_alive_while_it_touches_its_claim(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_BEAT_SECONDS", 0.02)
    monkeypatch.setattr(claims, "_machine", lambda: None)
    with claims.claimed(tmp_path / "r.h5", World()) as first:
        with pytest.raises(HpcdiffError, match="another job"):
            claims.Claim(tmp_path / "r.h5").take()
        first._released.set()  # As if it had been suspended.
        time.sleep(0.1)
        monkeypatch.setattr(claims, "_SILENT_SECONDS", 0.2)
        with claims.claimed(tmp_path / "r.h5", World()) as second:
            with pytest.raises(HpcdiffError, match="taken over"):
                first.require_held()
            first.release()
            second.require_held()


def test_a_sweep_never_reads_the_runs_of_another(tmp_path):
    def intrude():
        other = Journal(tmp_path / "r.h5", "another identity")
        other.append(Task(0, 0, 1), Batch({"value": np.array([-1])}))

    with hpcdiff.sweep(model_that(intrude), runs=20, output=tmp_path / "r.h5") as results:
        assert results["value"].tolist() == list(range(20))


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/slurm/job/step", {"slurm/job/memory.max": 2**30, "slurm/job/step/memory.max": "max"}),
        ("4:memory:/slurm/job", {"memory/slurm/job/memory.limit_in_bytes": 2**30}),
        ("0::/a/container's/hidden/place", {"memory.max": 2**30}),
    ],
)
def test_the_limit_of_any_enclosing_cgroup_counts(line, files, tmp_path, monkeypatch):
    for name, content in {**files, "own": f"3:cpu:/\n{line}"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.memory_limit() == 2**30
    with pytest.raises(HpcdiffError, match=r"1\.5 GiB, but this job's cgroup allows 1\.0"):
        memory.require_memory([2**29] * 3, "this", "use less")


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_ulimit_counts_for_each_rank(limit):
    script = f"""
import resource
from hpcdiff.memory import require_memory
resource.setrlimit(resource.{limit}, (2**28, 2**28))
require_memory([2**27] * 3, "three", "")
require_memory(2**29, "one", "")
"""
    assert "one needs about 0.5 GiB, but ulimit" in run_python("-c", script).stderr


@pytest.mark.parametrize("output", [None, "r.h5"])
def test_absurd_runs_are_refused_before_any_is_done(folder, output):
    with pytest.raises(HpcdiffError, match="needs about"):
        hpcdiff.sweep("ic", {"p": [0.5] * 1000}, graph="ring:5", runs=1e12, output=output)
    assert not list(folder.glob("*r.h5*"))
