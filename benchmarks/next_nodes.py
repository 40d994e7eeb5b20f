"""`next predict` beside implicit's ALS: recall on cascades that neither has seen, and speed.

python benchmarks/next_nodes.py --data PUBLIC_DATA
"""

from pathlib import Path

import numpy as np
from harness import best_seconds, options, show
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from hpcdiff import CascadeEmbedding, predict_next, read_cascades

SETS = "memetracker", "twitter", "android", "christianity"
ALS_SETTINGS = (30, 10), (100, 30)  # regularisation, confidence
TOP, NEW_SHARE, HIDDEN_SHARE = 20, 0.2, 0.1


def compare(path: Path, repeats: int) -> dict[str, object]:
    data, rng = read_cascades(sorted(path.glob("cascade*.txt")) or path), np.random.default_rng(0)
    rows, shape = data.cascades, (len(data.cascades), len(data.nodes))
    cascade, node = np.repeat(np.arange(len(rows)), np.diff(rows.offset)), rows.partner
    new = (rng.random(len(rows)) < NEW_SHARE)[cascade]
    hidden = new & (rows.delay > 0) & (rng.random(data.events) < HIDDEN_SHARE)
    past, shown = (
        read_cascades({"cascade": cascade[kept], "node": node[kept], "time": data.time[kept]})
        for kept in (~new, new & ~hidden)
    )
    known, given = (
        csr_matrix((np.ones(kept.sum(), np.float32), (cascade[kept], node[kept])), shape)
        for kept in (~new, new & ~hidden)
    )
    asked = np.unique(cascade[new])
    given = given[asked]

    def recall(cascades: np.ndarray, nodes: np.ndarray) -> float:
        lists = np.full((len(rows), TOP), -1)
        lists[cascades] = nodes
        return float((node[hidden] == lists[cascade[hidden]].T).sum() / hidden.sum())

    def ask(peer: AlternatingLeastSquares) -> np.ndarray:
        return peer.recommend(asked, given, TOP, recalculate_user=True)[0]

    model, peers = CascadeEmbedding().fit(past), {}
    for penalty, confidence in ALS_SETTINGS:
        peer = AlternatingLeastSquares(
            128, penalty, confidence, iterations=10, num_threads=1, random_state=0
        )
        peer.fit(known, show_progress=False)
        peers[recall(asked, ask(peer))] = peer
    found = predict_next(model, shown)
    popular = np.argsort(-np.asarray(known.sum(axis=0))[0], kind="stable")
    unseen = [popular[~np.isin(popular, row.indices)][:TOP] for row in given]
    rivals = {
        "seconds": lambda: predict_next(model, shown, threads=1),
        "als_seconds": lambda: ask(peers[max(peers)]),
    }
    return {
        "set": path.name,
        "cascades": len(asked),
        "hidden": int(hidden.sum()),
        "recall": recall(found.cascade_ids.astype(int), found.node_ids.astype(int)[found.nodes]),
        "als_recall": max(peers),
        "popularity_recall": recall(asked, np.array(unseen)),
        **best_seconds(rivals, repeats),
    }


def main() -> None:
    parser = options(__doc__)
    args = parser.parse_args()
    if args.data is None:
        parser.error("give --data")
    with threadpool_limits(1):
        show({"new_cascades": [compare(args.data / name, args.repeats) for name in SETS]}, args)


if __name__ == "__main__":
    main()
