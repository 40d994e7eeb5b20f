import argparse

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import add_parameters, command, given_parameters
from hpcdiff.cli.outputs import add_output
from hpcdiff.io.importing.options import ImportOptions
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the data file to write (.h5)")
    add_parameters(parser, declared(ImportOptions))
    parser.add_argument(
        "--line-ids",
        metavar="FILE",
        help="for formats without cascade ids: write a table of the id that each line was given",
    )
    command(
        parser,
        _import,
        "hpcdiff import events.csv -o data.h5 --time-unit s\n"
        "hpcdiff import gdelt/*.mentions.CSV.zip -o news.h5 --memory 4GB\n"
        "hpcdiff import today/*.mentions.CSV.zip -o news.h5 --append",
        parallel=True,
    )


def _import(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.io.sources import import_data

    report = import_data(args.data, args.output, world, args.line_ids, **given_parameters(args))
    return Report(report, output=args.output)
