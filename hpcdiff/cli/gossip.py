"""`hpcdiff gossip`: detect, analyse, fit and import."""

import argparse
import time

from hpcdiff.cli.options import add_parameters, add_seed, command, given_parameters, subcommands
from hpcdiff.cli.outputs import add_figure, add_output, add_table, named_outputs, table_report
from hpcdiff.gossip.analysis import SHUFFLES, analyse_gossip
from hpcdiff.gossip.days import UTC_OFFSET
from hpcdiff.gossip.detection import Rules, detect_gossip
from hpcdiff.gossip.figures import plot_gossip
from hpcdiff.gossip.fitting import RUNS, fit_gossip
from hpcdiff.gossip.records import CallOptions, import_calls, read_calls
from hpcdiff.io.storage.outputs import as_hdf5, as_table_or_hdf5
from hpcdiff.parallel.world import World
from hpcdiff.parameters import Parameter, declared, split_options
from hpcdiff.report import Report

_GAPS = Parameter("gaps", str, None, "gaps to compare, as 5m,1h (default: 1/4 to 3 times --gap)")
_DETECT = "hpcdiff gossip detect calls.csv --time-unit s --gap 20m -o rpis.csv"


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, _DETECT)

    detect = add("detect", "find rapid propagations (RPIs), their trees and their leaders")
    command(detect, _detect, _DETECT, parallel=True)
    add_table(detect, "a row for each RPI")
    add_table(detect, "a row for each dissemination leader", "--leaders")
    text = "the trees, for `hpcdiff train` (.h5, .csv, .parquet)"
    add_output(detect, text, "--cascades", required=False, content=as_table_or_hdf5)

    analyse = add("analyse", "sizes, weekdays, hubs, shared cells, other gaps, and chance")
    command(analyse, _analyse, "hpcdiff gossip analyse calls.h5 --figure rpis.png", parallel=True)
    add_parameters(analyse, [_GAPS, SHUFFLES])
    add_table(analyse, "the RPIs of each size, beside the control's")

    fit = add("fit", "fit the Day Generating and Information Cascade models")
    command(fit, _fit, "hpcdiff gossip fit calls.h5 -o fit.h5 --figure fit.png", parallel=True)
    add_parameters(fit, [RUNS])
    add_output(
        fit, "the fit (.h5), for `hpcdiff simulate --fitted`", required=False, content=as_hdf5
    )

    for each in detect, analyse, fit:
        _add_calls(each)
        add_parameters(each.add_argument_group("what makes an RPI"), declared(Rules))
    for each in analyse, fit:
        add_figure(each, "draw the results")
        add_parameters(each, [UTC_OFFSET])
        add_seed(each)

    convert = add("import", "read call records once, into a file that ranks read in parallel")
    command(convert, _import, "hpcdiff gossip import calls.csv --time-unit s -o calls.h5")
    _add_calls(convert)
    add_output(convert, "the calls file (.h5)", content=as_hdf5)


def _add_calls(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "calls",
        nargs="+",
        metavar="CALLS",
        help="tables with caller, callee, start and perhaps duration; or one imported file",
    )
    add_parameters(parser.add_argument_group("reading CALLS"), declared(CallOptions))


def _detect(args: argparse.Namespace, world: World) -> Report:
    rules, reading = split_options(given_parameters(args), Rules, CallOptions)
    files = named_outputs(args)
    began = time.perf_counter()
    calls = read_calls(args.calls, world, **reading)
    loaded = time.perf_counter()
    found = detect_gossip(calls, comm=world, **rules)
    times = {"read_seconds": loaded - began, "detect_seconds": time.perf_counter() - loaded}
    del calls

    def deliver() -> Report:
        assert found is not None
        savers = {
            "output": found.save,
            "leaders": found.save_leaders,
            "cascades": found.save_cascades,
        }
        for name, path in files.items():
            savers[name](path)
        return Report(found.report, **times, written=files)

    return world.on_root(deliver)


def _analyse(args: argparse.Namespace, world: World) -> Report:
    report = analyse_gossip(args.calls, seed=args.seed, comm=world, **given_parameters(args))

    def deliver() -> None:
        if args.output:
            names, rows = ("size", "rpis", "shuffled_rpis"), report["sizes"]
            table_report("sizes", {n: [row[n] for row in rows] for n in names}, args.output)
        if args.figure:
            plot_gossip(report, args.figure)

    world.on_root(deliver)
    shown = report if args.json else report.without("sizes")  # It may have hundreds of rows.
    return Report(shown, written=named_outputs(args))


def _fit(args: argparse.Namespace, world: World) -> Report:
    fit = fit_gossip(args.calls, seed=args.seed, comm=world, **given_parameters(args))

    def deliver() -> None:
        if args.output:
            fit.save(args.output)
        if args.figure:
            plot_gossip(fit, args.figure)

    world.on_root(deliver)
    return Report(fit.report, written=named_outputs(args))


def _import(args: argparse.Namespace, world: World) -> Report:
    report = import_calls(args.calls, args.output, **given_parameters(args))
    return Report(report, output=args.output)
