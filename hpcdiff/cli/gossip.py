"""`hpcdiff gossip`: detect, analyse, fit and import."""

import argparse
import time
from collections.abc import Callable
from typing import Any

from hpcdiff.cli.data_options import add_times
from hpcdiff.cli.options import Report, add_output, add_seed, command, subcommands
from hpcdiff.durations import SECONDS
from hpcdiff.errors import require
from hpcdiff.io.atomic import check_figure_path, check_writable
from hpcdiff.parallel.world import World

_ROLES = ("caller", "callee", "start", "duration", "end", "caller_cell", "callee_cell")
_READING = (*(f"{role}_column" for role in _ROLES), "time_unit", "duration_unit", "date_format")
_RULES = ("gap", "min_calls", "min_subscribers", "push", "keep_missed")
_DETECT = "hpcdiff gossip detect calls.csv --time-unit s --gap 20m -o rpis.csv"


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, _DETECT)

    detect = add("detect", "find rapid propagations (RPIs), their trees and their leaders")
    command(detect, _detect, _DETECT, parallel=True)
    _add_calls(detect)
    _add_rules(detect)
    add_output(detect, "a row for each RPI (.csv, .parquet)", required=False)
    detect.add_argument("--leaders", metavar="FILE", help="a row for each dissemination leader")
    detect.add_argument(
        "--cascades", metavar="FILE", help="the trees, for `hpcdiff train` (.h5, .csv, .parquet)"
    )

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
    add_output(analyse, "the RPIs of each size, beside the control's (.csv)", required=False)

    fit = add("fit", "fit the Day Generating and Information Cascade models")
    command(fit, _fit, "hpcdiff gossip fit calls.h5 -o fit.h5 --figure fit.png", parallel=True)
    _add_calls(fit)
    _add_rules(fit)
    fit.add_argument(
        "--runs", default=10**6, help="simulated runs of each model (default: 1000000)"
    )
    add_output(fit, "the fit (.h5), for `hpcdiff simulate --fitted`", required=False)

    for each in analyse, fit:
        each.add_argument("--figure", metavar="FILE", help="draw the results (.png, .pdf, .svg)")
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
    add_output(convert, "the calls file (.h5)")


def _add_calls(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "calls",
        nargs="+",
        metavar="CALLS",
        help="tables with caller, callee, start and perhaps duration; or one imported file",
    )
    group = parser.add_argument_group("reading CALLS")
    for role in _ROLES:
        flag = f"--{role.replace('_', '-')}-column"
        group.add_argument(flag, metavar="NAME", help="the column's name, or position from 1")
    add_times(group)
    group.add_argument(
        "--duration-unit", choices=list(SECONDS), help="the unit of durations (default: the times')"
    )


def _add_rules(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what makes an RPI")
    group.add_argument(
        "--gap", metavar="T", help="a call follows one that ended under T before (default: 20m)"
    )
    group.add_argument("--min-calls", metavar="N", help="the fewest calls (default: 5)")
    group.add_argument("--min-subscribers", metavar="N", help="the fewest people (default: 5)")
    group.add_argument(
        "--push", action="store_true", help="only the one who places a call passes information"
    )
    group.add_argument(
        "--keep-missed", action="store_true", help="use calls with a negative duration too"
    )


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _outputs(
    args: argparse.Namespace, world: World, **checks: Callable[[str], None]
) -> dict[str, str]:
    """The files to write, by option, once all are known to be fit for it."""
    files = _given(args, tuple(checks))

    def check() -> None:
        for name, path in files.items():
            check_writable(path, [*args.calls, *(files[other] for other in files if other != name)])
            checks[name](path)

    world.on_root(check)
    return files


def _table(path: str) -> None:
    from hpcdiff.io.write_table import check_table_path

    check_table_path(path)


def _hdf5(path: str) -> None:
    from hpcdiff.gossip.propagations import names_hdf5

    require(names_hdf5(path), f"{path} will be an HDF5 file, so end its name with .h5")


def _table_or_hdf5(path: str) -> None:
    from hpcdiff.gossip.propagations import names_hdf5

    if not names_hdf5(path):
        _table(path)


def _detect(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.gossip.detection import Rules, detect_gossip
    from hpcdiff.gossip.records import read_calls

    rules = _given(args, _RULES)
    Rules(**rules)  # Bad rules are refused before the reading.
    files = _outputs(args, world, output=_table, leaders=_table, cascades=_table_or_hdf5)
    began = time.perf_counter()
    calls = read_calls(args.calls, world, **_given(args, _READING))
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

    files = _outputs(args, world, output=_table, figure=check_figure_path)
    options = _given(args, (*_READING, *_RULES, "gaps", "shuffles", "seed", "utc_offset"))
    report = analyse_gossip(args.calls, comm=world, **options)

    def deliver() -> None:
        if args.output:
            from hpcdiff.io.write_table import write_table

            names = "size", "rpis", "shuffled_rpis"
            write_table(
                args.output, {name: [row[name] for row in report["sizes"]] for name in names}
            )
        _draw(report, args.figure)

    world.on_root(deliver)
    if not args.json:
        del report["sizes"]  # It may have hundreds of rows.
    return {**report, "written": files}


def _fit(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.gossip.fitting import fit_gossip

    files = _outputs(args, world, output=_hdf5, figure=check_figure_path)
    options = _given(args, (*_READING, *_RULES, "runs", "seed", "utc_offset"))
    fit = fit_gossip(args.calls, comm=world, **options)

    def deliver() -> None:
        if args.output:
            fit.save(args.output)
        _draw(fit, args.figure)

    world.on_root(deliver)
    return {**fit.report, "written": files}


def _draw(result: Any, path: str | None) -> None:
    if path:
        from hpcdiff.plots.gossip import plot_gossip

        plot_gossip(result, path)


def _import(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.gossip.records import import_calls

    _hdf5(args.output)
    return {
        **import_calls(args.calls, args.output, **_given(args, _READING)),
        "output": args.output,
    }
