"""Awkward data, each shape written as events, a follower graph, posts and call records."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from inputs import skewed_events

from hpcdiff.io.tables.writer import write_table

_DAYS = 60
_LONG_ID = "https://example.org/nachrichten/région/2024/a-long-headline-that-ids-all-share?id="
_SWEEP = """model = "ic"
runs = 100
parameters = {graph = "follows.csv", p = "weighted-cascade", start_by = "degree"}
grid = {starters = [1, 10, 100]}
"""


def _members(shape: str, events: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each event's cascade and node."""
    cascade, node, _ = skewed_events(events, seed=1).values()
    some = rng.random(events)
    if shape == "hubs":  # Ten nodes are in every cascade, or nearly.
        node = np.where(some < 0.3, node % 10, node)
    elif shape == "tiny":
        cascade = rng.integers(events // 3, size=events)
    elif shape == "giant":  # Half the events, each at a node of its own.
        cascade = np.where(some < 0.5, 0, cascade)
        node = np.where(some < 0.5, np.arange(events) // 2 * 2 + (some < 0.25), node)
    return cascade, node


def write_shape(shape: str, events: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    cascade, node = _members(shape, events, rng)
    start = 1_700_000_000 + rng.integers(_DAYS * 86_400, size=cascade.max() + 1)
    start[0] = start.min()
    time = start[cascade] + rng.lognormal(8, 1.5, events).astype(np.int64)
    # Each event has a source: an earlier event of its cascade, or any event for the first.
    order = np.lexsort((time, cascade))
    cascade, node, time = cascade[order], node[order], time[order]
    first = np.searchsorted(cascade, cascade)
    earlier = np.arange(events) - first
    parent = np.where(earlier, first + rng.random(events) * earlier, rng.permutation(events))
    order = np.argsort(time, kind="stable")

    def ids(codes: np.ndarray) -> pa.Array:
        text = pa.array(codes[order]).cast(pa.string())
        return pc.binary_join_element_wise(_LONG_ID, text, "") if shape == "long-ids" else text

    cascade, node, source = ids(cascade), ids(node), ids(node[parent.astype(np.int64)])
    time, seconds = time[order], rng.integers(1, 300, events)
    words = (pa.array(rng.zipf(1.5, events) % 5000).cast(pa.string()) for _ in range(3))
    text = pc.binary_join_element_wise("news", *words, " w")
    tables = {
        "events": {"cascade": cascade, "node": node, "time": time},
        "follows": {"follower": node, "followee": source},
        "posts": {"user": node, "time": time, "topic": cascade, "text": text, "mentions": source},
        "calls": {"caller": source, "callee": node, "start": time, "duration": seconds},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        write_table(folder / f"{name}.csv", columns)
    (folder / "node.txt").write_text(node[0].as_py(), encoding="utf-8")
    (folder / "topic.txt").write_text(cascade[events // 2].as_py(), encoding="utf-8")
    (folder / "sweep.toml").write_text(_SWEEP)
