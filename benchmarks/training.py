"""The cascade-layer trainer beside tuned ALS, in time to an equally good result, and on two ranks.

python benchmarks/training.py recall --data FOLDER --figure recall.png
python benchmarks/training.py recall --inputs 10000000
python benchmarks/training.py ranks --inputs 3000000
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import hpcdiff, options, show
from implicit.cpu.als import AlternatingLeastSquares
from inputs import structured_cascades
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from hpcdiff import CascadeData, CascadeEmbedding, import_data, read_cascades
from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.plots.figure import new_figure

ALS_SETTINGS, ALS_ITERATIONS = [(30, 10), (100, 30)], (3, 5, 10)  # regularisation, confidence
MOST_SCORES = 3e8  # Beyond these, recall is measured on a sample of the cascades.


def load(name: str, folder: Path) -> CascadeData:
    if name.isdecimal():
        return structured_cascades(int(name))
    if not (threads := folder / name / "cascades.txt").exists():
        return read_cascades(folder / name)
    events = []
    for thread, line in enumerate(threads.read_text().splitlines()):
        root, _, rest = line.partition(" ")  # The root has no time, so it takes the first one.
        answers = [answer.split() for answer in rest.split(",") if answer.strip()]
        events += [(thread, user, float(at)) for user, at in [(root, answers[0][1]), *answers]]
    return read_cascades(
        dict(zip(("cascade", "node", "time"), zip(*events, strict=True), strict=True))
    )


class Split:
    """A tenth of the responses hidden, never a cascade's first. Rows are those of `known`."""

    def __init__(self, data: CascadeData, seed: int) -> None:
        rng, rows = np.random.default_rng(seed), data.cascades
        cascade = np.arange(len(rows)).repeat(np.diff(rows.offset))
        hidden = rng.random(data.events) < 0.1
        hidden[rows.offset[:-1]] = False
        kept = cascade[~hidden], rows.partner[~hidden], data.time[~hidden]
        self.known = known = build_cascades(np.arange(len(rows)), np.arange(len(data.nodes)), *kept)
        ones, own = np.ones(known.events, np.float32), known.cascades
        self.matrix = csr_matrix((ones, own.partner, own.offset.astype("i4")))
        wanted = csr_matrix((hidden, (cascade, rows.partner)))[own.id.astype(int)]
        wanted.eliminate_zeros()
        asked = rng.permutation(np.flatnonzero(np.diff(wanted.indptr)))
        self._asked = asked[: int(MOST_SCORES / len(data.nodes))]
        self._hidden = wanted[self._asked].nnz  # A node that was never seen is a miss.
        self._wanted = wanted[:, known.nodes.id.astype(int)]

    def recall(self, cascades: np.ndarray, nodes: np.ndarray, bonus: np.ndarray | int = 0) -> float:
        hits = 0
        for rows in np.array_split(self._asked, 1 + len(self._asked) * len(nodes) // 2**24):
            scores = cascades[rows] @ nodes.T + bonus
            scores[self.matrix[rows].nonzero()] = -np.inf
            top = np.argpartition(scores, -20)[:, -20:]
            hits += self._wanted[rows.repeat(20), top.ravel()].sum()
        return hits / self._hidden


def als_points(split: Split) -> Iterator[tuple[float, float]]:
    """Seconds and recall at each setting and number of iterations."""
    for l2, alpha in ALS_SETTINGS:
        model = AlternatingLeastSquares(128, l2, alpha, num_threads=1, random_state=0)
        seconds = 0.0
        for model.iterations in np.diff([0, *ALS_ITERATIONS]).tolist():
            ends: list[float] = []  # The peer times its own iterations, without its set-up.
            model.fit(split.matrix, False, lambda _, spent, __, ends=ends: ends.append(spent))
            seconds += sum(ends)
            yield seconds, split.recall(model.user_factors, model.item_factors)


def our_point(split: Split, epochs: int | None) -> tuple[float, float, int]:
    fitted = CascadeEmbedding(epochs=epochs).fit(split.known)
    arrays, power = fitted.model_.arrays, fitted.model_.parameters["power"]
    bonus = arrays["nodes/offset"] + power * np.log(arrays["nodes/events"], dtype=np.float32)
    found = split.recall(arrays["cascades/vector"], arrays["nodes/vector"], bonus)
    return fitted.report_["train_seconds"], found, fitted.report_["epochs"]


def recall(args: argparse.Namespace) -> Iterator[dict]:
    """Recall@20 is a mean over splits, and each time is the best."""
    with new_figure(args.figure, len(args.inputs), 4, (3.4, 3.1)) as (_, panels):
        for name, axes in zip(args.inputs, panels, strict=True):
            data, peer, ours, popular = load(name, args.data), [], [], []
            for seed in range(args.repeats):
                split = Split(data, seed)
                peer.append(list(als_points(split)))
                ours.append([our_point(split, n) for n in [2, 4, 6] * bool(args.figure) + [None]])
                counts = np.diff(split.known.nodes.offset).astype(np.float32)[:, None]
                popular.append(split.recall(np.ones((len(data.cascades), 1), np.float32), counts))
            (als_seconds, als), (seconds, found) = (
                (np.min(points, axis=0)[:, 0], np.mean(points, axis=0)[:, 1])
                for points in (peer, ours)
            )
            for at, (l2, alpha) in enumerate(ALS_SETTINGS):
                own = slice(3 * at, 3 * at + 3)
                axes.plot(als_seconds[own], als[own], "s--", label=f"ALS {l2}, {alpha}")
            axes.plot(seconds, found, "o-", color="black", label="hpcdiff")
            axes.set(title=name, xlabel="seconds on one core", ylabel="Recall@20", xlim=(0, None))
            enough = als_seconds[als >= 0.99 * als.max()].min()
            yield {
                "data": name,
                "popularity": np.mean(popular),
                "als": als.max(),
                "hpcdiff": found[-1],
                "recall_ratio": found[-1] / als.max(),
                "als_seconds": enough,
                "seconds": seconds[-1],
                "speed_ratio": enough / seconds[-1],
                "exchanges": max(points[-1][2] for points in ours),
            }
        panels[0].legend()


def ranks(args: argparse.Namespace) -> Iterator[dict]:
    """One rank, two ranks and two threads, through the command line."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.h5")
        import_data(load(args.inputs[0], args.data), path)
        train = "train", path, "-o", Path(folder, "model.h5")
        layouts = [(1, 1), (2, 1), (1, 2)]
        runs = [
            [hpcdiff(*train, "--threads", t, ranks=r) for r, t in layouts]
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
    studies = {study.__name__: study for study in (recall, ranks)}
    parser = options(__doc__)
    parser.add_argument("study", choices=list(studies))
    real = ["memetracker", "twitter", "android", "christianity"]
    parser.add_argument("--inputs", nargs="+", default=real, help="sets in --data, or event counts")
    parser.add_argument("--figure", type=Path, help="draw recall against seconds")
    args = parser.parse_args()
    threadpool_limits(1)
    show({args.study: list(studies[args.study](args))}, args)
