import argparse
import os
from collections.abc import Iterator
from dataclasses import replace

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import add_parameters, add_seed, command, given, given_parameters
from hpcdiff.cli.outputs import add_output
from hpcdiff.embedding.settings import MODELS, Restarts, Run
from hpcdiff.parallel.world import World
from hpcdiff.parameters import Parameter, declared
from hpcdiff.progress import note
from hpcdiff.report import Report

EXAMPLE = """hpcdiff train data.h5 -o model.h5
mpiexec -n 2 hpcdiff train data.h5 -o model.h5 --dim 64 --holdout 0.1
srun hpcdiff train data.h5 -o model.h5 --resume --max-time 55m"""


def _parameters() -> Iterator[Parameter]:
    """Those of both models. Where they differ, the help tells each model's meaning."""
    by_name: dict[str, dict[str, Parameter]] = {}
    for model, settings in MODELS.items():
        for parameter in *declared(settings), *declared(Run):
            by_name.setdefault(parameter.name, {})[model] = parameter
    del by_name["progress"]
    for by_model in by_name.values():
        first, *others = by_model.values()
        if others == [first] * (len(MODELS) - 1):
            yield first
        else:
            text = "; ".join(f"{model}: {each.summary}" for model, each in by_model.items())
            yield replace(first, default=None, help=text)


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    add_output(parser, "the model file")
    add_seed(parser)
    parser.add_argument("--model", choices=list(MODELS), default="cascade")
    add_data(parser)
    add_parameters(parser.add_argument_group("training"), _parameters())
    restarts = parser.add_argument_group(
        "restarts",
        "SIGUSR1, SIGTERM and --max-time write OUTPUT.checkpoint and exit with status "
        f"{os.EX_TEMPFAIL}.",
    )
    add_parameters(restarts, declared(Restarts))
    restarts.add_argument("--warm-start", metavar="MODEL", help="start from an older model's nodes")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.embedding.training import train

    options = given(args, ("model", "seed", "warm_start")) | given_parameters(args)
    report = train(args.data, args.output, comm=world, progress=True, **options)
    if report["finished"]:
        return report
    if world.is_root:
        note(f"hpcdiff: stopped after epoch {report['epochs']}; run it again with --resume")
    return Report(report, exit_status=os.EX_TEMPFAIL)
