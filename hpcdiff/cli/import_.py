import argparse

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import command, given_parameters
from hpcdiff.cli.outputs import add_output
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the data file to write (.h5)")
    parser.add_argument(
        "--line-ids",
        metavar="FILE",
        help="for formats without cascade ids: write a table of the id that each line was given",
    )
    command(
        parser,
        _import,
        "hpcdiff import events.csv -o data.h5 --time-unit s\n"
        "hpcdiff import gdelt/*.mentions.CSV.zip -o news.h5",
    )


def _import(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.io.sources import import_data

    report = import_data(args.data, args.output, line_ids=args.line_ids, **given_parameters(args))
    return Report(report, output=args.output)
