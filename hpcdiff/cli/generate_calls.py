"""`hpcdiff generate calls`."""

import argparse

from hpcdiff.cli.options import add_parameters, add_seed, command, given_parameters
from hpcdiff.cli.outputs import add_output
from hpcdiff.gossip.generator import PARAMETERS, generate_calls
from hpcdiff.io.storage.outputs import as_table_or_hdf5
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    command(
        parser,
        run,
        "hpcdiff generate calls --calls 200000 --cells 50 -o calls.csv\n"
        "hpcdiff generate calls --calls 50000000 -o calls.h5",
    )
    add_parameters(parser.add_argument_group("parameters"), PARAMETERS)
    add_seed(parser)
    text = "a table (.csv, .parquet) with times in seconds, or a calls file (.h5)"
    add_output(parser, text, content=as_table_or_hdf5)


def run(args: argparse.Namespace, world: World) -> Report:
    calls = generate_calls(seed=args.seed, output=args.output, **given_parameters(args))
    sizes = Report(calls=len(calls), subscribers=calls.subscribers)
    return Report(sizes, time_unit=calls.time_unit, output=args.output)
