"""The cascade-layer trainer beside implicit and gensim, and on two ranks.

python benchmarks/training.py epochs --input easy --dims 16 64 256
python benchmarks/training.py learning
python benchmarks/training.py ranks --input skewed
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from harness import best_seconds, hpcdiff, options, show
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from inputs import skewed_cascades
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from hpcdiff import CascadeData, CascadeEmbedding, generate_sbm, read_cascades
from hpcdiff.io.storage.cascades import create_cascades

INPUTS: dict[str, Callable[[], CascadeData]] = {
    "easy": lambda: generate_sbm("easy")[0],
    "skewed": lambda: skewed_cascades(10_000_000),
    "local": lambda: generate_sbm(blocks=10_000, cascades=300_000, p_out=5e-8)[0],
}
ALS_SETTINGS = [(0.01, 1), (1, 10), (30, 10), (100, 40)]  # regularisation, confidence


def load(name: str) -> CascadeData:
    return INPUTS[name]() if name in INPUTS else read_cascades(name)


def responses(data: CascadeData) -> csr_matrix:
    """Cascades by nodes, in hpcdiff's row order, so that the peers gain its locality too."""
    rows = data.cascades
    return csr_matrix((np.ones(data.events, np.float32), rows.partner, rows.offset.astype("i4")))


def implicit_epochs(model: object, matrix: csr_matrix) -> list[float]:
    """The times between epoch ends, which leave out the peer's set-up."""
    ends: list[float] = []
    model.fit(matrix, show_progress=False, callback=lambda *_: ends.append(time.perf_counter()))
    return [later - earlier for earlier, later in pairwise(ends)]


def gensim_epochs(data: CascadeData, dim: int) -> list[float]:
    from gensim.models.doc2vec import Doc2Vec, TaggedDocument

    words = np.split(data.nodes.id[data.cascades.partner], data.cascades.offset[1:-1])
    corpus = [  # gensim cuts a document off at 10,000 words.
        TaggedDocument(list(nodes[start : start + 10_000]), [tag])
        for tag, nodes in enumerate(words)
        for start in range(0, len(nodes), 10_000)
    ]
    model = Doc2Vec(dm=0, vector_size=dim, min_count=1, sample=0, workers=1)
    model.build_vocab(corpus)
    start = time.perf_counter()
    model.train(corpus, total_examples=len(corpus), epochs=1)
    return [time.perf_counter() - start]


def epochs(args: argparse.Namespace) -> Iterator[dict]:
    """Millions of events a second, in each program's best epoch."""
    data = load(args.input)
    matrix = responses(data)
    for dim in args.dims:
        shared = {"factors": dim, "iterations": args.repeats + 1, "num_threads": 1}
        history = CascadeEmbedding(dim=dim, epochs=args.repeats + 1).fit(data).model_.history
        seconds = {
            "hpcdiff": [epoch["compute_seconds"] + epoch["wait_seconds"] for epoch in history[1:]],
            "als": implicit_epochs(AlternatingLeastSquares(**shared), matrix),
            "bpr": implicit_epochs(BayesianPersonalizedRanking(**shared), matrix),
        }
        if args.gensim:
            seconds["gensim"] = gensim_epochs(data, dim)
        rates = {name: data.events / min(times) / 1e6 for name, times in seconds.items()}
        yield {"dim": dim, **rates, "ratio": rates["hpcdiff"] / max(rates["als"], rates["bpr"])}


def learning(args: argparse.Namespace) -> Iterator[dict]:
    """Seconds until k-means on the normalised vectors reaches ARS 0.95, on fresh easy SBMs."""

    def first_to_reach(fit: Callable[[int], np.ndarray], blocks: np.ndarray) -> tuple[int, float]:
        for count in range(1, 9):
            labels = KMeans(100, n_init=3, random_state=0).fit_predict(normalize(fit(count)))
            if adjusted_rand_score(blocks, labels) >= 0.95:
                return count, best_seconds({"fit": partial(fit, count)}, args.repeats)["fit"]
        return 0, float("inf")

    for seed in args.seeds:
        data, truth = generate_sbm("easy", seed=seed)
        matrix = responses(data)

        def ours(count: int, data: CascadeData = data) -> np.ndarray:
            return CascadeEmbedding(dim=64, epochs=count).fit_transform(data)

        def als(l2: float, alpha: float, matrix: csr_matrix = matrix) -> Callable:
            def fit(count: int) -> np.ndarray:
                shared = {"iterations": count, "num_threads": 1, "random_state": 0}
                model = AlternatingLeastSquares(64, l2, alpha, **shared)
                model.fit(matrix, show_progress=False)
                return model.item_factors

            return fit

        needed, seconds = first_to_reach(ours, truth.block)
        tried = {key: first_to_reach(als(*key), truth.block) for key in ALS_SETTINGS}
        best = min(tried, key=lambda key: tried[key][1])
        yield {
            "seed": seed,
            "epochs": needed,
            "seconds": seconds,
            "als_l2_alpha": best,
            "als_iterations": tried[best][0],
            "als_seconds": tried[best][1],
            "ratio": tried[best][1] / seconds,
        }


def ranks(args: argparse.Namespace) -> Iterator[dict]:
    """One rank, two ranks and two threads, through the command line."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(args.input)
        if args.input in INPUTS:
            path = Path(folder, "data.h5")
            with create_cascades(path, load(args.input), {}):
                pass
        train = "train", path, "-o", Path(folder, "model.h5"), "--epochs", args.epochs
        layouts = [(1, 1), (2, 1), (1, 2)]
        runs = [
            [hpcdiff(*train, "--dim", args.dims[0], "--threads", t, ranks=r) for r, t in layouts]
            for _ in range(args.repeats)
        ]
    best = [min(reports, key=lambda r: r["train_seconds"]) for reports in zip(*runs, strict=True)]
    for report in best:
        yield {
            **{
                name: report[name] for name in ("ranks", "threads", "train_seconds", "wait_seconds")
            },
            "speedup": best[0]["train_seconds"] / report["train_seconds"],
            "peak_mib": report["peak_bytes"] // 2**20,
            "memory_share": report["peak_bytes"] / best[0]["peak_bytes"],
        }


if __name__ == "__main__":
    studies = {study.__name__: study for study in (epochs, learning, ranks)}
    parser = options(__doc__)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("--input", default="easy", help=f"{', '.join(INPUTS)} or a data file")
    parser.add_argument("--dims", type=int, nargs="+", default=[64])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--gensim", action="store_true", help="time gensim's DBOW too")
    args = parser.parse_args()
    threadpool_limits(1)
    show({args.study: list(studies[args.study](args))}, args)
