"""Competing topics on one core: beside the same algorithms in plain Python, and at scale."""

import gc
import random
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import plain_topics
from harness import best_seconds, hpcdiff, options, show

from hpcdiff.graphs.sources import load_graph
from hpcdiff.simulation.engine import simulate
from hpcdiff.topics.analysis import analyse_topics
from hpcdiff.topics.model import PRESETS

SMALL_WORLD = "watts-strogatz:{},20,0.1"


def beside_python(name: str, preset: str, duration: float, repeats: int) -> dict[str, Any]:
    graph, found = load_graph(name), {}
    follows = [row.tolist() for row in np.split(graph.target, graph.offset[1:-1])]
    given = {"preset": preset, "duration": duration, "warm_up": 0, "cool_down": 0}
    recorded = simulate("topics", graph, record=["tweets"], **given)
    table = recorded.table("tweets", codes=True)
    made = list(zip(*(table[key].tolist() for key in ("user", "topic", "time")), strict=True))

    def python() -> None:
        tweets = plain_topics.tweets(follows, recorded.points[0], random.Random(0))
        found["peaks"] = [row[0] for row in plain_topics.measures(tweets).values()]

    rivals = {
        "python": python,
        "hpcdiff": lambda: simulate("topics", graph, **given),
        "python_analysis": lambda: found.update(graphs=plain_topics.graphs(follows, made)),
        "hpcdiff_analysis": lambda: found.update(analysis=analyse_topics(recorded)),
    }
    cost = {key: 1e9 * value / len(made) for key, value in best_seconds(rivals, repeats).items()}
    ours = found["analysis"].topics
    if ours["giant_share"].tolist() != [found["graphs"][topic][-2][1] for topic in ours["topic"]]:
        raise SystemExit("the two analyses disagree")
    return {
        "preset": preset,
        "python_median_peak": np.median(found["peaks"]),
        "median_peak": np.median(ours["peak"]),
        **{f"{rival}_ns": each for rival, each in cost.items()},
        "ratio": cost["python"] / cost["hpcdiff"],
        "analysis_ratio": cost["python_analysis"] / cost["hpcdiff_analysis"],
    }


def at_scale(users: int, preset: str, duration: float) -> dict[str, Any]:
    """The two commands as a user runs them, start-up and files included."""
    with tempfile.TemporaryDirectory() as folder:
        run, start = Path(folder, "run.h5"), time.perf_counter()
        given = "--preset", preset, "--graph", SMALL_WORLD.format(users), "--duration", duration
        hpcdiff("simulate", "topics", *given, "-o", run)
        middle = time.perf_counter()
        tweets = hpcdiff("topics", "analyse", run, "-o", Path(folder, "topics.csv"))["tweets"]
        end = time.perf_counter()
    return {
        "preset": preset,
        "users": users,
        "tweets": tweets,
        "simulate_seconds": middle - start,
        "analyse_seconds": end - middle,
        "ns_per_tweet": 1e9 * (end - start) / tweets,
        "peak_gib": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20,
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--preset", action="append", choices=list(PRESETS))
    parser.add_argument("--graph", default=SMALL_WORLD.format(10_000), help="for the comparison")
    parser.add_argument("--scale", type=int, nargs="+", metavar="USERS", help="time whole commands")
    parser.add_argument("--duration", type=float, help="default: 60, or 1200 with --scale")
    args = parser.parse_args()
    gc.disable()  # Collections would only slow the Python side.
    presets = args.preset or list(PRESETS)
    if args.scale:
        cases = [
            at_scale(n, preset, args.duration or 1200) for n in args.scale for preset in presets
        ]
    else:
        cases = [beside_python(args.graph, p, args.duration or 60, args.repeats) for p in presets]
    show({"cases": cases}, args)


if __name__ == "__main__":
    main()
