import argparse

from hpcdiff.cli.data_options import add_data, read_options
from hpcdiff.cli.label_options import add_labels
from hpcdiff.cli.options import Report, add_output, add_seed, command
from hpcdiff.parallel.world import World

EXAMPLE = """hpcdiff describe data.h5
hpcdiff describe events.csv --groups sites.csv --label-column language -o data.png"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE)
    add_output(parser, "draw the description here (.png, .pdf or .svg)", required=False)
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
    from hpcdiff.io.atomic import check_figure_path

    if args.output:
        check_figure_path(args.output)
    options = {name: vars(args)[name] for name in ("groups", "label_column", "bootstraps", "seed")}
    description = describe(args.data, **options, **read_options(args))
    if args.output:
        from hpcdiff.plots.description import draw

        draw(description, args.output)
    return description.report
