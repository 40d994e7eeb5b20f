"""The centres most like each point, by cosine, with the same result on any number of threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from hpcdiff.parallel.threads import in_threads

_BLOCK_CELLS = 1 << 18  # A block of similarities stays in the second-level cache.
_LEAST_BLOCK_ROWS = 128
_EXACT_PAIRS = 2e8
_PIVOTS = 256
_SHORTLIST = 512

type _Task = tuple[slice | np.ndarray, np.ndarray | None]  # points, and the centres they see


def directions(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one. Rows of zeros stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / np.where(lengths > 0, lengths, 1)[:, None]


@dataclass(frozen=True)
class Matches:
    """A row for each point, the best match first."""

    centre: np.ndarray
    similarity: np.ndarray
    own_similarity: np.ndarray  # to the centre that was left out of the search


@dataclass(frozen=True)
class Search:
    threads: int | None
    rng: np.random.Generator

    def nearest(
        self,
        points: np.ndarray,
        centres: np.ndarray,
        own: np.ndarray | None = None,
        top: int = 1,
        bonus: np.ndarray | None = None,
        exact: bool = False,
    ) -> Matches:
        """Each point's `top` best centres, leaving out its `own`.

        A centre's `bonus` is added to its similarities, but not to `own_similarity`.
        """
        count = len(points)
        found = Matches(
            np.empty((count, top), np.int32),
            np.empty((count, top), np.float32),
            np.zeros(count, np.float32),
        )

        def search(task: _Task) -> None:
            rows, shortlist = task
            block = points[rows]
            scores = block @ (centres if shortlist is None else centres[shortlist]).T
            each_row = np.arange(len(block))
            if own is not None and shortlist is None:
                found.own_similarity[rows] = scores[each_row, own[rows]]
                scores[each_row, own[rows]] = -np.inf
            elif own is not None and shortlist is not None:
                found.own_similarity[rows] = np.einsum("ij,ij->i", block, centres[own[rows]])
                place = np.searchsorted(shortlist, own[rows]) % len(shortlist)
                listed = shortlist[place] == own[rows]
                scores[listed, place[listed]] = -np.inf
            if bonus is not None:
                scores += bonus if shortlist is None else bonus[shortlist]
            for rank in range(top):
                best = scores.argmax(axis=1)
                found.centre[rows, rank] = best if shortlist is None else shortlist[best]
                found.similarity[rows, rank] = scores[each_row, best]
                scores[each_row, best] = -np.inf

        in_threads(search, self._tasks(points, centres, exact), threads=self.threads)
        return found

    def _tasks(self, points: np.ndarray, centres: np.ndarray, exact: bool) -> list[_Task]:
        """In a large search that need not be exact, a point sees only the centres near its pivot.

        Pivots are drawn anew for each search, so a centre missed once is found later.
        """
        if exact or len(centres) <= 2 * _SHORTLIST or len(points) * len(centres) <= _EXACT_PAIRS:
            return [(rows, None) for rows in _blocks(len(points), len(centres))]
        pivots = centres[self.rng.choice(len(centres), _PIVOTS, replace=False)]
        pivot_of = self.nearest(points, pivots, exact=True).centre[:, 0].astype(np.int16)
        cuts = np.cumsum(np.bincount(pivot_of, minlength=_PIVOTS))[:-1]
        cells = np.split(np.argsort(pivot_of, kind="stable"), cuts)
        shortlists = np.argpartition(-pivots @ centres.T, _SHORTLIST)[:, :_SHORTLIST]
        return [
            (cell[rows], np.sort(shortlist))
            for cell, shortlist in zip(cells, shortlists, strict=True)
            for rows in _blocks(len(cell), _SHORTLIST // 4)
        ]


def _blocks(points: int, centres: int) -> list[slice]:
    step = max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // max(centres, 64))
    return [slice(start, start + step) for start in range(0, points, step)]


@contextmanager
def searching(threads: int | None, rng: np.random.Generator) -> Iterator[Search]:
    """Blocks have fixed shapes and BLAS runs each on one thread, so rounding never varies."""
    with threadpool_limits(1, "blas"):
        yield Search(threads, rng)
