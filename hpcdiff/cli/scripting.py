"""Batch scripts whose command has been tried against the command line's own rules."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

from hpcdiff.arguments import public
from hpcdiff.cli.main import build_parser
from hpcdiff.cli.options import declared_options
from hpcdiff.cli.outputs import named_outputs
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.hpc.job import Command, Job
from hpcdiff.hpc.scripts import WRITERS, script_of
from hpcdiff.io.storage.outputs import as_folder
from hpcdiff.parameters import split_options


@public
def job_script(scheduler: str, command: str | Sequence[object], **options: object) -> str:
    """A script that runs `command` under "slurm", "pbs", "lsf", "flux", "cobalt" or "loadleveler".

    The options are the fields of Job. `hpcdiff train` and `hpcdiff sweep` are made to resume.
    """
    require(scheduler in WRITERS, f"unknown scheduler {scheduler!r}; use {', '.join(WRITERS)}")
    require(isinstance(command, Iterable), f"command must be text or words, not {command!r}")
    words = shlex.split(command) if isinstance(command, str) else map(str, command)
    job = Job(command=Command(tuple(words)), **split_options(options, Job)[0])
    script = script_of(job, scheduler)
    if job.command.program:
        try:
            _try_arguments(job)
        except HpcdiffError as error:
            raise HpcdiffError(f"the job's command would fail: {error}") from None
    return script


def _try_arguments(job: Job) -> None:
    """Its inputs are not looked for, since the set-up or an earlier job may make them."""
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as said:
        try:
            args = build_parser(job.command.verb).parse_args(job.command.arguments)
        except SystemExit as stop:
            require(not stop.code, said.getvalue().rpartition("error: ")[2].strip())
            return
    for _, parameter, value in declared_options(args):
        if parameter is not None:
            parameter.checked(value)
    for name, path in named_outputs(args).items():
        if args.outputs[name] is not as_folder:
            args.outputs[name](path)
    require(
        job.command.verb != "train" or args.model != "pairwise" or job.ranks == 1,
        "the pairwise model runs on one rank; give it --threads instead",
    )
