import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, strategies as st
from support import ROOT, cli_error, cli_json, run_cli

from hpcdiff import HpcdiffError, job_script

KINDS = [("slurm", {}), ("slurm", {"blue_gene": True}), ("cobalt", {}), ("loadleveler", {})]
KINDS += [("pbs", {}), ("lsf", {}), ("flux", {})]
TRAIN = "hpcdiff train data.h5 -o model.h5"


def run_with_stand_ins(script, folder, status=0, **variables):
    """Run a script whose launcher only records its arguments and exits with `status`."""
    bodies = {"srun": f"printf '%s\\0' \"$@\"; exit {status}", "scontrol": 'echo "$@" >&2'}
    bodies |= dict.fromkeys(("runjob", "mpiexec", "flux"), bodies["srun"])
    bodies |= {"hpcdiff": "echo pmi2"}
    for name, body in bodies.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    (folder / "job.sh").write_text(script)
    environment = {"PATH": f"{folder}:{os.defpath}", "SLURM_JOB_ID": "7", **variables}
    environment["PBS_O_WORKDIR"] = str(folder)
    result = subprocess.run(["bash", "job.sh"], cwd=folder, env=environment, capture_output=True)
    arguments = [os.fsdecode(word) for word in result.stdout.split(b"\0")[:-1]]
    return result.returncode, arguments, result.stderr.decode()


@given(st.sampled_from(KINDS), st.lists(st.text(st.characters(min_codepoint=1, codec="utf-8"))))
@example(
    KINDS[3], ["$(touch x)", "`id`", "'\"", "", "*", "a\n# @ queue\n", "\r", "caf\udce9", "\\"]
)
def test_arguments_arrive_unchanged_and_add_no_line(tmp_path, kind, arguments):
    script = job_script(kind[0], ["true", "info", *arguments], **kind[1])
    _, received, _ = run_with_stand_ins(script, tmp_path)
    assert received[-len(arguments) - 1 :] == ["info", *arguments]
    plain = job_script(kind[0], "true info", **kind[1])
    assert len(script.splitlines()) == len(plain.splitlines())


@pytest.mark.parametrize(("scheduler", "options"), KINDS)
@pytest.mark.parametrize("option", ["name", "account", "queue", "log", "setup", "directives"])
def test_no_option_can_start_a_line(scheduler, options, option):
    with pytest.raises(HpcdiffError, match=r"one line|cannot quote"):
        job_script(scheduler, TRAIN, **options, **{option: "a\nrm -r b"})


@pytest.mark.parametrize("scheduler", ["cobalt", "loadleveler", "pbs", "lsf", "flux"])
@pytest.mark.parametrize("name", ["$(jobid)", "a b", "-n", "a\\", "a#b"])
def test_directives_that_cannot_be_quoted_are_refused(scheduler, name):
    with pytest.raises(HpcdiffError, match="cannot quote"):
        job_script(scheduler, TRAIN, name=name)


@pytest.mark.parametrize(("scheduler", "options"), KINDS)
@pytest.mark.parametrize("status", [0, 1, 75])
def test_only_a_saved_stop_continues(tmp_path, scheduler, options, status):
    script = job_script(scheduler, TRAIN, nodes=2, **options)
    returned, _, said = run_with_stand_ins(script, tmp_path, status)
    continuing = "requeue 7" if scheduler == "slurm" else "submit this script again"
    assert returned == status and (continuing in said) == (status == 75)


def test_a_task_of_an_array_requeues_itself_alone(tmp_path):
    array = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}
    said = run_with_stand_ins(job_script("slurm", TRAIN), tmp_path, 75, **array)[2]
    assert said == "requeue 7_0\n"


@pytest.mark.parametrize(
    ("scheduler", "directives", "launch"),
    [
        (
            "pbs",
            ["-l select=3:ncpus=8:mpiprocs=4:ompthreads=2", "-l walltime=01:30:00", "-A p1", "-V"],
            "-n 12",
        ),
        ("lsf", ["-n 12", '-R "span[ptile=4] affinity[core(2)]"', "-W 01:30", "-P p1"], "-n 12"),
        (
            "flux",
            ["--nodes=3", "--nslots=12", "--cores-per-slot=2", "--time-limit=90m"],
            "run --nodes=3 --ntasks=12 --cores-per-task=2",
        ),
    ],
)
def test_other_schedulers_get_the_ranks_and_stop_by_the_clock(
    tmp_path, scheduler, directives, launch
):
    size = {"nodes": 3, "ranks_per_node": 4, "threads": 2, "time": "90m", "account": "p1"}
    script = job_script(scheduler, TRAIN, **size)
    prefix = {"pbs": "#PBS", "lsf": "#BSUB", "flux": "#flux:"}[scheduler]
    assert {f"{prefix} {line}" for line in directives} < set(script.splitlines())
    arguments = " ".join(run_with_stand_ins(script, tmp_path)[1])
    assert arguments == f"{launch} {TRAIN} --threads 2 --resume --max-time 5100s"
    own = job_script(scheduler, "true", launcher="mpiexec --ppn 4")
    assert run_with_stand_ins(own, tmp_path)[1] == ["--ppn", "4", "true"]


