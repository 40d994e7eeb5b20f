import argparse

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import add_parameters, command, given, given_parameters, subcommands
from hpcdiff.cli.outputs import add_figure, add_output, add_table, table_report
from hpcdiff.errors import require
from hpcdiff.forecast.virality.settings import SPLITS, Settings, Spans
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared, split_options
from hpcdiff.progress import note
from hpcdiff.report import Report

FIT = "hpcdiff virality fit data.h5 --window 2h --horizon 7d -o predictor.h5"
PREDICT = "hpcdiff virality predict predictor.h5 new.csv -o scores.csv"
EVALUATE = "hpcdiff virality evaluate data.h5 --window 1h,2h,2.5h --horizon 7d --figure f1.png"
_HELP = {each.name: each.help for each in declared(Spans)}


def configure(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser, FIT)

    fit = add("fit", "learn a predictor from past cascades")
    command(fit, run_fit, FIT, parallel=True)
    add_output(fit, "the predictor file")
    fit.add_argument("--window", required=True, metavar="DURATION", help=_HELP["window"])
    _add_training(fit)

    predict = add("predict", "score new cascades from their first window")
    command(predict, run_predict, PREDICT)
    predict.add_argument("predictor", metavar="PREDICTOR", help="a file written by fit")
    add_table(predict, "write all the scores here instead of printing the first 20")
    predict.add_argument("--top", type=int, metavar="N", help="only the N largest")
    predict.add_argument("--interval", metavar="SHARE", help="between low and high (default: 0.9)")
    _add_data(predict)

    evaluate = add("evaluate", "compare four predictors on later cascades")
    command(evaluate, run_evaluate, EVALUATE, parallel=True)
    add_table(evaluate, "the scores at each percentile")
    add_option, several = evaluate.add_argument, f"{_HELP['window']}; one or several"
    add_option("--window", required=True, action="append", metavar="DURATION,...", help=several)
    add_option("--percentiles", metavar="P,...", help="what is viral (default: 90 to 99)")
    add_option("--split", choices=SPLITS, help="random if no calendar is shared (default: time)")
    add_figure(evaluate, "draw F1 against percentile")
    add_figure(evaluate, "draw size against early divergence", "--divergence-figure")
    add_table(evaluate, "a row for each test cascade", "--predictions")
    _add_training(evaluate)


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--until",
        metavar="TIME",
        help="when recording stopped; inf if all is complete (default: at the latest event)",
    )
    add_data(parser)


def _add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--horizon", required=True, metavar="DURATION", help=_HELP["horizon"])
    add_parameters(parser, (each for each in declared(Settings) if each.name != "progress"))
    _add_data(parser)


def run_fit(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.forecast.virality.estimator import ViralityPredictor

    own, reading = split_options(given_parameters(args), Settings, ReadOptions)
    predictor = ViralityPredictor(args.window, args.horizon, **own, progress=True)
    predictor.fit(args.data, until=args.until, comm=world, **reading)
    world.on_root(lambda: predictor.save(args.output))
    return Report(output=args.output, **predictor.report_)


def run_predict(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.forecast.virality.estimator import ViralityPredictor

    require(args.top is None or args.top >= 1, f"--top must be at least 1, not {args.top}")
    predictor = ViralityPredictor.load(args.predictor)
    options = given(args, ("until", "interval")) | given_parameters(args)
    columns = predictor.predict(args.data, **options)
    young, window = int(columns["young"].sum()), predictor.report_["window"]
    if young:
        note(
            f"hpcdiff: {young} of {len(columns['young'])} cascades are younger than the window of "
            f"{window}, so their scores run low; the column `young` marks them. "
            "If recording went on after the last event, say so with --until"
        )
    top = args.top or (None if args.output or args.json else 20)
    return Report(
        predictor.report_("window", "horizon", "viral_above"),
        young_cascades=young,
        unknown_share=columns["unknown_nodes"].sum() / columns["early_count"].sum(),
        **table_report("cascades", {k: v[:top] for k, v in columns.items()}, args.output),
    )


def run_evaluate(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.forecast.virality.evaluation import evaluate_virality

    options = given(args, ("percentiles", "split", "until")) | given_parameters(args)
    options |= {"window": ",".join(args.window), "horizon": args.horizon}
    result = evaluate_virality(args.data, comm=world, progress=True, **options)
    world.on_root(lambda: _write_outputs(args, result))
    hidden = ["predictions"] if args.json else ["predictions", "by_percentile"]
    return result.without(*hidden)


def _write_outputs(args: argparse.Namespace, result: Report) -> None:
    from hpcdiff.io.tables.writer import write_table
    from hpcdiff.plots.virality import draw_divergence, draw_f1

    rows = result["by_percentile"]
    if args.output:
        write_table(args.output, {name: [row[name] for row in rows] for name in rows[0]})
    if args.predictions:
        write_table(args.predictions, result["predictions"])
    for draw, path in (draw_f1, args.figure), (draw_divergence, args.divergence_figure):
        if path:
            draw(result, path)
