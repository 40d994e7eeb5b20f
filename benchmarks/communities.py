"""Communities and the power-law test: their accuracy, and their speed beside peers.

python benchmarks/communities.py blocks --case hard --dim 64
python benchmarks/communities.py email --data PUBLIC_DATA
python benchmarks/communities.py real --data PUBLIC_DATA
python benchmarks/communities.py speed --model MODEL --truth GENERATED_DATA
python benchmarks/communities.py power-law --data PUBLIC_DATA
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import best_seconds, options, show
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from hpcdiff import CascadeEmbedding, PairwiseEmbedding, generate_sbm, load_model, read_cascades
from hpcdiff.community.agreement import agreement
from hpcdiff.community.communities import communities
from hpcdiff.description.power_law import fit_power_law
from hpcdiff.graphs.sources import load_graph
from hpcdiff.io.storage.truth import read_truth
from hpcdiff.rng import stream_key
from hpcdiff.spread.cascades import Spread

Rows = Iterator[dict[str, Any]]

EMAIL_CASCADES, EMAIL_CUT, DEPARTMENTS = 5000, 0.05, 42


def estimator(args: argparse.Namespace, seed: int = 0) -> Any:
    kind = PairwiseEmbedding if args.pairwise else CascadeEmbedding
    return kind(seed=seed, **({"dim": args.dim} if args.dim else {}))


def scored(model: Any, k: int, truth: Any, network: Any) -> Rows:
    """Our three ways and, if the network is given, the four algorithms, against the truth."""
    ways = {
        "number chosen": {"network": network},
        f"k = {k}": {"k": k},
        f"k = {k}, vectors only": {"k": k, "vectors_only": True},
    }
    reports = {name: communities(model, truth=truth, **way).report for name, way in ways.items()}
    for name, report in reports.items():
        yield {"method": name} | report("communities", "ars", "ami")
    tables = (reports["number chosen"].get(f"pairwise_{score}", [])[2:] for score in ("ars", "ami"))
    for ars, ami in zip(*tables, strict=True):
        found = {key: ars[key] for key in ("method", "communities")}
        yield found | {"ars": ars["truth"], "ami": ami["truth"]}


def over_draws(rows: list[dict[str, Any]]) -> Rows:
    for method in dict.fromkeys(row["method"] for row in rows):
        k, ars, ami = np.transpose(
            [(r["communities"], r["ars"], r["ami"]) for r in rows if r["method"] == method]
        )
        yield {
            "method": method,
            "communities": f"{k.min():.0f}-{k.max():.0f}",
            "ars": ars.mean(),
            "least_ars": ars.min(),
            "ami": ami.mean(),
        }


def blocks(args: argparse.Namespace) -> Rows:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.h5")
        for seed in range(100, 100 + args.draws):
            generate_sbm(args.case, seed=seed, output=data)
            model = estimator(args, seed).fit(data)
            rows += scored(model, 100, data, data if args.network else None)
    return over_draws(rows)


def email(args: argparse.Namespace) -> Rows:
    folder = args.data / "email-eu-core"
    graph, rows = load_graph(folder / "email-Eu-core.txt"), []
    spread = Spread(graph, 1.0, delay=1.0, exponential=True, horizon=args.cut, random_starters=1)
    for seed in range(100, 100 + args.draws):
        parts, done = [], 0
        while done < EMAIL_CASCADES:
            batch = spread(stream_key(seed, "email"), done, EMAIL_CASCADES - done, ["cascades"])
            parts.append(batch.tables["cascades"])
            done += len(batch)
        events = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        model = estimator(args, seed).fit(events | {"node": graph.names(events["node"])})
        rows += scored(model, DEPARTMENTS, folder / "email-Eu-core-department-labels.txt", graph)
    return over_draws(rows)


def real(args: argparse.Namespace) -> Rows:
    """There is no truth here, so see how far models from different seeds agree."""
    for name in "memetracker", "twitter":
        data = read_cascades(args.data / name)
        first, *others = (communities(estimator(args, s).fit(data)) for s in range(args.draws))
        yield {
            "set": name,
            "communities": [found.k for found in (first, *others)],
            **first.report("nodes", "silhouette", "largest", "smallest"),
            "ami_with_first": [agreement(first.labels, other.labels)["ami"] for other in others],
        }


def speed(args: argparse.Namespace) -> Rows:
    """One thread each, from a model in memory. The peers are told the number."""
    model, block = load_model(args.model), read_truth(args.truth).block
    k, vectors = len(np.unique(block)), model.node_vectors
    methods = {
        "ours": lambda: communities(model, k, threads=1).labels,
        "ours-chosen": lambda: communities(model, threads=1).labels,
        "kmeans": lambda: KMeans(k, n_init=1, random_state=0).fit_predict(normalize(vectors)),
        "minibatch": lambda: MiniBatchKMeans(k, random_state=0).fit_predict(normalize(vectors)),
    }
    labels: dict[str, np.ndarray] = {}
    chosen = args.methods or methods
    rivals = {name: lambda n=name: labels.update({n: methods[n]()}) for name in chosen}
    with threadpool_limits(1):
        seconds = best_seconds(rivals, args.repeats)
    for name, found in labels.items():
        scores = {"communities": int(found.max()) + 1, **agreement(found, block)}
        yield {"method": name, "seconds": seconds[name], **scores}


def power_law(args: argparse.Namespace) -> Rows:
    """Clauset's test repeats the fit for each of 1,000 imitations; the peer is timed on one."""
    import powerlaw

    counts = np.diff(read_cascades(args.data / "memetracker").nodes.offset)
    fits: dict[str, Any] = {}

    def peer() -> None:
        fit = powerlaw.Fit(counts, discrete=True, verbose=False)
        fits["powerlaw, one fit"] = fit.power_law

    rivals = {
        "ours, one fit": lambda: fits.update({"ours, one fit": fit_power_law(counts, 0)}),
        "ours, whole test": lambda: fits.update({"ours, whole test": fit_power_law(counts)}),
        "powerlaw, one fit": peer,
    }
    for name, seconds in best_seconds(rivals, args.repeats).items():
        yield {
            "method": name,
            "seconds": seconds,
            "alpha": fits[name].alpha,
            "xmin": fits[name].xmin,
        }


def main() -> None:
    cases = {"blocks": blocks, "email": email, "real": real, "speed": speed, "power-law": power_law}
    parser = options(__doc__)
    parser.add_argument("study", choices=list(cases))
    parser.add_argument("--case", choices=["easy", "hard"], default="hard")
    parser.add_argument("--draws", type=int, default=5, help="fresh data sets or seeds")
    parser.add_argument("--dim", type=int, help="default: the model's")
    parser.add_argument("--pairwise", action="store_true", help="train the pairwise model")
    parser.add_argument("--network", action="store_true", help="run igraph's four on the blocks")
    parser.add_argument("--cut", type=float, default=EMAIL_CUT, help="of the email cascades")
    parser.add_argument("--model", type=Path, help="for speed: a trained model")
    parser.add_argument("--truth", type=Path, help="for speed: its data, from `generate sbm`")
    parser.add_argument("--methods", nargs="+", help="for speed: only these")
    args = parser.parse_args()
    for name in {"blocks": (), "speed": ("model", "truth")}.get(args.study, ("data",)):
        if getattr(args, name) is None:
            parser.error(f"{args.study} needs --{name}")
    show({args.study: list(cases[args.study](args))}, args)


if __name__ == "__main__":
    main()
