import argparse

from hpcdiff.cli.main import COMMANDS
from hpcdiff.cli.options import add_parameters, command, given, given_parameters, subcommands
from hpcdiff.cli.outputs import add_output
from hpcdiff.cli.scripting import job_script
from hpcdiff.hpc.job import Job
from hpcdiff.hpc.scripts import foreign_options
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.io.storage.outputs import as_text
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report

SCHEDULERS = {
    "slurm": "a script for sbatch, which saves before the time limit and requeues itself",
    "pbs": "a script for the qsub of PBS Pro or OpenPBS",
    "lsf": "a script for `bsub < SCRIPT`",
    "flux": "a script for `flux batch`",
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
    add_output(parser, "the script (default: print it)", required=False, content=as_text)
    hidden = ["setup", "directives", *foreign_options(scheduler)]
    hidden += [] if scheduler == "slurm" else ["resumable"]
    add_parameters(parser, (each for each in declared(Job) if each.name not in hidden))
    add("--ntasks-per-node", dest="ranks_per_node", metavar="N", help="as --ranks-per-node")
    add("--partition", dest="queue", help="as --queue")
    add("--setup", action="append", metavar="LINE", help="a line of shell to run first; repeatable")
    further = "a further directive, such as --directive=--mem=64G; repeatable"
    add("--directive", action="append", dest="directives", metavar="TEXT", help=further)


def run(args: argparse.Namespace, _: World) -> Report:
    words = ["hpcdiff", *args.words] if args.words[0] in COMMANDS else args.words
    options = given(args, ("ranks_per_node", "queue", "setup", "directives"))
    script = job_script(args.scheduler, words, **options | given_parameters(args))
    if args.output is None:
        return Report({"script" if args.json else "text": script})
    with atomic_path(args.output) as partial:
        partial.write_text(script, encoding="utf-8")
        mode = partial.stat().st_mode
        partial.chmod(mode | (mode & 0o444) >> 2)  # Cobalt takes only executable scripts.
    return Report(output=args.output)
