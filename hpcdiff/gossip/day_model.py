"""The Day Generating Model: a leader's calls in one day, and the stars that they form."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

import hpcdiff._ext.call_models as kernel
from hpcdiff.durations import in_time_unit
from hpcdiff.errors import require
from hpcdiff.gossip.dgx import DGX, MU_RANGE, SIGMA_LIMITS, SIGMA_RANGE
from hpcdiff.gossip.fitted import FITTED, fitted_values, given, overridable
from hpcdiff.gossip.sweep_figures import day_sizes
from hpcdiff.simulation.model import Batch, Model, Table, Total

_ROWS_IN_A_BATCH = 2**20


@dataclass(frozen=True)
class DayModel:
    """A leader makes K ~ DGX calls. Times are in seconds."""

    calls_mu: float = 1.5
    calls_sigma: float = 0.9
    gap_mu: float = 6.8
    gap_mu_slope: float = -0.5
    gap_sigma: float = 1.2
    gap_sigma_slope: float = 0.0
    duration_mu: float = 4.2
    duration_sigma: float = 1.0
    max_calls: int = 1000
    gap: float = 1200.0
    min_calls: int = 5
    min_subscribers: int = 5

    @property
    def shortest_run(self) -> int:
        """The fewest calls to different people that make an RPI."""
        return max(self.min_calls, self.min_subscribers - 1)

    @property
    def calls(self) -> DGX:
        return DGX(self.calls_mu, self.calls_sigma, high=self.max_calls)

    def gaps(self, calls: np.ndarray) -> DGX:
        """The gaps between calls on days with these numbers of calls."""
        sigma = np.clip(self.gap_sigma * np.power(calls, self.gap_sigma_slope), *SIGMA_LIMITS)
        return DGX(self.gap_mu + self.gap_mu_slope * np.log(calls), sigma)

    def expected_sizes(self) -> np.ndarray:
        """The mean number of RPIs in a leader's day, by their size in subscribers."""
        days = np.arange(1, self.max_calls + 1)
        linking = self.gaps(days).below(self.gap)
        sizes = np.zeros(self.max_calls + 2)
        for calls, chance, p in zip(days.tolist(), self.calls.pmf(days), linking, strict=True):
            sizes[2 : calls + 2] += chance * expected_runs(calls, p)
        sizes[: self.shortest_run + 1] = 0
        return sizes

    def __call__(self, key: int, first: int, count: int, record: Collection[str]) -> Batch:
        room = _ROWS_IN_A_BATCH * ("calls" in record)
        days, calls, sizes = kernel.days(
            key, first, count, *self._draws, self.gap, self.shortest_run, room
        )
        batch = Batch(days)
        if "calls" in record:
            run = first + np.repeat(np.arange(len(batch)), days["calls"])
            batch.tables["calls"] = {"run": run, **calls}
        if "sizes" in record:
            batch.totals["sizes"] = sizes[:, : days["largest"].max() + 1]
        return batch

    @cached_property
    def _draws(self) -> list[kernel.Draws]:
        gaps = self.gaps(np.arange(1, self.max_calls + 1))
        durations = DGX(self.duration_mu, self.duration_sigma)
        return [kernel.Draws(each.draw_table()) for each in (self.calls, gaps, durations)]


def expected_runs(calls: int, p: float) -> np.ndarray:
    """The mean number of maximal runs of 1, 2… `calls` calls, if a gap links with chance p."""
    length = np.arange(1, calls + 1)
    bounded = (1 - p) * (2 + (calls - length - 1) * (1 - p))
    return p ** (length - 1) * np.where(length < calls, bounded, 1)


def day_model(values: Mapping[str, Any]) -> DayModel:
    fitted = {} if values.get("fitted") is None else fitted_values(values["fitted"], "day")
    model = DayModel(**{**fitted, **given(values)})
    require(model.shortest_run <= model.max_calls, "max_calls is too small for any RPI to form")
    return model


_seconds = partial(in_time_unit, time_unit="s")
_parameter = partial(overridable, {**vars(DayModel), "gap": "20m"})

SHAPE = (
    _parameter("calls_mu", "mu of K, the calls in a leader's day", **MU_RANGE),
    _parameter("calls_sigma", "sigma of K", **SIGMA_RANGE),
    _parameter("gap_mu", "mu of the seconds between calls, plus gap_mu_slope ln K", **MU_RANGE),
    _parameter("gap_mu_slope", "see gap_mu", low=-100, high=100),
    _parameter("gap_sigma", "their sigma is gap_sigma K^gap_sigma_slope", **SIGMA_RANGE),
    _parameter("gap_sigma_slope", "see gap_sigma", low=-2, high=2),
    _parameter("duration_mu", "mu of a call's seconds", **MU_RANGE),
    _parameter("duration_sigma", "sigma of a call's seconds", **SIGMA_RANGE),
)

GOSSIP_DAY = Model(
    name="gossip-day",
    summary="a day of calls by dissemination leaders",
    example="hpcdiff simulate gossip-day --calls-mu 2 --gap 20m --runs 100000 -o days.csv",
    parameters=(
        *SHAPE,
        _parameter("max_calls", "the largest K", int, low=1, high=10_000),
        _parameter("gap", "calls less than this apart are linked", _seconds, above=0),
        _parameter("min_calls", "the fewest calls in an RPI", int, low=1),
        _parameter("min_subscribers", "the fewest subscribers in an RPI", int, low=2),
        FITTED,
    ),
    prepare=lambda _, values: day_model(values),
    uses_graph=False,
    default_runs=100_000,
    outputs={
        "sizes": Total("RPIs in a leader's day, by size in subscribers", "size", always=True),
        "calls": Table("each call's start and duration, in seconds from midnight"),
    },
    figures={"sizes": day_sizes},
)
