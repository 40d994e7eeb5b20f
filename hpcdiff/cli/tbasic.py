"""`hpcdiff tbasic`: fit, predict, evaluate, and the tables drawn from raw posts."""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from hpcdiff.aliases import Columns, Figure
from hpcdiff.cli.options import add_parameters, add_seed, command, given_parameters, subcommands
from hpcdiff.cli.outputs import add_figure, add_output, add_table, table_report
from hpcdiff.parallel.world import World
from hpcdiff.parameters import Parameter, split_options
from hpcdiff.progress import note
from hpcdiff.report import Report
from hpcdiff.tbasic.settings import FIT, FORECAST, MATCH, READING

_FILES = "--posts posts.csv --follows follows.csv"


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, f"hpcdiff tbasic evaluate {_FILES} --figure test.png")

    fit = add("fit", "learn from past topics who passes a topic to whom, and how fast")
    command(fit, _fit, f"hpcdiff tbasic fit {_FILES} -o tbasic.h5")
    add_output(fit, "the fitted model", required=False)
    _add_inputs(fit, FIT)
    _add_topics(fit)
    add_seed(fit)

    predict = add("predict", "forecast one topic's volume from its first users")
    example = (
        f"hpcdiff tbasic predict tbasic.h5 {_FILES} --keywords iphone,release --figure iphone.png\n"
        f"hpcdiff tbasic predict tbasic.h5 {_FILES} --start ann,bo --at 2024-03-01T09:00"
    )
    command(predict, _predict, example, parallel=True)
    predict.add_argument("fitted", metavar="MODEL", help="the file from `hpcdiff tbasic fit`")
    _add_runs(predict, 1000, "a row for each bin")
    _add_inputs(predict, FORECAST)
    predict.add_argument("--topics", metavar="FILE", help="a table in which --topic is defined")

    evaluate = add("evaluate", "score forecasts of held-out topics against the lag predictor")
    example = f"hpcdiff tbasic evaluate {_FILES} --bin 1h --figure test.png"
    command(evaluate, _evaluate, example, parallel=True)
    _add_runs(evaluate, 200, "a row for each test topic")
    held_out = evaluate.add_mutually_exclusive_group()
    held_out.add_argument("--test", metavar="TOPIC,TOPIC", help="the topics to hold out")
    text = "or the share to hold out, latest first (default: 0.3)"
    held_out.add_argument("--test-share", default=0.3, metavar="SHARE", help=text)
    _add_inputs(evaluate, FIT)
    _add_topics(evaluate)

    for name, summary in (
        ("ties", "who mentions whom"),
        ("network", "the follows around chosen users, or the active ones"),
        ("cascades", "each topic's adopters and their parents, which `hpcdiff train` reads"),
    ):
        extract = add(name, f"extract {summary}")
        command(extract, partial(_extract, name), f"hpcdiff tbasic {name} {_FILES} -o {name}.csv")
        add_table(extract, "the table", required=True)
        _add_inputs(extract, [MATCH] if name == "cascades" else [], name == "network")
        if name == "cascades":
            _add_topics(extract)
        if name == "network":
            text = "keep only followers who mention their followee"
            extract.add_argument("--active", action="store_true", help=text)


def _add_inputs(
    parser: argparse.ArgumentParser, parameters: Iterable[Parameter], needs_follows: bool = True
) -> None:
    group = parser.add_argument_group("input")
    text = "user, time, text; optionally topic and mentions"
    group.add_argument("--posts", nargs="+", required=True, metavar="FILE", help=text)
    text = "follower, followee"
    group.add_argument("--follows", nargs="+", required=needs_follows, metavar="FILE", help=text)
    add_parameters(group, READING)
    add_parameters(parser.add_argument_group("model"), parameters)


def _add_topics(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("topics (default: the posts' topic column)")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--topics", metavar="FILE", help="keywords; optionally topic, start, end")
    text = "one topic's keywords; repeat it for each topic"
    either.add_argument("--keywords", action="append", metavar="WORD,WORD", help=text)


def _add_runs(parser: argparse.ArgumentParser, runs: int, rows: str) -> None:
    add_table(parser, rows)
    add_figure(parser, "predicted and real volume")
    parser.add_argument("--runs", default=runs, help=f"runs of each forecast (default: {runs})")
    add_seed(parser)


def _inputs(args: argparse.Namespace) -> dict[str, Any]:
    inputs = {"posts": args.posts, "follows": args.follows, **given_parameters(args)}
    if hasattr(args, "topics"):
        inputs["topics"] = args.topics or getattr(args, "keywords", None)
    return inputs


def _note_limits(report: Report, absent: int, who: str) -> None:
    if absent:
        note(
            f"hpcdiff: {absent:,} of {who} are absent from the follower graph: they post, but "
            "nothing reaches them or spreads from them"
        )
    if (adjustment := report["adjustment"]) < 0.5:
        note(
            f"hpcdiff: simulated topics spread much further than real ones (c = {adjustment:.2g}), "
            "so do not rely on the band; the follows may lack users who stay silent"
        )


def _fit(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.tbasic.estimator import TBasic

    settings, _ = split_options(given_parameters(args), FIT, READING)
    inputs = {name: value for name, value in _inputs(args).items() if name not in settings}
    model = TBasic(seed=args.seed, **settings).fit(**inputs)
    _note_limits(model.report_, model.report_["users_absent_from_graph"], "the users")
    if args.output:
        model.save(args.output)
    return Report(model.report_, output=args.output)


def _predict(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.tbasic.estimator import TBasic

    model = world.on_root(lambda: TBasic.load(args.fitted))
    forecast = model.predict(runs=args.runs, seed=args.seed, comm=world, **_inputs(args))

    def deliver() -> Report:
        _note_limits(forecast.report, forecast.first_users_absent_from_graph, "the first users")
        return _written(args, forecast.report, forecast.table(), forecast.plot)

    return world.on_root(deliver)


def _evaluate(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.tbasic.evaluation import evaluate_tbasic

    options = {name: getattr(args, name) for name in ("test", "test_share", "runs", "seed")}
    evaluation = evaluate_tbasic(progress=True, comm=world, **_inputs(args), **options)

    def deliver() -> Report:
        report = evaluation.report
        _note_limits(report, report["users_absent_from_graph"], "the users")
        return _written(args, report, evaluation.topics(), evaluation.plot)

    return world.on_root(deliver)


def _written(
    args: argparse.Namespace, report: Report, table: Columns, plot: Callable[[str], Figure]
) -> Report:
    if args.output:
        table_report("rows", table, args.output)
    if args.figure:
        plot(args.figure)
    return Report(report, output=args.output, figure=args.figure)


def _extract(name: str, args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.tbasic import extraction

    options = {"active": args.active} if name == "network" else {}
    columns = getattr(extraction, f"extract_{name}")(**_inputs(args), **options)
    return table_report("rows", columns, args.output)
