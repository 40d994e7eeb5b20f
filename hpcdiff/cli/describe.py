import argparse

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.label_options import add_labels
from hpcdiff.cli.options import add_seed, command, given, given_parameters
from hpcdiff.cli.outputs import add_figure
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

EXAMPLE = """hpcdiff describe data.h5
hpcdiff describe events.csv --groups sites.csv --label-column language -o data.png"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE)
    add_figure(parser, "draw the description", "--output")
    add_labels(parser, "--groups", purpose="count crossings between these groups")
    imitations = "imitation data sets for the power-law test; 0 skips it (default: 1000)"
    parser.add_argument("--bootstraps", metavar="N", help=imitations)
    add_seed(parser)
    add_data(parser)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.description.describe import describe
    from hpcdiff.description.figures import draw

    options = given(args, ("groups", "label_column", "bootstraps", "seed"))
    description = describe(args.data, **options, **given_parameters(args))
    if args.output:
        draw(description, args.output)
    return description.report
