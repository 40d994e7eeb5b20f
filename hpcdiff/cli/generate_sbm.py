"""`hpcdiff generate sbm`."""

import argparse

from hpcdiff.cli.options import add_parameters, command, given_parameters
from hpcdiff.cli.outputs import add_output
from hpcdiff.parallel.world import World
from hpcdiff.report import Report
from hpcdiff.spread.sbm_settings import OPTIONS


def configure(parser: argparse.ArgumentParser) -> None:
    command(
        parser,
        run,
        "hpcdiff generate sbm --case hard -o data.h5\n"
        "hpcdiff generate sbm --blocks 10000 --cascades 100000 -o large.h5",
    )
    add_parameters(parser, OPTIONS)
    add_output(parser, "the data file, which also holds the true network and blocks")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.spread.sbm import generate_sbm

    data, truth = generate_sbm(output=args.output, **given_parameters(args))
    return Report(
        cascades=len(data.cascades),
        nodes=len(data.nodes),
        events=data.events,
        unreached_nodes=len(truth.unreached_id),
        true_edges=len(truth.edges),
        output=args.output,
    )
