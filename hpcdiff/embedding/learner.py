"""What the training loop needs from a model."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

# Objectives are summed as whole numbers of these units per nat, so that the order of the sum,
# and with it the number of ranks and threads, cannot matter.
OBJECTIVE_UNITS = 2.0**20
EVENTS_PER_TASK = 2048


def padded_width(dim: int) -> int:
    """Rows are whole cache lines; the spare columns stay zero."""
    return -(-dim // 16) * 16


def task_cuts(offset: np.ndarray) -> np.ndarray:
    """Cut the rows into tasks of about equal events, for threads to take."""
    shares = np.arange(0, offset[-1], EVENTS_PER_TASK)
    return np.union1d(np.searchsorted(offset, shares), [0, len(offset) - 1])


@dataclass(frozen=True)
class Slab:
    """This rank's rows of an array that is spread over the ranks in rank order."""

    rows: np.ndarray  # a view: writing to it changes the learner
    first: int
    total: int


@dataclass(frozen=True)
class EpochShare:
    """This rank's part of an epoch."""

    objective: int  # at the start of the epoch, in OBJECTIVE_UNITS
    diverged: bool
    wait_seconds: float


class Learner(Protocol):
    """Built as Learner(data, settings, run, seed, world). Every method is collective."""

    events: int  # training events on all ranks together
    constants: dict[str, np.ndarray]  # small arrays for the model file, equal on every rank

    def parameters(self) -> dict[str, object]:
        """The settings, with those that were left to the data filled in."""

    def state(self) -> dict[str, Slab]:
        """All that training changes, by HDF5 path under nodes/ or cascades/."""

    def descriptions(self) -> dict[str, Slab]:
        """More arrays for the finished model, which a checkpoint can do without."""

    def state_replaced(self) -> None:
        """Called once before the first epoch, after any stored state has been written in."""

    def epoch(self, number: int) -> EpochShare: ...

    def held_out_scores(self) -> dict[str, float]:
        """Empty when nothing is held out."""

    def resources(self) -> dict[str, object]:
        """Threads, the vector path and the like, for the report."""
