"""The network that a model spreads over."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: int
    offset: np.ndarray
    target: np.ndarray
    directed: bool

    @classmethod
    def from_edges(cls, nodes: int, source: Any, target: Any, *, directed: bool) -> "Graph":
        source, target = np.asarray(source, np.int64), np.asarray(target, np.int64)
        key = source << 32 | target
        if not directed:
            key = np.concatenate([key, target << 32 | source])
        key.sort()
        offset = np.searchsorted(key, np.arange(nodes + 1) << 32)
        return cls(nodes, offset, key.astype(np.int32), directed)
