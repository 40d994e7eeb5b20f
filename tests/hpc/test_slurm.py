"""The scripts in jobs/ on a real Slurm. `.ci/slurm` starts one and runs these."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import ROOT, cli_json, same_model

from hpcdiff import job_script

pytestmark = pytest.mark.skipif(
    "HPCDIFF_TEST_SLURM" not in os.environ, reason="needs the Slurm that .ci/slurm starts"
)


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, timeout=60)


def output_of(*words):
    result = run(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout


class SlurmJob:
    def __init__(self, script):
        self.id = output_of("sbatch", "--parsable", script).strip()

    def __getitem__(self, field):
        shown = output_of("scontrol", "show", "job", self.id)
        return re.search(rf"\b{field}=(.*)" if field == "JobName" else rf"\b{field}=(\S*)", shown)[
            1
        ]

    @property
    def log(self):
        path = Path(f"slurm-{self.id}.out")
        return path.read_text() if path.exists() else ""

    def wait_for(self, condition, seconds=100):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline and self["JobState"] != "FAILED", self.log
            time.sleep(0.05)
        return value

    def finish(self, state="COMPLETED"):
        self.wait_for(lambda: self["JobState"] == state)

    def freeze_ranks(self):
        """Pause both ranks once they listen for the signal, so that they cannot finish first."""

        def listening():
            lines = run("scontrol", "listpids", self.id).stdout.splitlines()[1:]
            tasks = [row for row in map(str.split, lines) if row[2].isdigit() and row[3].isdigit()]
            pids = [int(row[0]) for row in tasks if has_signal(row[0], "SigCgt", signal.SIGTERM)]
            pids = [pid for pid in pids if has_signal(pid, "SigCgt", signal.SIGUSR1)]
            return len(pids) == 2 and pids

        pids = self.wait_for(listening)
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        return pids

    def thaw_when_signalled(self, pids):
        self.wait_for(lambda: all(has_signal(pid, "ShdPnd", signal.SIGUSR1) for pid in pids))
        for pid in pids:
            os.kill(pid, signal.SIGCONT)

    def wait_for_requeue(self):
        self.wait_for(lambda: self["Restarts"] == "1" and self["JobState"] == "PENDING")

    def update(self, *settings):
        output_of("scontrol", "update", f"JobId={self.id}", *settings)


def has_signal(pid, mask, number):
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False
    return int(re.search(rf"{mask}:\s*(\w+)", status)[1], 16) >> (number - 1) & 1


@pytest.fixture
def submit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("jobs").symlink_to(ROOT / "jobs")
    jobs = []

    def submit(script):
        jobs.append(SlurmJob(script))
        return jobs[-1]

    yield submit
    for job in jobs:
        run("scancel", job.id)


def script(command, **options):
    Path("job.sh").write_text(job_script("slurm", command, **options))
    return "job.sh"


def test_training_is_warned_of_its_limit_requeues_itself_and_ends_identical(submit):
    job = submit("jobs/train.sbatch")
    job.freeze_ranks()
    job.update("TimeLimit=4")  # Now within the margin, so Slurm wakes the ranks and warns them.
    job.wait_for_requeue()
    assert Path("model.h5.checkpoint").exists() and not Path("model.h5").exists()
    job.update("TimeLimit=60")
    job.finish()
    assert "stopped after epoch" in job.log and "resumed from epoch" in job.log
    assert "ranks: 2" in job.log and not Path("model.h5.checkpoint").exists()
    cli_json("train", "data.h5", "-o", "uninterrupted.h5")
    assert same_model("model.h5", "uninterrupted.h5")


def test_a_sweep_requeues_itself_and_ends_identical(submit):
    job = submit("jobs/sweep.sbatch")
    ranks = job.freeze_ranks()
    output_of("scancel", "--signal=USR1", job.id)
    job.thaw_when_signalled(ranks)
    job.wait_for_requeue()
    assert not Path("sweep.h5").exists()
    job.finish()
    cli_json("sweep", "jobs/sweep.toml", "-o", "uninterrupted.h5")
    with h5py.File("sweep.h5") as resumed, h5py.File("uninterrupted.h5") as whole:
        names = []
        whole.visit(names.append)
        columns = [name for name in names if isinstance(whole[name], h5py.Dataset)]
        assert columns
        for name in columns:
            np.testing.assert_array_equal(resumed[name], whole[name], name)


def test_a_cancelled_job_saves_its_work_and_stays_cancelled(submit):
    cli_json("generate", "sbm", "-o", "data.h5")
    job = submit(script("hpcdiff train data.h5 -o model.h5 --epochs 100000", ranks_per_node=2))
    job.wait_for(lambda: "epoch 1" in job.log)
    output_of("scancel", job.id)
    job.finish("CANCELLED")
    assert Path("model.h5.checkpoint").exists() and job["Restarts"] == "0"


def test_a_cancelled_program_has_some_seconds_to_save(submit):
    code = (
        "import signal, time; signal.pthread_sigmask(signal.SIG_BLOCK, [15]); "
        "print('ready', flush=True); signal.sigwait([15]); time.sleep(4); "
        "open('saved', 'w').close(); raise SystemExit(75)"
    )
    job = submit(script(["python", "-c", code], resumable=True))
    job.wait_for(lambda: "ready" in job.log)
    output_of("scancel", job.id)
    job.finish("CANCELLED")
    assert Path("saved").exists() and job["Restarts"] == "0"


def test_a_task_of_an_array_requeues_itself_alone(submit):
    """The last task has the id of the array itself."""
    code = "echo >>starts-$SLURM_ARRAY_TASK_ID; [ $SLURM_ARRAY_TASK_ID = 0 ] || exit 75"
    array = submit(script(["sh", "-c", code], resumable=True, directives="--array=0-1%1"))
    states = "squeue", "-h", "-r", "-t", "all", "-j", array.id, "-O", "ArrayTaskID,RestartCnt"
    array.wait_for(lambda: dict(map(str.split, output_of(*states).splitlines())).get("1") == "1")
    assert dict(map(str.split, output_of(*states).splitlines()))["0"] == "0"


def test_a_failing_job_is_not_requeued(submit):
    job = submit(script("hpcdiff train absent.h5 -o model.h5", ranks_per_node=2))
    job.finish("FAILED")
    assert "absent.h5" in job.log and (job["Restarts"], job["ExitCode"]) == ("0", "1:0")


def test_the_scaling_study_launches_through_srun(submit):
    job = submit("jobs/scaling.sbatch")
    job.finish()
    report = json.loads(Path("scaling/bench.json").read_text())
    assert [(row["ranks"], row["oversubscribed"]) for row in report["strong"]] == [
        (1, False),
        (2, False),
    ]
    assert report["strong"][0]["cores_per_rank"] < len(os.sched_getaffinity(0))  # srun bound it.
    assert report["plan"][-1]["ranks"] == 4096 and Path("scaling/plan.png").exists()


def test_threads_get_their_cores(submit):
    cli_json("generate", "sbm", "--blocks", 5, "--cascades", 100, "-o", "data.h5")
    job = submit(script("hpcdiff train data.h5 -o model.h5 --epochs 2", threads=2))
    job.finish()
    assert "threads: 2" in job.log


def test_awkward_text_reaches_slurm_and_the_program_unchanged(submit):
    name = """my "job" #1 --time=5 it's $(touch x) \\"""
    arguments = ["a b", "$HOME", "\n#SBATCH --time=5\n", "\n#PBS -l walltime=5:00\n", "é'"]
    echo = ["python", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *arguments]
    job = submit(script(echo, name=name))
    job.finish()
    assert (job["JobName"], job["TimeLimit"]) == (name, "01:00:00")
    assert json.loads(job.log) == arguments


def test_srun_works_with_the_plugin_that_doctor_names_and_is_refused_with_others():
    right = cli_json("doctor", "--srun-mpi")["srun_mpi"]
    for plugin in "none", "pmi2", "pmix":
        result = run("srun", "-n", "2", f"--mpi={plugin}", "hpcdiff", "doctor", "--json")
        if plugin == right:
            assert json.loads(result.stdout)["ranks"] == 2
        else:
            assert result.returncode and not result.stdout, result.stderr
            assert result.stderr.count(f"`srun --mpi={right}`") == 1, result.stderr


def test_doctor_tries_srun_inside_an_allocation():
    report = json.loads(output_of("salloc", "-n", "1", "hpcdiff", "doctor", "--json"))
    assert report["launcher"].startswith("srun --mpi=") and report["trial_ranks"] == 2