def test_slurm_places_ranks_and_threads_and_completes_the_command(tmp_path):
    script = job_script("slurm", TRAIN, nodes=8, ranks_per_node=4, threads=6, time="1-00:30:01")
    for directive in "nodes=8", "ntasks-per-node=4", "cpus-per-task=6", "time=1471":
        assert f"#SBATCH --{directive}\n" in script
    assert "#SBATCH --signal=USR1@300\n" in script and "OMP_NUM_THREADS=6" in script
    arguments = run_with_stand_ins(script, tmp_path)[1]
    assert arguments[0] == "--cpus-per-task=6" and arguments[-3:] == ["--threads", "6", "--resume"]


def test_options_of_the_command_are_kept():
    script = job_script("slurm", "hpcdiff train --threads=4 --resume -o m.h5 -- --odd.h5")
    assert "#SBATCH --cpus-per-task=4\n" in script
    assert "hpcdiff train --threads=4 --resume -o m.h5 -- --odd.h5 ||" in script


def test_a_program_that_may_not_catch_the_signal_is_sent_none():
    assert "USR1" not in job_script("slurm", "python train.py")
    assert "USR1" not in job_script("slurm", "hpcdiff import a.csv -o a.h5")
    assert "USR1" in job_script("slurm", "python train.py", resumable=True)


@pytest.mark.parametrize(("scheduler", "options"), KINDS[1:4])
def test_blue_gene_stops_by_the_clock_and_declares_its_ranks(tmp_path, scheduler, options):
    script = job_script(scheduler, TRAIN, nodes=64, ranks_per_node=32, time="30m", **options)
    arguments = run_with_stand_ins(script, tmp_path)[1]
    assert arguments[-2:] == ["--max-time", "1500s"] and str(tmp_path / "hpcdiff") in arguments
    assert "HPCDIFF_RANKS=2048" in script
    expected = {
        "slurm": ["#SBATCH --ntasks-per-node=32", "#SBATCH --overcommit"],
        "cobalt": ["#COBALT -n 64", "#COBALT -t 00:30:00", "--np 2048 --ranks-per-node 32"],
        "loadleveler": ["# @ job_type = bluegene", "# @ bg_size = 64", "# @ queue\n\n"],
    }
    assert all(text in script for text in expected[scheduler])


@pytest.mark.parametrize(
    ("scheduler", "command", "options", "message"),
    [
        ("condor", TRAIN, {}, "unknown scheduler"),
        ("slurm", "hpcdiff trian data.h5", {}, "would fail: .*invalid choice: 'trian'"),
        ("slurm", "python -m hpcdiff train data.h5", {}, "would fail: .*required: -o"),
        ("pbs", TRAIN + " --epoch 3", {}, "would fail: unrecognized arguments: --epoch 3"),
        ("lsf", TRAIN + " --dim 0", {}, "would fail: dim must be"),
        ("flux", "hpcdiff simulate ic --graph g.txt --p 2", {}, "would fail: p must be"),
        ("slurm", "hpcdiff train data.h5 -o model.csv", {}, "would fail: .*HDF5"),
        ("slurm", TRAIN + " --model pairwise", {"nodes": 2}, "would fail: .*one rank"),
        ("slurm", TRAIN, {"launcher": "jsrun"}, "does not apply"),
        ("lsf", TRAIN, {"launcher": "a\nb"}, "one line"),
        ("slurm", "", {}, "needs a command"),
        ("slurm", TRAIN, {"node": 2}, "unknown option 'node'; did you mean nodes"),
        ("slurm", TRAIN, {"nodes": 0}, "at least 1"),
        ("slurm", 5, {}, "command must be"),
        ("slurm", TRAIN, {"setup": 5}, "setup must be"),
        ("slurm", TRAIN, {"time": 30}, "needs a unit"),
        ("slurm", TRAIN, {"time": "0s"}, "positive"),
        ("slurm", TRAIN, {"time": "1m"}, "early"),
        ("slurm", TRAIN, {"margin": "2h"}, "below the limit"),
        ("slurm", TRAIN + " --threads 2", {"threads": 4}, "asks for 2"),
        ("cobalt", TRAIN, {"ranks_per_node": 12}, "power of two"),
        ("cobalt", TRAIN, {"ranks_per_node": 32, "threads": 4}, "at most 64"),
        ("cobalt", TRAIN, {"mpi": "pmix"}, "does not apply"),
    ],
)
def test_impossible_jobs_are_refused(scheduler, command, options, message):
    with pytest.raises(HpcdiffError, match=message):
        job_script(scheduler, command, **options)


def test_the_command_line_prints_what_python_returns():
    expected = job_script("slurm", "hpcdiff train -o m.h5 -- -d.h5", nodes=2)
    words = "--", "train", "-o", "m.h5", "--", "-d.h5"
    assert run_cli("job", "slurm", "--nodes", 2, *words).stdout == expected
    assert cli_json("job", "cobalt", "true")["script"] == job_script("cobalt", "true")
    assert "needs a unit" in cli_error("job", "slurm", "--time", 30, "--", "true")


def test_the_ready_scripts_are_what_the_generator_writes(tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    regenerate = ROOT / "jobs/regenerate.sh"
    subprocess.run([regenerate], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    ready = [p for p in regenerate.parent.iterdir() if p.suffix in (".sbatch", ".cobalt", ".ll")]
    assert {p.name: p.read_text() for p in ready} == {
        p.name: p.read_text() for p in tmp_path.iterdir()
    }
    assert all(os.access(script, os.X_OK) for script in tmp_path.iterdir())
