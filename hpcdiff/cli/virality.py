import argparse
from typing import Any

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import (
    add_parameters,
    add_seed,
    command,
    given,
    given_parameters,
    subcommands,
)
from hpcdiff.cli.outputs import add_figure, add_output, add_table, table_report
from hpcdiff.errors import require
from hpcdiff.forecast.virality.settings import SPLITS, Settings
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.progress import note
from hpcdiff.report import Report

FIT = "hpcdiff virality fit data.h5 --window 2h --horizon 7d -o predictor.h5"
PREDICT = "hpcdiff virality predict predictor.h5 new.csv -o scores.csv"
EVALUATE = "hpcdiff virality evaluate data.h5 --window 1h,2h,2.5h --horizon 7d --figure f1.png"


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, FIT)

    fit = add("fit", "learn a predictor from past cascades")
    command(fit, run_fit, FIT, parallel=True)
    add_output(fit, "the predictor file")
    fit.add_argument(
        "--window", required=True, metavar="DURATION", help="how much of a cascade is seen"
    )
    _add_training(fit)

    predict = add("predict", "score new cascades from their first window")
    command(predict, run_predict, PREDICT)
    predict.add_argument("predictor", metavar="PREDICTOR", help="a file written by fit")
    add_table(predict, "write all the scores here instead of printing the first 20")
    predict.add_argument("--top", type=int, metavar="N", help="only the N largest")
    predict.add_argument(
        "--interval",
        type=float,
        default=0.9,
        metavar="SHARE",
        help="the share of sizes between low and high (default: %(default)s)",
    )
    _add_data(predict)

    evaluate = add("evaluate", "compare four predictors on later cascades")
    command(evaluate, run_evaluate, EVALUATE, parallel=True)
    add_table(evaluate, "the scores at each percentile")
    evaluate.add_argument(
        "--window",
        required=True,
        action="append",
        metavar="DURATION,...",
        help="how much of a cascade is seen; one or several",
    )
    evaluate.add_argument(
        "--percentiles", type=percentiles, metavar="P,...", help="what is viral (default: 90 to 99)"
    )
    evaluate.add_argument(
        "--split",
        choices=SPLITS,
        default="time",
        help="random is for cascades that share no calendar (default: time)",
    )
    add_figure(evaluate, "draw F1 against percentile")
    add_figure(evaluate, "draw size against early divergence", "--divergence-figure")
    add_table(evaluate, "a row for each test cascade", "--predictions")
    _add_training(evaluate)


def percentiles(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--until",
        metavar="TIME",
        help="when recording stopped; inf if all is complete (default: at the latest event)",
    )
    add_data(parser)


def _add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--horizon", required=True, metavar="DURATION", help="the age at which size is counted"
    )
    add_seed(parser)
    add_parameters(parser, declared(Settings))
    _add_data(parser)


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    return given_parameters(args) | {"seed": args.seed, "progress": True}


def run_fit(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.forecast.virality.estimator import ViralityPredictor

    predictor = ViralityPredictor(args.window, args.horizon, **_settings(args))
    predictor.fit(args.data, until=args.until, comm=world, **given_parameters(args))
    world.on_root(lambda: predictor.save(args.output))
    return {"output": args.output, **predictor.report_}


def run_predict(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.forecast.virality.estimator import ViralityPredictor

    require(args.top is None or args.top >= 1, f"--top must be at least 1, not {args.top}")
    predictor = ViralityPredictor.load(args.predictor)
    columns = predictor.predict(
        args.data, until=args.until, interval=args.interval, **given_parameters(args)
    )
    young, window = int(columns["young"].sum()), predictor.report_["window"]
    if young:
        note(
            f"hpcdiff: {young} of {len(columns['young'])} cascades are younger than the window of "
            f"{window}, so their scores run low; the column `young` marks them. "
            "If recording went on after the last event, say so with --until"
        )
    top = args.top or (None if args.output or args.json else 20)
    return {
        "window": window,
        "horizon": predictor.report_["horizon"],
        "viral_above": predictor.report_["viral_above"],
        "young_cascades": young,
        "unknown_share": columns["unknown_nodes"].sum() / columns["early_count"].sum(),
        **table_report("cascades", {k: v[:top] for k, v in columns.items()}, args.output),
    }


def run_evaluate(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.forecast.virality.evaluation import evaluate_virality

    result = evaluate_virality(
        args.data,
        ",".join(args.window),
        args.horizon,
        split=args.split,
        until=args.until,
        comm=world,
        **given(args, ["percentiles"]),
        **_settings(args),
        **given_parameters(args),
    )
    world.on_root(lambda: _write_outputs(args, result))
    hidden = ["predictions"] if args.json else ["predictions", "by_percentile"]
    return {name: value for name, value in result.items() if name not in hidden}


def _write_outputs(args: argparse.Namespace, result: dict[str, Any]) -> None:
    from hpcdiff.io.tables.writer import write_table

    rows = result["by_percentile"]
    if args.output:
        write_table(args.output, {name: [row[name] for row in rows] for name in rows[0]})
    if args.predictions:
        write_table(args.predictions, result["predictions"])
    if args.figure or args.divergence_figure:
        from hpcdiff.plots.virality import draw_divergence, draw_f1

        for draw, path in (draw_f1, args.figure), (draw_divergence, args.divergence_figure):
            if path:
                draw(result, path)
