"""`hpcdiff simulate MODEL`: a sweep of one point, with the model's parameters as options."""

import argparse
from functools import partial

from hpcdiff.cli.lazy import configure_when_chosen
from hpcdiff.cli.options import Report, add_output, add_seed, command, subcommands
from hpcdiff.cli.sweep import add_figure, deliver
from hpcdiff.errors import require
from hpcdiff.parallel.world import World
from hpcdiff.simulation.model import MODELS, Model, find_model
from hpcdiff.simulation.parameters import Parameter


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, "hpcdiff simulate ic --graph edges.txt --p 0.05 -o runs.csv")
    for name, (_, summary) in MODELS.items():
        configure_when_chosen(add(name, summary), partial(_configure_model, name))


def _configure_model(name: str, parser: argparse.ArgumentParser) -> None:
    model = find_model(name)
    command(parser, partial(run, model), model.example, parallel=True)
    group = parser.add_argument_group("parameters")
    for parameter in model.all_parameters.values():
        add_parameter(group, parameter)
    parser.add_argument("--runs", help=f"number of runs (default: {model.default_runs})")
    add_seed(parser)
    add_output(parser, "a row for each run (.csv, .parquet), or all tables (.h5)", required=False)
    add_figure(parser)
    if model.outputs:
        group = parser.add_argument_group("further tables")
        group.add_argument("--record", metavar="NAME,NAME", help="keep these in an .h5 output")
    for table, output in model.outputs.items():
        group.add_argument(_flag(f"save_{table}"), metavar="FILE", help=_plain(output.help))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _plain(text: str) -> str:
    return text.replace("%", "%%")


def add_parameter(group: argparse._ArgumentGroup, parameter: Parameter) -> None:
    text = _plain(parameter.help)
    if parameter.default is not None:
        text += f" (default: {parameter.default})"
    options: dict = {"dest": f"parameter_{parameter.name}", "help": text}
    if parameter.type is bool:
        options["action"] = argparse.BooleanOptionalAction
    elif parameter.type is str and parameter.choices:
        options["metavar"] = "|".join(parameter.choices)
    else:
        options["metavar"] = "ID,ID" if parameter.type is list else parameter.name.upper()
    group.add_argument(_flag(parameter.name), **options)


def run(model: Model, args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.simulation.plan import make_plan
    from hpcdiff.simulation.results import names_hdf5

    given = {name: getattr(args, f"parameter_{name}") for name in model.all_parameters}
    files = {name: path for name in model.outputs if (path := getattr(args, f"save_{name}"))}
    record = list(files)
    if getattr(args, "record", None):
        require(names_hdf5(args.output or ""), "--record needs -o FILE.h5; or use --save-NAME FILE")
        record += args.record.split(",")
    return deliver(make_plan(model, given, {}, args.runs, args.seed, record), files, args, world)
