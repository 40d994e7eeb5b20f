import argparse
from dataclasses import fields

from hpcdiff.cli.main import COMMANDS
from hpcdiff.cli.options import command, given, subcommands
from hpcdiff.cli.outputs import add_output
from hpcdiff.hpc.job import Job
from hpcdiff.hpc.scripts import job_script
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

SCHEDULERS = {
    "slurm": "a script for sbatch, which saves before the time limit and requeues itself",
    "cobalt": "a Blue Gene/Q script for qsub --mode script",
    "loadleveler": "a Blue Gene/Q script for llsubmit",
}
EXAMPLE = (
    "hpcdiff job {} --nodes 64 --ranks-per-node 16 --time 6h -o train.sh \\\n"
    "    -- hpcdiff train data.h5 -o model.h5"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, EXAMPLE.format("slurm"))
    for scheduler, summary in SCHEDULERS.items():
        _configure_scheduler(add(scheduler, summary), scheduler)


def _configure_scheduler(parser: argparse.ArgumentParser, scheduler: str) -> None:
    command(parser, run, EXAMPLE.format(scheduler))
    parser.set_defaults(scheduler=scheduler)
    add = parser.add_argument
    add("words", nargs="+", metavar="COMMAND", help="after --, the command and its arguments")
    add_output(parser, "the script (default: print it)", required=False)
    add("--name", help="the job's name")
    add("--nodes", type=int, metavar="N", help="hosts (default: 1)")
    per_node = "(default: 1, or one a core on Blue Gene/Q)"
    add("--ranks-per-node", "--ntasks-per-node", type=int, metavar="N", help=per_node)
    add("--threads", type=int, metavar="N", help="per rank (default: the command's, or 1)")
    add("--time", metavar="DURATION", help=f"the limit, or [D-]HH:MM:SS (default: {Job.time})")
    add("--margin", metavar="DURATION", help="stop this long before the limit (default: up to 5m)")
    add("--account", help="the project to charge")
    add("--queue", "--partition", help="the partition, queue or class")
    add("--log", metavar="FILE", help="where the job's output goes")
    add("--setup", action="append", metavar="LINE", help="a line of shell to run first; repeatable")
    add(
        "--directive",
        action="append",
        dest="directives",
        metavar="TEXT",
        help="a further directive, such as --directive=--mem=64G; repeatable",
    )
    if scheduler == "slurm":
        add("--mpi", metavar="PLUGIN", help="for srun (default: the one that fits the library)")
        add("--blue-gene", action="store_true", help="follow Blue Gene/Q's conventions")
        add(
            "--resumable",
            action="store_true",
            help="requeue your own program, which saves on SIGUSR1 and exits with status 75",
        )


def run(args: argparse.Namespace, _: World) -> Report:
    words = ["hpcdiff", *args.words] if args.words[0] in COMMANDS else args.words
    script = job_script(args.scheduler, words, **given(args, (item.name for item in fields(Job))))
    if args.output is None:
        return {"script" if args.json else "text": script}
    with atomic_path(args.output) as partial:
        partial.write_text(script, encoding="utf-8")
        mode = partial.stat().st_mode
        partial.chmod(mode | (mode & 0o444) >> 2)  # Cobalt takes only executable scripts.
    return {"output": args.output}
