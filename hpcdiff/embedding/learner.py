"""What the training loop needs from a model."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from hpcdiff.embedding.history import History

# Objectives are summed as whole numbers of these units per nat, so that the order of the sum,
# and with it the number of ranks and threads, cannot matter.
OBJECTIVE_UNITS = 2.0**20


@dataclass(frozen=True)
class Slab:
    """This rank's rows of an array that is spread over the ranks in rank order."""

    rows: np.ndarray  # a view: writing to it changes the learner
    first: int
    total: int


@dataclass(frozen=True)
class EpochShare:
    """This rank's part of an epoch."""

    objective: int  # in OBJECTIVE_UNITS
    diverged: bool
    wait_seconds: float
    record: Mapping[str, float] = field(default_factory=dict)  # for the history, on all ranks alike


class Learner(Protocol):
    """Every method is collective."""

    events: int  # training events on all ranks together
    constants: dict[str, np.ndarray]  # small arrays for the model file, equal on every rank

    def parameters(self) -> dict[str, object]:
        """The settings, with those that were left to the data filled in."""

    def state(self) -> dict[str, Slab]:
        """All that training changes, by HDF5 path under nodes/ or cascades/."""

    def finished(self) -> AbstractContextManager[dict[str, Slab]]:
        """The arrays of the model file."""

    def start(self, restored_parts: bool) -> None:
        """Called once before the first epoch, after any stored state has been written in."""

    def complete(self, history: History) -> bool:
        """Whether training ends here, if the user gave neither epochs nor a tolerance."""

    def epoch(self, history: History, last: bool) -> EpochShare: ...

    def held_out_scores(self) -> dict[str, float]:
        """Empty when nothing is held out."""

    def resources(self) -> dict[str, object]:
        """Threads, the vector path and the like, for the report."""
