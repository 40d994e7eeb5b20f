"""The influence and selectivity model: its speed beside ALS, and the networks that it recovers.

python benchmarks/pairwise.py speed
python benchmarks/pairwise.py recovery --data PUBLIC_DATA
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import hpcdiff, options, show
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits
from training import implicit_epochs, responses

from hpcdiff import CascadeData, PairwiseEmbedding, generate_sbm, read_cascades, strongest_edges
from hpcdiff.graphs.sources import load_graph

Links = list[tuple[str, str]]


def speed(args: argparse.Namespace) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "easy.h5")
        matrix = responses(generate_sbm("easy", output=path)[0])
        train = "train", path, "-o", Path(folder, "model.h5"), "--model", "pairwise", "--dim", 64
        runs = [
            [hpcdiff(*train, "--epochs", 30, "--threads", threads) for threads in (1, 2)]
            for _ in range(args.repeats)
        ]
    peer = AlternatingLeastSquares(64, iterations=args.repeats + 1, num_threads=1)
    als = min(implicit_epochs(peer, matrix))
    best = [min(reports, key=lambda r: r["train_seconds"]) for reports in zip(*runs, strict=True)]
    for report in best:
        seconds = report["train_seconds"] / report["epochs"]
        yield {
            "threads": report["threads"],
            "epoch_seconds": seconds,
            "als_seconds_one_thread": als,
            "ratio": als / seconds,
            "speedup": best[0]["train_seconds"] / report["train_seconds"],
            "peak_mb": report["peak_bytes"] // 10**6,
        }


def who_preceded_whom(data: CascadeData, top: int) -> Links:
    """The ordered pairs in which the first was most often strictly earlier."""
    nodes, rows = len(data.nodes), data.cascades
    counts = np.zeros((nodes, nodes), np.int32)
    for start, end in zip(rows.offset[:-1], rows.offset[1:], strict=True):
        members, time = rows.partner[start:end], data.time[start:end]
        counts[np.ix_(members, members)] += time[:, None] < time
    pairs = np.flatnonzero(counts)
    source, target = np.divmod(
        pairs[np.argsort(-counts.ravel()[pairs], kind="stable")[:top]], nodes
    )
    return list(zip(data.nodes.id[source], data.nodes.id[target], strict=True))


def networks(folder: Path | None) -> Iterator[tuple[str, CascadeData, set, float | None]]:
    """Name, cascades, true links and the window for which the cascades were watched."""
    for name in ("netinf", "infopath") if folder else ():
        graph = load_graph(Path(folder, name, "example-network.txt"), directed=True)
        links = set(zip(graph.names(graph.source()), graph.names(graph.target), strict=True))
        yield name, read_cascades(Path(folder, name, "example-cascades.txt")), links, None
    data, truth = generate_sbm("easy")
    ends = np.concatenate([truth.id, truth.unreached_id])[truth.edges].tolist()
    yield "easy SBM", data, {(u, v) for u, v in ends} | {(v, u) for u, v in ends}, 0.45


def recovery(args: argparse.Namespace) -> Iterator[dict]:
    """Each method lists half as many links as are true, as many, and twice as many."""
    for name, data, true, window in networks(args.data):
        edges = strongest_edges(PairwiseEmbedding(window=window).fit(data).model_, 2 * len(true))
        listed = {
            "model": list(zip(edges["source"], edges["target"], strict=True)),
            "count": who_preceded_whom(data, 2 * len(true)),
        }
        for top in len(true) // 2, len(true), 2 * len(true):
            row = {"network": name, "true": len(true), "listed": top}
            for method, links in listed.items():
                hits = len(true.intersection(links[:top]))
                row |= {f"{method}_precision": hits / top, f"{method}_recall": hits / len(true)}
            yield row


if __name__ == "__main__":
    studies = {study.__name__: study for study in (speed, recovery)}
    parser = options(__doc__)
    parser.add_argument("study", choices=list(studies))
    args = parser.parse_args()
    threadpool_limits(1)
    show({args.study: list(studies[args.study](args))}, args)
