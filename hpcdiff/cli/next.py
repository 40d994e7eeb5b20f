import argparse

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import add_parameters, command, given_parameters, subcommands
from hpcdiff.cli.outputs import add_table, table_report
from hpcdiff.forecast.adoption.settings import Listing
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report

PREDICT = """hpcdiff next predict model.h5 new.csv --top 10 -o next.csv
hpcdiff next predict model.h5 data.h5 --holdout 0.1"""
_PRINTED_CASCADES = 3


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, PREDICT.splitlines()[0])
    predict = add("predict", "list each cascade's likeliest nodes that have not responded")
    command(predict, run_predict, PREDICT, parallel=True)
    predict.add_argument("model", metavar="MODEL", help="a file from `hpcdiff train`")
    add_table(predict, f"write all the lists here instead of printing {_PRINTED_CASCADES}")
    add_parameters(predict, declared(Listing))
    add_data(predict)


def run_predict(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.forecast.adoption.prediction import predict_next

    options = given_parameters(args)
    found = predict_next(args.model, args.data, output=args.output, comm=world, **options)
    if args.output or "hidden" in found.report:
        return found.report
    columns = found.columns(slice(None if args.json else _PRINTED_CASCADES))
    return Report(
        found.report, **table_report("lists" if args.json else "first_lists", columns, None)
    )
