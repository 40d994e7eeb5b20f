"""T-BaSIC: the fit beside DuckDB's load, the forecast beside plain AsIC, and the gains.

The cases `fit` and `forecast` need a folder from `hpcdiff generate posts`.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np

from hpcdiff.simulation.engine import run_prepared
from hpcdiff.simulation.model import Batch
from hpcdiff.spread.cascades import Spread
from hpcdiff.tbasic.attributes import HOUR, History
from hpcdiff.tbasic.corpus import read_corpus
from hpcdiff.tbasic.diffusion import TopicSpread, edge_probabilities, observe
from hpcdiff.tbasic.evaluation import evaluate_tbasic
from hpcdiff.tbasic.generator import generate_posts
from hpcdiff.tbasic.model import load_fitted
from hpcdiff.tbasic.settings import seconds
from hpcdiff.tbasic.topics import posted_topics

_LOAD = """
import sys, time, duckdb
start = time.perf_counter()
for table, path in zip("ab", sys.argv[1:]):
    duckdb.execute(f"CREATE TABLE {table} AS FROM read_csv(?)", [path])
print(time.perf_counter() - start)
"""
_FIT = """
import sys
from hpcdiff.cli.main import main
from hpcdiff.memory import peak_memory
main(["tbasic", "fit", "--posts", sys.argv[1], "--follows", sys.argv[2], *sys.argv[3:]])
print(peak_memory())
"""


def last_number(script: str, *args: object) -> float:
    command = [sys.executable, "-c", script, *map(str, args)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


def fit(args: Any) -> dict[str, Any]:
    """Our time includes starting Python; DuckDB's does not."""
    files = args.folder / "posts.csv", args.folder / "follows.csv"
    topics = ["--topics", args.folder / "topics.csv"] if args.keywords else []
    loads, fits, peaks = [], [], []
    for _ in range(args.repeats):
        loads.append(last_number(_LOAD, *files))
        start = time.perf_counter()
        peaks.append(last_number(_FIT, *files, *topics))
        fits.append(time.perf_counter() - start)
    return {
        "duckdb_seconds": min(loads),
        "fit_seconds": min(fits),
        "times_duckdb": min(fits) / min(loads),
        "peak_gb": max(peaks) / 1e9,
    }


def forecast(args: Any) -> dict[str, Any]:
    """Plain AsIC has the same first users, horizon, mean probability and mean delay."""
    corpus = read_corpus(args.folder / "posts.csv", args.folder / "follows.csv")
    topics, truth, graph = (
        posted_topics(corpus),
        load_fitted(args.folder / "truth.h5"),
        corpus.graph,
    )
    history = History(corpus, topics, seconds(truth.settings["history"]))
    outset = observe(corpus, topics.posts(0), 1, None)
    start = time.perf_counter()
    runner = TopicSpread(graph, history, 0, outset, truth)
    runner(0, 0, 1, [])
    report: dict[str, Any] = {"set_up_seconds": time.perf_counter() - start}
    everyone = history.profiles(np.arange(graph.nodes, dtype=np.int32), 0, outset.start)
    chances = edge_probabilities(graph, everyone, truth.weights).mean(axis=0)
    plain = {
        "delay": truth.delay_scale * (1 - everyone.activity.mean()),
        "exponential": True,
        "horizon": seconds(truth.settings["horizon"]) / HOUR,
        "starters": outset.user,
    }

    def reached(key: int, first: int, count: int, _: Any) -> Batch:
        sizes, user, _ = runner.adoptions(key, first, count)
        return Batch({"size": sizes}, totals={"reach": np.bincount(user, minlength=graph.nodes)})

    rivals = {
        "tbasic": (runner, ["new"]),
        "asic_one_p": (Spread(graph, chances.mean(), **plain), []),
        "asic_p_per_edge": (Spread(graph, chances, **plain), []),
    }
    calls = {
        name: partial(run_prepared, timed, args.runs, 0, record)
        for name, (timed, record) in rivals.items()
    }
    best, rates = harness.best_seconds(calls, args.repeats), {}
    for name, (timed, _) in rivals.items():
        runs = reached if timed is runner else timed
        reach = run_prepared(runs, args.runs, 0, ["reach"]).totals["reach"]
        rates[name] = reach @ graph.out_degree() / best[name]
    report["million_edges_per_second"] = {name: rate / 1e6 for name, rate in rates.items()}
    report["share_of"] = {name: rates["tbasic"] / rates[name] for name in list(rates)[1:]}
    return report


def gains(args: Any) -> dict[str, Any]:
    """Overall gains, as means over seeds, from topics that fade fast to ones that last."""
    rows = []
    for intercept, first_users in args.regimes:
        found = []
        for seed in range(args.repeats):
            made = generate_posts(
                weights={"intercept": intercept}, first_users=first_users, seed=seed
            )
            report = evaluate_tbasic(made.posts, made.follows).report
            found.append({row["forecast"]: row["gain_overall"] for row in report["forecasts"]})
        means = {
            name: np.mean([each[name] for each in found]) for name in found[0] if name != "lag"
        }
        worst = min(each["tbasic"] for each in found)
        rows.append({"intercept": intercept, "first_users": first_users, **means, "worst": worst})
    return {"gains": rows}


def pheme(args: Any) -> dict[str, Any]:
    files = args.data / "pheme/posts.csv", args.data / "pheme/follows.csv"
    return evaluate_tbasic(*files, bin="1h").report


if __name__ == "__main__":
    cases = {case.__name__: case for case in (fit, forecast, gains, pheme)}
    parser = harness.options(__doc__)
    parser.add_argument("case", choices=list(cases))
    parser.add_argument("folder", nargs="?", type=Path, help="from `hpcdiff generate posts`")
    parser.add_argument("--keywords", action="store_true", help="fit by keywords, not by labels")
    parser.add_argument("--runs", type=int, default=2000)
    parser.set_defaults(regimes=[(-4.2, 100), (-4.0, 100), (-3.9, 30)])
    arguments = parser.parse_args()
    harness.show(cases[arguments.case](arguments), arguments)
