"""`hpcdiff simulate MODEL`: a sweep of one point, with the model's parameters as options."""

import argparse
from functools import partial

from hpcdiff.cli.lazy import configure_when_chosen
from hpcdiff.cli.options import (
    add_parameters,
    add_seed,
    command,
    flag,
    given_parameters,
    subcommands,
)
from hpcdiff.cli.outputs import add_output
from hpcdiff.cli.sweep import add_summaries, deliver
from hpcdiff.errors import require
from hpcdiff.io.storage.outputs import names_hdf5
from hpcdiff.parallel.world import World
from hpcdiff.report import Report
from hpcdiff.simulation.model import MODELS, Model, find_model


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, "hpcdiff simulate ic --graph edges.txt --p 0.05 -o runs.csv")
    for name, (_, summary) in MODELS.items():
        configure_when_chosen(add(name, summary), partial(_configure_model, name))


def _configure_model(name: str, parser: argparse.ArgumentParser) -> None:
    model = find_model(name)
    command(parser, partial(run, model), model.example, parallel=True)
    add_parameters(parser.add_argument_group("parameters"), model.all_parameters.values())
    parser.add_argument("--runs", help=f"number of runs (default: {model.default_runs})")
    add_seed(parser)
    add_output(parser, "a row for each run (.csv, .parquet), or all tables (.h5)", required=False)
    add_summaries(parser)
    if model.outputs:
        group = parser.add_argument_group("further tables")
        group.add_argument("--record", metavar="NAME,NAME", help="keep these in an .h5 output")
    for table, output in model.outputs.items():
        text = output.help.replace("%", "%%")
        group.add_argument(flag(f"save_{table}"), metavar="FILE", help=text)


def run(model: Model, args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.simulation.plan import make_plan

    files = {name: path for name in model.outputs if (path := getattr(args, f"save_{name}"))}
    record = list(files)
    if getattr(args, "record", None):
        require(names_hdf5(args.output or ""), "--record needs -o FILE.h5; or use --save-NAME FILE")
        record += args.record.split(",")
    plan = make_plan(model, given_parameters(args), {}, args.runs, args.seed, record)
    return deliver(plan, files, args, world)
