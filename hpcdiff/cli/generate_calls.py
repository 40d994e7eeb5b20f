"""`hpcdiff generate calls`."""

import argparse

from hpcdiff.cli.options import Report, add_output, add_seed, command
from hpcdiff.cli.simulate import add_parameter
from hpcdiff.gossip.generator import OPTIONS, generate_calls
from hpcdiff.parallel.world import World


def configure(parser: argparse.ArgumentParser) -> None:
    command(
        parser,
        run,
        "hpcdiff generate calls --calls 200000 --cells 50 -o calls.csv\n"
        "hpcdiff generate calls --calls 50000000 -o calls.h5",
    )
    group = parser.add_argument_group("parameters")
    for parameter in OPTIONS.parameters:
        add_parameter(group, parameter)
    add_seed(parser)
    add_output(parser, "a table (.csv, .parquet) with times in seconds, or a calls file (.h5)")


def run(args: argparse.Namespace, world: World) -> Report:
    given = {name: getattr(args, f"parameter_{name}") for name in OPTIONS.all_parameters}
    calls = generate_calls(seed=args.seed, output=args.output, **given)
    return {
        "calls": len(calls),
        "subscribers": calls.subscribers,
        "time_unit": calls.time_unit,
        "output": args.output,
    }
