import argparse

from hpcdiff.cli.data_options import add_data, read_options
from hpcdiff.cli.label_options import add_labels
from hpcdiff.cli.options import Report, add_seed, command, given
from hpcdiff.cli.outputs import add_figure
from hpcdiff.parallel.world import World

EXAMPLE = """hpcdiff describe data.h5
hpcdiff describe events.csv --groups sites.csv --label-column language -o data.png"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE)
    add_figure(parser, "draw the description", "--output")
    add_labels(parser, "--groups", purpose="count crossings between these groups")
    parser.add_argument(
        "--bootstraps",
        type=int,
        default=1000,
        metavar="N",
        help="imitation data sets for the power-law test; 0 skips it (default: %(default)s)",
    )
    add_seed(parser)
    add_data(parser)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.analysis.describe import describe

    options = given(args, ("groups", "label_column", "bootstraps", "seed"))
    description = describe(args.data, **options, **read_options(args))
    if args.output:
        from hpcdiff.plots.description import draw

        draw(description, args.output)
    return description.report
