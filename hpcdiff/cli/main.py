"""The `hpcdiff` command: join the job, parse, run one handler, print its report."""

import argparse
import os
import shlex
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from io import StringIO, TextIOWrapper

from hpcdiff.cli.lazy import configure_from
from hpcdiff.cli.outputs import check_named_outputs
from hpcdiff.errors import explain
from hpcdiff.parallel.launcher import RANKS_VARIABLE, detect_launch, join_job
from hpcdiff.parallel.world import World
from hpcdiff.report import Report
from hpcdiff.version import __version__

# Only the chosen command's module is imported, so that --help answers at once.
COMMANDS = {
    "demo": ("demo", "simulate cascades, train, and recover their communities"),
    "import": ("import_", "read cascades from your files into one data file"),
    "generate": ("generate", "make data whose truth is known"),
    "describe": ("describe", "sizes, durations and growth of cascades"),
    "train": ("train", "learn node vectors from cascades"),
    "communities": ("communities", "cluster a model's nodes"),
    "neighbours": ("neighbours", "the nodes most like a given one"),
    "edges": ("edges", "the strongest links of a pairwise model"),
    "influence": ("influence", "rank nodes by influence in a pairwise model"),
    "network": ("network", "infer who passes news to whom, how often and how fast"),
    "virality": ("virality", "predict how large new cascades will grow"),
    "next": ("next", "predict who will respond to each cascade"),
    "simulate": ("simulate", "run a spreading model many times"),
    "sweep": ("sweep", "run a spreading model over a grid of parameters"),
    "seeds": ("seeds", "choose whom to tell first, so that news goes furthest"),
    "block": ("block", "choose whom to remove, so that news reaches the fewest"),
    "topics": ("topics", "analyse competing topics on a follower graph"),
    "tbasic": ("tbasic", "forecast a topic's volume over time"),
    "gossip": ("gossip", "find and model rapid propagation in call records"),
    "plot": ("plot", "draw a figure from a file"),
    "export": ("export", "write a file's content as CSV, Parquet or word2vec text"),
    "info": ("info", "say what a file holds"),
    "job": ("job", "write a batch script"),
    "doctor": ("doctor", "check MPI, the launcher and the kernels"),
    "bench": ("bench", "measure and project scaling"),
}


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hpcdiff",
        description="Learn, predict and simulate how information spreads. "
        "Every command runs alone or under mpiexec or srun.",
        epilog="example: hpcdiff demo",
    )
    parser.add_argument("--version", action="version", version=f"hpcdiff {__version__}")
    group = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = group.add_parser(name, help=summary, description=summary)
        if name == chosen:
            configure_from(module, command)
    return parser


def _parse(argv: list[str], speaks: bool) -> argparse.Namespace:
    with ExitStack() as silence:
        if not speaks:
            silence.enter_context(redirect_stdout(StringIO()))
            silence.enter_context(redirect_stderr(StringIO()))
        return build_parser(argv[0] if argv else None).parse_args(argv)


def _run(args: argparse.Namespace, world: World) -> Report:
    if "checks_outputs" not in args:
        world.on_root(lambda: check_named_outputs(args))
    if args.parallel:
        return args.handler(args, world)
    return world.on_root(lambda: args.handler(args, World()))


def _print(report: Report, as_json: bool) -> None:
    if as_json:
        from hpcdiff.io.storage.hdf5 import to_json

        print(to_json(report), flush=True)
    else:
        # The terminal's encoding may lack an id's letters.
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        print(report, flush=True)


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    launch = detect_launch()
    speaks = launch is None or launch.rank == 0
    if launch is not None and launch.size != 1:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The ranks already fill the cores.
    try:
        world = join_job()
        with world.failing_together():
            # Before parsing, which ends a rank that has a wrong argument and strands the others.
            cure = f"give all the same, or set {RANKS_VARIABLE}=1 to run each alone"
            world.require_same({"the arguments": shlex.join(argv)}, cure)
            args = _parse(argv, speaks)
            report = _run(args, world)
        if world.is_root:
            _print(report, args.json)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Exception, KeyboardInterrupt) as error:
        if speaks:
            print(explain(error), file=sys.stderr, flush=True)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return report.get("exit_status", 0)
