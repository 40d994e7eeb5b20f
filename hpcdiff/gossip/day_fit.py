"""Fitting the Day Generating Model to the calls that dissemination leaders placed."""

from dataclasses import replace

import numpy as np

from hpcdiff.gossip.day_model import DayModel
from hpcdiff.gossip.days import Clock
from hpcdiff.gossip.dgx import DGX, SIGMA_LIMITS, fit_dgx, fit_together, log_moments

_NIGHT_SECONDS = 4 * 3600  # A day runs on past midnight until the leader pauses this long.


class LeaderDays:
    """The days on which a leader placed enough calls in one run to make an RPI."""

    def __init__(self, placed: np.ndarray, clock: Clock, rules: DayModel) -> None:
        """`placed` holds the leaders' calls in order of time."""
        placed = placed.take(np.argsort(placed["caller"], kind="stable"))
        before = np.roll(placed, 1)
        pause = (placed["start"] - before["end"]) * clock.seconds
        slept = (clock.day(placed["start"]) > clock.day(before["start"])) & (
            pause >= max(_NIGHT_SECONDS, rules.gap)
        )
        first = slept | (placed["caller"] != before["caller"])
        first[:1] = True
        day, breaks = np.cumsum(first) - 1, np.flatnonzero(first | (pause >= rules.gap))
        calls = np.bincount(day)
        kept = np.zeros(len(calls), bool)
        kept[day[breaks[np.diff(breaks, append=len(placed)) >= rules.shortest_run]]] = True
        kept &= calls <= rules.max_calls
        self.rules, self.calls = rules, calls[kept]
        between = kept[day] & ~first
        self.gaps = np.maximum(np.floor(pause[between]), 1)
        self.calls_by_gap = calls[day[between]]
        durations = (placed["end"] - placed["start"])[kept[day]] * clock.seconds
        self.durations = np.maximum(np.round(durations), 1)


def fit_day_model(days: LeaderDays) -> DayModel:
    """Maximum likelihood, given that days without a long enough run were never seen.

    The gaps are fitted first, given each day's number of calls; they set how often a day with so
    many calls is seen, which the fit of that number then allows for.
    """
    model = _fit_gaps(days)
    possible = np.arange(1, model.max_calls + 1)
    seen = chance_of_run(possible, model.gaps(possible).below(model.gap), model.shortest_run)
    moments = log_moments(days.calls)[:, None]

    def log_likelihood(mu: np.ndarray, sigma: np.ndarray) -> float:
        calls = DGX(mu, sigma, model.shortest_run, model.max_calls)
        return (
            calls.log_likelihood(moments) - len(days.calls) * np.log(calls.pmf(possible) @ seen)[0]
        )

    mu, sigma = fit_together(moments, log_likelihood)
    durations = DGX(np.log(days.durations[0]), SIGMA_LIMITS[0])
    if np.ptp(days.durations):
        durations = fit_dgx(days.durations)
    return replace(
        model,
        calls_mu=float(mu[0]),
        calls_sigma=float(sigma[0]),
        duration_mu=float(durations.mu),
        duration_sigma=durations.sigma,
    )


def chance_of_run(calls: np.ndarray, p: np.ndarray, length: int) -> np.ndarray:
    """The chance that `calls` calls hold a run of at least `length`, if a gap links with p."""
    whole = p ** (length - 1)
    within = np.zeros((max(calls.max(), length) + 1, len(calls)))  # by the calls so far
    within[length] = whole
    for n in range(length + 1, len(within)):
        within[n] = within[n - 1] + (1 - within[n - length]) * (1 - p) * whole
    return within[calls, np.arange(len(calls))]


def _fit_gaps(days: LeaderDays) -> DayModel:
    from scipy.optimize import minimize

    if not len(days.gaps):
        return days.rules
    calls, counts = np.unique(days.calls, return_counts=True)
    moments = log_moments(days.gaps, np.searchsorted(calls, days.calls_by_gap), len(calls))
    centre = np.log(days.calls_by_gap).mean()  # About here, levels and slopes hardly interact.

    def model(point: np.ndarray) -> DayModel:
        mu, mu_slope, log_sigma, sigma_slope = point.tolist()
        return replace(
            days.rules,
            gap_mu=float(mu - mu_slope * centre),
            gap_mu_slope=mu_slope,
            gap_sigma=float(np.exp(log_sigma - sigma_slope * centre)),
            gap_sigma_slope=sigma_slope,
        )

    def loss(point: np.ndarray) -> float:
        gaps = model(point).gaps(calls)
        seen = chance_of_run(calls, gaps.below(days.rules.gap), days.rules.shortest_run)
        return (counts @ np.log(seen + 1e-300) - gaps.log_likelihood(moments)) / len(days.gaps)

    logs = np.log(days.gaps)
    start = [logs.mean(), 0, np.log(max(logs.std(), SIGMA_LIMITS[0])), 0]
    bounds = [(-100, 25), (-20, 20), np.log(SIGMA_LIMITS), (-2, 2)]
    return model(minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-12}).x)
