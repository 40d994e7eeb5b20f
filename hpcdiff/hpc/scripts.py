"""Batch scripts for Slurm, and for Blue Gene/Q under Slurm, Cobalt and LoadLeveler."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence

from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.hpc.job import Command, Job
from hpcdiff.hpc.quoting import plain_value, sbatch_value, shell_words
from hpcdiff.parallel.launcher import RANKS_VARIABLE
from hpcdiff.parameters import split_options

_BLUE_GENE_CORES, _BLUE_GENE_THREADS = 16, 64
_SLURM_EARLY_SECONDS = 60  # Slurm may send its warning this much sooner than asked.
_SLURM_LONGEST_MARGIN = 65535
_STOPPED = os.EX_TEMPFAIL

type Parts = tuple[list[str], list[str]]  # the directives, and the shell that follows the set-up


@public
def job_script(scheduler: str, command: str | Sequence[object], **options: object) -> str:
    """A script that runs `command` under "slurm", "cobalt" or "loadleveler".

    The options are the fields of Job. `hpcdiff train` and `hpcdiff sweep` are made to resume.
    """
    require(scheduler in _WRITERS, f"unknown scheduler {scheduler!r}; use {', '.join(_WRITERS)}")
    require(isinstance(command, Iterable), f"command must be text or words, not {command!r}")
    words = shlex.split(command) if isinstance(command, str) else map(str, command)
    job = Job(command=Command(tuple(words)), **split_options(options, Job)[0])
    on_srun = scheduler == "slurm" and not job.blue_gene
    require(on_srun or job.mpi is None, "Blue Gene/Q has one MPI, so the mpi option does not apply")
    directives, body = _WRITERS[scheduler](job)
    return "\n".join(["#!/bin/bash", *directives, "", "set -e", *job.setup, *body, ""])


def _directives(
    job: Job,
    prefix: str,
    joint: str,
    quote: Callable[[str, str], str],
    values: Mapping[str, object],
) -> list[str]:
    """True stands for a bare flag, and None for a directive that is left out."""
    lines = [
        name if value is True else f"{name}{joint}{quote(str(value), f'value of {name}')}"
        for name, value in values.items()
        if value is not None
    ]
    return [f"{prefix} {line}" for line in (*lines, *job.directives)]


def _sbatch(job: Job, ranks_per_node: int, more: Mapping[str, object]) -> list[str]:
    values = {
        "--job-name": job.title,
        "--account": job.account,
        "--partition": job.queue,
        "--output": job.log,
        "--time": job.minutes,
        "--nodes": job.nodes,
        "--ntasks-per-node": ranks_per_node,
        **more,
        **({"--requeue": True, "--open-mode": "append"} if job.resumes else {}),
    }
    return _directives(job, "#SBATCH", "=", sbatch_value, values)


def _run(job: Job, line: str, when_stopped: str) -> list[str]:
    if not job.resumes:
        return [line]
    return [
        "",
        "status=0",
        f"{line} || status=$?",
        f'if [ "$status" -eq {_STOPPED} ]; then  # Stopped early, with its work saved.',
        f"    {when_stopped}",
        "fi",
        'exit "$status"',
    ]


_REQUEUE = 'scontrol requeue "$SLURM_JOB_ID"'
_ASK_TO_RESUBMIT = 'echo "hpcdiff: not finished; submit this script again to continue" >&2'


def _slurm(job: Job) -> Parts:
    if job.blue_gene:
        return _blue_gene_slurm(job)
    threads, ranks_per_node = job.threads_per_rank, job.ranks_per_node or 1
    more: dict[str, object] = {"--cpus-per-task": threads}
    flags = [f"--cpus-per-task={threads}", "--cpu-bind=cores"]  # srun may not inherit the first.
    if job.resumes:
        margin = job.margin_seconds
        require(
            job.minutes * 60 - margin > _SLURM_EARLY_SECONDS and margin <= _SLURM_LONGEST_MARGIN,
            f"Slurm may signal {_SLURM_EARLY_SECONDS} s early, so the time limit must exceed "
            f"the margin ({margin} s, at most {_SLURM_LONGEST_MARGIN}) by more than that",
        )
        more["--signal"] = f"USR1@{margin}"
        # Where sites kill a step at its first non-zero exit, the status would be the kill's.
        flags += ["--kill-on-bad-exit=0", "--wait=120"]
    body = [f"export OMP_NUM_THREADS={threads}"]
    if job.mpi is not None:
        body.append(f"export SLURM_MPI_TYPE={shell_words([job.mpi])}")
    elif job.nodes * ranks_per_node > 1:
        ask = shell_words([*(job.command.program or ["hpcdiff"]), "doctor", "--srun-mpi"])
        body += [f"SLURM_MPI_TYPE=${{SLURM_MPI_TYPE:-$({ask})}}", "export SLURM_MPI_TYPE"]
    line = shell_words(job.words(signalled=True))
    if job.command.verb != "bench":  # It calls srun itself, once for each rank count.
        line = f"srun {' '.join(flags)} \\\n    {line}"
    return _sbatch(job, ranks_per_node, more), body + _run(job, line, _REQUEUE)


def _blue_gene_ranks(job: Job) -> tuple[int, dict[str, int]]:
    """The ranks per node, and the environment of each."""
    threads = job.threads_per_rank
    fitting = max(1, _BLUE_GENE_CORES // threads)
    per_node = job.ranks_per_node or 1 << (fitting.bit_length() - 1)
    require(
        per_node.bit_count() == 1 and per_node * threads <= _BLUE_GENE_THREADS,
        f"a Blue Gene/Q node runs a power of two of ranks, with at most {_BLUE_GENE_THREADS} "
        f"threads in all, not {per_node} ranks of {threads}",
    )
    return per_node, {"OMP_NUM_THREADS": threads, RANKS_VARIABLE: job.nodes * per_node}


def _blue_gene_command(job: Job) -> str:
    """Compute nodes have no shell to search PATH."""
    program, *arguments = job.words(signalled=False)
    return f'"$(command -v {shell_words([program])})" {shell_words(arguments)}'.rstrip()


def _blue_gene_slurm(job: Job) -> Parts:
    per_node, environment = _blue_gene_ranks(job)
    exports = " ".join(f"{name}={value}" for name, value in environment.items())
    more = {"--overcommit": per_node > _BLUE_GENE_CORES or None}
    line = f"{exports} srun \\\n    {_blue_gene_command(job)}"
    return _sbatch(job, per_node, more), _run(job, line, _REQUEUE)


def _runjob(job: Job, *flags: str) -> list[str]:
    per_node, environment = _blue_gene_ranks(job)
    words = ["runjob", *flags, f"--np {job.nodes * per_node} --ranks-per-node {per_node}"]
    words += [f"--envs {name}={value}" for name, value in environment.items()]
    return _run(job, f"{' '.join(words)} \\\n    : {_blue_gene_command(job)}", _ASK_TO_RESUBMIT)


def _clock(job: Job) -> str:
    return f"{job.minutes // 60:02}:{job.minutes % 60:02}:00"


def _cobalt(job: Job) -> Parts:
    values = {
        "-n": job.nodes,
        "-t": _clock(job),
        "-A": job.account,
        "-q": job.queue,
        "-O": job.log or job.name,
    }
    directives = _directives(job, "#COBALT", " ", plain_value, values)
    return directives, _runjob(job, '--block "$COBALT_PARTNAME"')


def _loadleveler(job: Job) -> Parts:
    values = {
        "job_name": job.title,
        "job_type": "bluegene",
        "bg_size": job.nodes,
        "wall_clock_limit": _clock(job),
        "account_no": job.account,
        "class": job.queue,
    }
    log = plain_value(job.log, "log") if job.log else "$(job_name).$(jobid).out"
    ending = [f"# @ output = {log}", f"# @ error = {log}", "# @ queue"]
    return _directives(job, "# @", " = ", plain_value, values) + ending, _runjob(job)


_WRITERS = {"slurm": _slurm, "cobalt": _cobalt, "loadleveler": _loadleveler}
