"""Cascades as the likelihood sees them: by node, with time in windows."""

from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.encounters import crowds
from hpcdiff.errors import require
from hpcdiff.io.storage.cascades import CascadeData

PADDING = 16  # Kernels read whole vectors.
# How long a silent target was watched is shared between the two nearest of these.
KNOTS = np.concatenate([[0], np.geomspace(2.0**-8, 1, 15)]).astype(np.float32)
_KNOT_STEPS = 256  # Sums of such fractions are exact.
_CROWD_SPEEDS = 40, 6, 1, 1 / 6


def offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@dataclass(frozen=True)
class Events:
    """The events of some cascades. Node v has offset[v]:offset[v + 1], by rising cascade."""

    offset: np.ndarray
    row: np.ndarray  # its place in the Timeline
    cascade: np.ndarray
    time: np.ndarray
    knot: np.ndarray  # where among KNOTS lies the time for which its effect was watched
    outside: np.ndarray  # (events, backgrounds): the hazard of each, at a weight of 1
    watched: np.ndarray  # (nodes, knots): the events at each
    exposure: np.ndarray  # (nodes, backgrounds): the responses that each would then cause
    responses: np.ndarray  # each node's events that had an earlier one


class Timeline:
    """Every cascade, from its first event until `window` later or until the data end.

    There are several backgrounds: a steady one, and the whole crowd that came earlier, forgotten
    at different speeds. The crowd makes large cascades draw everybody, with no need of arcs.
    """

    def __init__(self, data: CascadeData, nodes: int, window: float | None) -> None:
        offset, sizes = data.cascades.offset, np.diff(data.cascades.offset)
        began = data.time[offset[:-1]]
        time = data.time - began.repeat(sizes)
        self.window = window or float(time.max())
        inside = time <= self.window
        require(time[inside].any(), "no event follows another in its cascade, within the window")
        self.nodes, self.cascades = nodes, len(sizes)
        self.cascade = np.arange(self.cascades, dtype=np.int32).repeat(sizes)[inside]
        self.member, self.time = data.cascades.partner[inside], time[inside] / self.window
        self.offset = offsets(np.bincount(self.cascade))
        self.activity = np.bincount(self.member, minlength=nodes)
        self.end = np.minimum(1, (data.time.max() - began) / self.window)
        self.watch = (self.end[self.cascade] - self.time).clip(0).astype(np.float32)
        self.rough_time = np.pad(self.time.astype(np.float32), (0, PADDING))
        self.usual_rate = 1 / float(np.median(self.time[self.time > 0]))
        self._rates = self.usual_rate * np.array(_CROWD_SPEEDS)
        self.earlier, self._crowd = crowds(self.offset, self.time, self._rates)

    def events(self, held_out: np.ndarray) -> tuple[Events, Events, Events]:
        """Those of all cascades, of those that are not `held_out`, and of those that are."""
        row = np.argsort(self.member.astype(np.min_scalar_type(self.nodes)), kind="stable")
        knot = np.interp(self.watch, KNOTS, np.arange(len(KNOTS))).astype(np.float32)
        knot = np.rint(knot * _KNOT_STEPS) / _KNOT_STEPS
        outside = np.column_stack([self.earlier > 0, self._crowd * self._rates.astype(np.float32)])
        columns = self.cascade, self.time, knot, outside

        def of(rows: np.ndarray, sums: list[np.ndarray]) -> Events:
            activity, *rest = sums
            return Events(offsets(activity), rows, *(c.take(rows, axis=0) for c in columns), *rest)

        hidden = held_out[self.cascade]
        whole, part = self._sums(knot, slice(None)), self._sums(knot, np.flatnonzero(hidden))
        rest = [np.maximum(0, each - less) for each, less in zip(whole, part, strict=True)]
        return of(row, whole), of(row[~hidden[row]], rest), of(row[hidden[row]], part)

    def _sums(self, knot: np.ndarray, rows: slice | np.ndarray) -> list[np.ndarray]:
        """Each node's events, and its `watched`, `exposure` and `responses`, in whole cascades."""
        node, cascade = self.member[rows].astype(np.int64), self.cascade[rows].astype(np.int64)
        knot, earlier, watch = knot[rows], self.earlier[rows], self.watch[rows]
        below = np.minimum(knot.astype(np.int64), len(KNOTS) - 2)
        cell, cells = node * len(KNOTS) + below, self.nodes * len(KNOTS)
        watched = np.bincount(cell, 1 - (knot - below), cells)
        watched += np.bincount(cell + 1, knot - below, cells)

        def exposure(whole: np.ndarray, until_reached: np.ndarray) -> np.ndarray:
            spared = np.bincount(node, whole[cascade] - until_reached, self.nodes)
            return np.maximum(0, whole.sum() - spared)

        chosen = np.bincount(cascade, minlength=self.cascades) > 0
        exposures = [exposure(self.end * chosen, self.time[rows])]
        for rate, remembered in zip(self._rates.tolist(), self._crowd[rows].T, strict=True):
            whole = np.bincount(cascade, -np.expm1(-rate * watch), self.cascades)
            exposures.append(exposure(whole, earlier - remembered))
        return [
            np.bincount(node, minlength=self.nodes),
            watched.reshape(self.nodes, -1),
            np.column_stack(exposures),
            np.bincount(node[earlier > 0], minlength=self.nodes),
        ]
