"""Virality: accuracy beside an independent baseline, and time beside an ordinary training run."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
from inputs import skewed_cascades
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import average_precision_score

from hpcdiff.durations import in_time_unit
from hpcdiff.forecast.virality.estimator import ViralityPredictor
from hpcdiff.forecast.virality.evaluation import evaluate_virality
from hpcdiff.forecast.virality.fitting import require_labels
from hpcdiff.forecast.virality.splits import Split, split_cascades
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.sources import import_data, read_cascades
from hpcdiff.memory import peak_memory
from hpcdiff.plots.virality import draw_divergence, draw_f1

PERCENTILES = (90, 92, 94, 96, 98)
# Files, reading options, windows, horizon, and when recording is taken to have stopped.
SETS: dict[str, tuple[str, dict[str, str], list[str], str, float | None]] = {
    "memetracker": ("memetracker", {"time_unit": "h"}, ["1h", "2h", "2.5h"], "7d", np.inf),
    "memetracker-watched": ("memetracker", {"time_unit": "h"}, ["1h"], "7d", None),
    "twitter": ("twitter", {"time_unit": "ms"}, ["10m", "1h", "2h"], "1d", None),
    "twitter-2d": ("twitter", {"time_unit": "ms"}, ["1h"], "2d", None),
    "pheme": (
        "pheme/posts.csv",
        {"cascade_column": "topic", "node_column": "user"},
        ["15m", "1h"],
        "1d",
        None,
    ),
}


def nine_features(early: Events, window: float) -> np.ndarray:
    rows = []
    for share in np.split(early.delay / window, early.offset[1:-1]):
        gaps = np.diff(share) if len(share) > 1 else np.ones(1)
        counts = [np.log(len(share)), sum(share <= 0.25), sum(share <= 0.5), sum(share > 0.75)]
        rows.append([*counts, share[-1], share.mean(), gaps[0], gaps.mean(), gaps.max()])
    return np.array(rows)


def training_set(split: Split) -> Events:
    return split.past.take(np.arange(split.labelled))


def extra_trees(split: Split, window: float, horizon: float) -> np.ndarray:
    """The reference baseline: extra trees from nine count and timing features to log growth."""
    early, test = training_set(split).first(window), split.test.first(window)
    growth = np.log(training_set(split).first(horizon).sizes / early.sizes)
    forest = ExtraTreesRegressor(200, min_samples_leaf=10, random_state=0)
    forest.fit(nine_features(early, window), growth)
    return test.sizes * np.exp(forest.predict(nine_features(test, window)))


def score_sizes(splits: list[Split], sizes: list[np.ndarray], horizon: float) -> dict[str, float]:
    ap, msle = [], []
    for split, size in zip(splits, sizes, strict=True):
        truth = split.test.first(horizon).sizes
        limits = np.percentile(training_set(split).first(horizon).sizes, PERCENTILES)
        virals = [truth > limit for limit in limits]
        ap.append([average_precision_score(v, size) if v.any() else np.nan for v in virals])
        msle.append(np.mean(np.log(size / truth) ** 2))
    known = np.ma.masked_invalid(ap).mean(axis=0)
    return {"ap": float(known.mean()), "msle": float(np.mean(msle))}


def accuracy(folder: Path, name: str, seed: int = 0) -> list[dict[str, Any]]:
    path, reading, windows, horizon, until = SETS[name]
    data = read_cascades(folder / path, **reading)
    result = evaluate_virality(
        data, windows, horizon, percentiles=PERCENTILES, until=until, seed=seed
    )
    events, unit, columns = Events.by_start(data), data.time_unit, result["predictions"]
    long = in_time_unit(horizon, unit)
    splits = split_cascades(events, require_labels(events, horizon, until, unit), long, "time", 0)
    rows = []
    for window in windows:
        theirs = [extra_trees(split, in_time_unit(window, unit), long) for split in splits]
        ours = [
            columns["size"][(columns["window"] == window) & (columns["period"] == period + 1)]
            for period in range(len(splits))
        ]
        reference = score_sizes(splits, theirs, long)
        scores = {"extra trees": reference}
        scores |= {row["predictor"]: row for row in result["scores"] if row["window"] == window}
        scores["default, ranked by size"] = score_sizes(splits, ours, long)
        rows += [
            {"data": name, "window": window, "predictor": predictor}
            | {"ap": score["ap"], "ap_gain": score["ap"] / reference["ap"] - 1}
            | {"msle": score["msle"], "msle_gain": 1 - score["msle"] / reference["msle"]}
            for predictor, score in scores.items()
        ]
    return rows


def virality_study(data: Path, figures: Path | None = None) -> dict[str, Any]:
    """The talk's study, on MemeTracker: F1 at percentiles 90 to 99 for three windows."""
    path, reading, windows, horizon, _ = SETS["memetracker"]
    result = evaluate_virality(data / path, windows, horizon, **reading)
    if figures is not None:
        draw_f1(result, figures / "virality-f1.png")
        draw_divergence(result, figures / "virality-divergence.png")
    return result("periods", "scores", "gain_over_bl", "calibration")


def timing(folder: Path, repeats: int) -> dict[str, float]:
    """Whole commands on MemeTracker, start-up included."""
    with tempfile.TemporaryDirectory() as scratch:
        data, model, predictor = (Path(scratch, f"{n}.h5") for n in ("data", "model", "predictor"))
        import_data(folder / "memetracker", data, time_unit="h")
        spans = "--window", "1h", "--horizon", "7d"
        commands = {
            "train": ("train", data, "-o", model),
            "fit": ("virality", "fit", data, *spans, "-o", predictor),
            "evaluate": ("virality", "evaluate", data, *spans),
            "predict": ("virality", "predict", predictor, data, "-o", Path(scratch, "scores.csv")),
        }
        rivals = {name: partial(harness.hpcdiff, *words) for name, words in commands.items()}
        seconds = harness.best_seconds(rivals, repeats)
    runs = (seconds["fit"] + seconds["evaluate"]) / seconds["train"]
    return seconds | {"fit_and_evaluate_in_training_runs": runs}


def scale(events: int, repeats: int) -> dict[str, float]:
    data, predictor = skewed_cascades(events), ViralityPredictor("1h", "7d")
    rivals = {"fit": partial(predictor.fit, data), "predict": partial(predictor.predict, data)}
    seconds = harness.best_seconds(rivals, repeats)
    return {"events": data.events, "nodes": len(data.nodes), **seconds, "peak_bytes": peak_memory()}


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("case", choices=["accuracy", "study", "time", "scale"])
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--seed", type=int, default=0, help="of the accuracy case")
    parser.add_argument("--figures", type=Path, help="folder for the study's figures")
    parser.add_argument("--events", type=int, default=1_000_000, help="of the scale case")
    args = parser.parse_args()
    if args.data is None and args.case != "scale":
        parser.error("this case needs --data")
    cases = {
        "accuracy": lambda: {
            "accuracy": [row for name in args.sets for row in accuracy(args.data, name, args.seed)]
        },
        "study": lambda: virality_study(args.data, args.figures),
        "time": lambda: timing(args.data, args.repeats),
        "scale": lambda: scale(args.events, args.repeats),
    }
    harness.show(cases[args.case](), args)


if __name__ == "__main__":
    main()
