"""Candidate arcs, and what is believed of each."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hpcdiff.network.events import offsets

# As belief_t in ext/network/vectorised/beliefs.pxi.
_BELIEFS = "evidence", "chance", "mean", "responses", "trials", "waited"
BELIEF = np.dtype([(name, np.float32) for name in _BELIEFS])


def keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """One number for each arc, which sorts by target and then by source."""
    return target.astype(np.int64) << 32 | source


def find(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The place of each of `wanted` in the sorted `among`, or -1."""
    place = np.searchsorted(among, wanted)
    return np.where(np.append(among, -1)[place] == wanted, place, -1)


@dataclass
class Arcs:
    nodes: int
    key: np.ndarray  # rising
    belief: np.ndarray

    @classmethod
    def unknown(cls, nodes: int, key: np.ndarray) -> Self:
        return cls(nodes, key, np.zeros(len(key), BELIEF))

    def __len__(self) -> int:
        return len(self.key)

    @cached_property
    def source(self) -> np.ndarray:
        return self.key.astype(np.int32)

    @cached_property
    def target(self) -> np.ndarray:
        return (self.key >> 32).astype(np.int32)

    @cached_property
    def offset(self) -> np.ndarray:
        return offsets(np.bincount(self.target, minlength=self.nodes))

    @cached_property
    def reverse(self) -> tuple[np.ndarray, np.ndarray]:
        """The arcs whose reverse is among these too, and that reverse."""
        turned = keys(self.target, self.source)
        order = np.argsort(self.source.astype(np.min_scalar_type(self.nodes)), kind="stable")
        reverse = find(turned[order], self.key)
        return reverse[reverse >= 0], order[reverse >= 0]

    def believing(self, belief: np.ndarray) -> Self:
        arcs = copy.copy(self)  # It keeps what is cached.
        arcs.belief = belief
        return arcs

    def only(self, kept: np.ndarray) -> Arcs:
        return Arcs(self.nodes, self.key[kept], self.belief.compress(kept))

    def joined(self, *more: np.ndarray) -> Arcs:
        """With these arcs too, of which nothing is believed yet."""
        both = np.sort(np.concatenate([self.key, *more]))
        arcs = Arcs.unknown(self.nodes, both[np.diff(both, prepend=-1) > 0])
        arcs.belief[np.searchsorted(arcs.key, self.key)] = self.belief
        return arcs
