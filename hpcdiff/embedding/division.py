"""How one side's rows are dealt to ranks, with hubs cut into parts so that none caps the balance.

Part k of K takes a hub's events k, k + K, k + 2K… The first part keeps the hub's row, and the
others are further rows after the last. Each learns its own vector, and the model has their mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcdiff.embedding.silence import row_costs
from hpcdiff.io.storage.cascades import Column
from hpcdiff.parallel.world import World

# Large enough to settle a vector by itself, and a fraction of a rank's share on 4,096 ranks.
PART_EVENTS = 8192


@dataclass(frozen=True)
class Hubs:
    real_rows: int
    rows: np.ndarray
    events: np.ndarray

    @cached_property
    def parts(self) -> np.ndarray:
        return -(-self.events // PART_EVENTS)

    @cached_property
    def further(self) -> np.ndarray:
        """Hub h's further parts are the rows further[h]:further[h + 1]."""
        return self.real_rows + np.append(0, np.cumsum(self.parts - 1))

    def hub_and_part(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """For the further parts among rows first:last."""
        rows = np.arange(max(first, self.real_rows), last)
        hub = np.searchsorted(self.further, rows, "right") - 1
        return hub, rows - self.further[hub] + 1

    def among(self, first: int, last: int) -> np.ndarray:
        """The hubs whose own rows lie in first:last."""
        return np.arange(*np.searchsorted(self.rows, [first, last]))

    def sizes(self, real_sizes: np.ndarray, first: int, last: int) -> np.ndarray:
        """The events of rows first:last, given those that their real rows have in the data."""
        own, (hub, part) = self.among(first, last), self.hub_and_part(first, last)
        sizes = np.append(real_sizes, -((part - self.events[hub]) // self.parts[hub]))
        sizes[self.rows[own] - first] = -(-self.events[own] // self.parts[own])
        return sizes

    def redirect(self, partner: np.ndarray, offset: np.ndarray, first: int) -> None:
        """Spread the readers of each hub, which are rows from `first` on, over its parts."""
        if len(self.rows):
            is_hub = np.zeros(self.real_rows, bool)
            is_hub[self.rows] = True
            events = np.flatnonzero(is_hub[partner])
            hub = np.searchsorted(self.rows, partner[events])
            part = (first + np.searchsorted(offset, events, "right") - 1) % self.parts[hub]
            partner[events] = np.where(part, self.further[hub] + part - 1, self.rows[hub])


def divide(offset: Column, world: World, ranks: int) -> tuple[Hubs, np.ndarray]:
    """The hubs, and bounds such that rank r of `ranks` owns rows bounds[r]:bounds[r + 1].

    The ranks of `world` read a stretch of the offsets each.
    """
    rows = len(offset) - 1
    first, last = (rows * rank // world.size for rank in (world.rank, world.rank + 1))
    sizes = np.diff(offset[first : last + 1])
    large = np.flatnonzero(sizes > PART_EVENTS)
    hubs = Hubs(rows, *np.hstack(world.allgather(np.stack([first + large, sizes[large]]))))
    last = int(hubs.further[-1]) if world.rank == world.size - 1 else last
    costs = row_costs(hubs.sizes(sizes, first, last))
    totals = world.allgather(int(costs.sum()))
    # A row goes to the rank in whose share its middle lies.
    middles = sum(totals[: world.rank]) + np.cumsum(costs) - costs // 2
    shares = np.arange(ranks + 1) * sum(totals) // ranks
    return hubs, world.sum(np.searchsorted(middles, shares, "right"))
