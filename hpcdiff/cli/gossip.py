"""`hpcdiff gossip`: detect, analyse, fit and import."""

import argparse
import time
from typing import Any

from hpcdiff.cli.data_options import add_times
from hpcdiff.cli.options import (
    add_parameters,
    add_seed,
    command,
    flag,
    given,
    given_parameters,
    subcommands,
)
from hpcdiff.cli.outputs import (
    add_figure,
    add_output,
    add_table,
    check_hdf5,
    check_table_or_hdf5,
    named_outputs,
)
from hpcdiff.durations import SECONDS
from hpcdiff.gossip.detection import Rules, detect_gossip
from hpcdiff.gossip.records import READ_OPTIONS, ROLES, import_calls, read_calls
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report

_DETECT = "hpcdiff gossip detect calls.csv --time-unit s --gap 20m -o rpis.csv"


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, _DETECT)

    detect = add("detect", "find rapid propagations (RPIs), their trees and their leaders")
    command(detect, _detect, _DETECT, parallel=True)
    _add_calls(detect)
    _add_rules(detect)
    add_table(detect, "a row for each RPI")
    add_table(detect, "a row for each dissemination leader", "--leaders")
    text = "the trees, for `hpcdiff train` (.h5, .csv, .parquet)"
    add_output(detect, text, "--cascades", required=False, check=check_table_or_hdf5)

    analyse = add("analyse", "sizes, weekdays, hubs, shared cells, other gaps, and chance")
    command(analyse, _analyse, "hpcdiff gossip analyse calls.h5 --figure rpis.png", parallel=True)
    _add_calls(analyse)
    _add_rules(analyse)
    analyse.add_argument(
        "--gaps", metavar="T,T", help="gaps to compare (default: 1/4 to 3 times --gap)"
    )
    analyse.add_argument(
        "--shuffles", default=3, metavar="N", help="time-shuffled controls (default: 3)"
    )
    add_table(analyse, "the RPIs of each size, beside the control's")

    fit = add("fit", "fit the Day Generating and Information Cascade models")
    command(fit, _fit, "hpcdiff gossip fit calls.h5 -o fit.h5 --figure fit.png", parallel=True)
    _add_calls(fit)
    _add_rules(fit)
    fit.add_argument(
        "--runs", default=10**6, help="simulated runs of each model (default: 1000000)"
    )
    add_output(
        fit, "the fit (.h5), for `hpcdiff simulate --fitted`", required=False, check=check_hdf5
    )

    for each in analyse, fit:
        add_figure(each, "draw the results")
        each.add_argument(
            "--utc-offset",
            type=float,
            default=0.0,
            metavar="HOURS",
            help="how far local time, whose midnight starts a day, is ahead of UTC (default: 0)",
        )
        add_seed(each)

    convert = add("import", "read call records once, into a file that ranks read in parallel")
    command(convert, _import, "hpcdiff gossip import calls.csv --time-unit s -o calls.h5")
    _add_calls(convert)
    add_output(convert, "the calls file (.h5)", check=check_hdf5)


def _add_calls(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "calls",
        nargs="+",
        metavar="CALLS",
        help="tables with caller, callee, start and perhaps duration; or one imported file",
    )
    group = parser.add_argument_group("reading CALLS")
    for role in ROLES:
        group.add_argument(
            flag(f"{role}_column"), metavar="NAME", help="its name, or position from 1"
        )
    add_times(group)
    group.add_argument(
        "--duration-unit", choices=list(SECONDS), help="the unit of durations (default: the times')"
    )


def _add_rules(parser: argparse.ArgumentParser) -> None:
    add_parameters(parser.add_argument_group("what makes an RPI"), declared(Rules))


def _detect(args: argparse.Namespace, world: World) -> Report:
    rules = given_parameters(args)
    Rules(**rules)  # Bad rules are refused before the reading.
    files = named_outputs(args)
    began = time.perf_counter()
    calls = read_calls(args.calls, world, **given(args, READ_OPTIONS))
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
        return {**found.summary(), **times, "written": files}

    return world.on_root(deliver)


def _analyse(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.gossip.analysis import analyse_gossip

    options = given(args, (*READ_OPTIONS, "gaps", "shuffles", "seed", "utc_offset"))
    report = analyse_gossip(args.calls, comm=world, **options, **given_parameters(args))

    def deliver() -> None:
        if args.output:
            from hpcdiff.io.tables.writer import write_table

            names = "size", "rpis", "shuffled_rpis"
            write_table(
                args.output, {name: [row[name] for row in report["sizes"]] for name in names}
            )
        _draw(report, args.figure)

    world.on_root(deliver)
    if not args.json:
        del report["sizes"]  # It may have hundreds of rows.
    return {**report, "written": named_outputs(args)}


def _fit(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.gossip.fitting import fit_gossip

    options = given(args, (*READ_OPTIONS, "runs", "seed", "utc_offset"))
    fit = fit_gossip(args.calls, comm=world, **options, **given_parameters(args))

    def deliver() -> None:
        if args.output:
            fit.save(args.output)
        _draw(fit, args.figure)

    world.on_root(deliver)
    return {**fit.report, "written": named_outputs(args)}


def _draw(result: Any, path: str | None) -> None:
    if path:
        from hpcdiff.gossip.figures import plot_gossip

        plot_gossip(result, path)


def _import(args: argparse.Namespace, world: World) -> Report:
    return {
        **import_calls(args.calls, args.output, **given(args, READ_OPTIONS)),
        "output": args.output,
    }
