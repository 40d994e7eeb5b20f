"""Batch scripts for Slurm, PBS Pro, LSF and Flux, and for Blue Gene/Q's schedulers."""

import os
from collections.abc import Callable, Mapping

from hpcdiff.errors import require
from hpcdiff.hpc.job import Job
from hpcdiff.hpc.quoting import one_line, plain_value, sbatch_value, shell_words
from hpcdiff.parallel.launcher import RANKS_VARIABLE, unbound_environment

_BLUE_GENE_CORES, _BLUE_GENE_THREADS = 16, 64
_SLURM_EARLY_SECONDS = 60  # Slurm may send its warning this much sooner than asked.
_SLURM_LONGEST_MARGIN = 65535
_STOPPED = os.EX_TEMPFAIL

type Parts = tuple[list[str], list[str]]  # the directives, and the shell that follows the set-up


def foreign_options(scheduler: str) -> list[str]:
    """The options of Job that only other schedulers take."""
    own = {"mpi": ["slurm"], "blue_gene": ["slurm"], "launcher": ["pbs", "lsf", "flux"]}
    return [option for option, schedulers in own.items() if scheduler not in schedulers]


def script_of(job: Job, scheduler: str) -> str:
    for option in foreign_options(scheduler):
        require(not getattr(job, option), f"the {option} option does not apply to {scheduler}")
    require(not job.blue_gene or job.mpi is None, "mpi does not apply: Blue Gene/Q has one MPI")
    directives, body = WRITERS[scheduler](job)
    start = ['cd "$PBS_O_WORKDIR"'] if scheduler == "pbs" else []  # The others start there.
    return "\n".join(["#!/bin/bash", *directives, "", "set -e", *start, *job.setup, *body, ""])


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


# One task of an array has the array's own id, by which all of its tasks would be requeued.
_REQUEUE = (
    'scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}'
    '${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"'
)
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
    elif job.ranks > 1:
        ask = shell_words([*(job.command.program or ["hpcdiff"]), "doctor", "--srun-mpi"])
        body += [f"SLURM_MPI_TYPE=${{SLURM_MPI_TYPE:-$({ask})}}", "export SLURM_MPI_TYPE"]
    line = _launched(job, f"srun {' '.join(flags)}", signalled=True)
    return _sbatch(job, ranks_per_node, more), body + _run(job, line, _REQUEUE)


def _launched(job: Job, launcher: str, signalled: bool) -> str:
    line = shell_words(job.words(signalled))
    # `bench` starts its own ranks, once for each count.
    return line if job.command.verb == "bench" else f"{launcher} \\\n    {line}"


def _by_the_clock(job: Job, launcher: str, environment: Mapping[str, str]) -> list[str]:
    """Where no warning can be relied on to reach the ranks, training watches the time itself."""
    settings = {"OMP_NUM_THREADS": job.threads_per_rank, **environment}
    line = _launched(job, one_line(job.launcher or launcher, "launcher"), signalled=False)
    exports = [f"export {name}={value}" for name, value in settings.items()]
    return exports + _run(job, line, _ASK_TO_RESUBMIT)


def _mpiexec(job: Job) -> list[str]:
    environment = unbound_environment() if job.threads_per_rank > 1 else {}
    return _by_the_clock(job, f"mpiexec -n {job.ranks}", environment)


def _pbs(job: Job) -> Parts:
    per_node, threads = job.ranks_per_node or 1, job.threads_per_rank
    chunk = f"ncpus={per_node * threads}:mpiprocs={per_node}:ompthreads={threads}"
    values = {"-N": job.title, "-A": job.account, "-q": job.queue, "-o": job.log, "-j": "oe"}
    needs = f"select={job.nodes}:{chunk}", "place=scatter", f"walltime={_clock(job)}"
    flags = dict.fromkeys(["-V", *(f"-l {need}" for need in needs)], True)  # -V passes on PATH.
    return _directives(job, "#PBS", " ", plain_value, values | flags), _mpiexec(job)


def _lsf(job: Job) -> Parts:
    cores = f" affinity[core({job.threads_per_rank})]" if job.threads_per_rank > 1 else ""
    values = {
        "-J": job.title,
        "-P": job.account,
        "-q": job.queue,
        "-o": job.log or f"{job.title}.%J.out",  # Without a file, the output is mailed.
        "-W": _clock(job).removesuffix(":00"),
        "-n": job.ranks,
        f'-R "span[ptile={job.ranks_per_node or 1}]{cores}"': True,
    }
    return _directives(job, "#BSUB", " ", plain_value, values), _mpiexec(job)


def _flux(job: Job) -> Parts:
    values = {
        "--job-name": job.title,
        "--setattr=system.bank": job.account,
        "--queue": job.queue,
        "--output": job.log,
        "--time-limit": f"{job.minutes}m",
        "--nodes": job.nodes,
        "--nslots": job.ranks,
        "--cores-per-slot": job.threads_per_rank,
    }
    size = f"--nodes={job.nodes} --ntasks={job.ranks} --cores-per-task={job.threads_per_rank}"
    body = _by_the_clock(job, f"flux run {size}", {})
    return _directives(job, "#flux:", "=", plain_value, values), body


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


WRITERS = {
    "slurm": _slurm,
    "pbs": _pbs,
    "lsf": _lsf,
    "flux": _flux,
    "cobalt": _cobalt,
    "loadleveler": _loadleveler,
}
