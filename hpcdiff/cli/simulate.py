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
from hpcdiff.graphs.options import GraphOptions
from hpcdiff.io.storage.outputs import as_table, as_table_or_hdf5, names_hdf5
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report
from hpcdiff.simulation.model import MODELS, Model, find_model

_EXAMPLE = "hpcdiff simulate ic --graph edges.txt --p 0.05 -o runs.csv"


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, _EXAMPLE)
    for name in MODELS:
        configure_when_chosen(add(name, ""), partial(_configure_model, name))
    parser.format_help = partial(_help, parser)  # type: ignore[method-assign]


def _help(parser: argparse.ArgumentParser) -> str:
    """Summaries need every model loaded, so only the help has them."""
    described = argparse.ArgumentParser(parser.prog, description=parser.description)
    add = subcommands(described, _EXAMPLE)
    for name, load in MODELS.items():
        add(name, load().summary)
    return described.format_help()


def _configure_model(name: str, parser: argparse.ArgumentParser) -> None:
    model = find_model(name)
    parser.description = model.summary
    command(parser, partial(run, model), model.example, parallel=True)
    own, reading = (parser.add_argument_group(title) for title in ("parameters", "reading files"))
    of_files = {each.name for each in declared(GraphOptions)}
    for each in model.all_parameters.values():
        add_parameters(reading if each.name in of_files else own, [each])
    parser.add_argument("--runs", help=f"number of runs (default: {model.default_runs})")
    add_seed(parser)
    text = "a row for each run (.csv, .parquet), or all tables (.h5)"
    add_output(parser, text, required=False, content=as_table_or_hdf5)
    add_summaries(parser)
    if model.outputs:
        group = parser.add_argument_group("further tables")
        group.add_argument("--record", metavar="NAME,NAME", help="keep these in an .h5 output")
    for table, output in model.outputs.items():
        content = as_table_or_hdf5 if table == "cascades" else as_table
        add_output(group, output.help.replace("%", "%%"), flag(f"save_{table}"), False, content)


def run(model: Model, args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.simulation.plan import make_plan

    files = {name: path for name in model.outputs if (path := getattr(args, f"save_{name}"))}
    record = list(files)
    if getattr(args, "record", None):
        require(names_hdf5(args.output or ""), "--record needs -o FILE.h5; or use --save-NAME FILE")
        record += args.record.split(",")
    plan = make_plan(model, given_parameters(args), {}, args.runs, args.seed, record)
    return deliver(plan, files, args, world)
