"""Rounds of finding candidates and weighing them, until held-out cascades gain no more."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hpcdiff.network.arcs import Arcs, keys
from hpcdiff.network.events import Events, Timeline
from hpcdiff.network.prior import Prior, Tally, chance_from
from hpcdiff.network.settings import NetworkSettings
from hpcdiff.network.targets import Crew, Targets
from hpcdiff.progress import Progress

_BACKGROUND_SWEEPS = 5, 60
_BACKGROUND_EVENTS = 1_000_000  # visited in all those sweeps
_GLANCE = 12
_HANDICAP = 0.2
_FEW_EVENTS = 20_000
_TOLERANCE = {False: 0.05, True: 0.01}  # of all that arcs have gained, by thoroughness
_TRIAL_EVENTS = 30_000
_KEPT = 0.01  # A candidate less likely than this is dropped.
_MIRRORED = 0.1  # One more likely than this makes a candidate of its reverse.
_NEW_PER_TARGET = 16, 128
_TILTS = 1 / 64, 1
_POOLINGS = 1, 256


@dataclass(frozen=True)
class Fit:
    arcs: Arcs
    prior: Prior
    tally: Tally
    log_odds: np.ndarray  # that each arc exists

    def kept(self, least: float) -> Arcs:
        return self.arcs.only(chance_from(self.log_odds) >= least)


@dataclass(frozen=True)
class Validation:
    """The best fit to the cascades that were not held out, and its score on those that were."""

    fit: Fit
    rounds: int
    responses: int
    log_likelihood: float  # for each response, with time on the data's clock
    gain: float  # over the best fit with no arcs


@dataclass(frozen=True)
class Fitter:
    timeline: Timeline
    known: np.ndarray | None  # the keys of the only arcs that there may be
    settings: NetworkSettings
    crew: Crew

    def validated(self, seen: Events, unseen: Events, progress: Progress) -> Validation:
        responses = int(unseen.responses.sum())
        fit, targets = self._background(seen)
        scores = [_score(self._targets(unseen, fit.arcs), fit)]
        # Arcs get the first go at the responses, or the background would keep some for good.
        fit = replace(fit, prior=replace(fit.prior, weight=fit.prior.weight * _HANDICAP))
        targets.sweep(fit.prior, fit.log_odds, fit.log_odds)
        best = fit
        for rounds in range(1, self.settings.rounds + 1):
            fit, targets = self._renewed(fit, targets, seen)
            judge = self._targets(unseen, fit.arcs)
            for _ in range(self._sweeps - 1):
                fit = _swept(fit, targets, seen)
            if self._thorough or rounds % 2 == 0:
                fit = _tuned(fit, targets, seen, judge)
            fit = _swept(fit, targets, seen)
            scores.append(_score(judge, fit))
            progress.advance(status=f"held-out gain {(scores[-1] - scores[0]) / responses:.4f}")
            if scores[-1] == max(scores[1:]):
                best = fit
            if rounds > 1 and _levelled_off(scores, _TOLERANCE[self._thorough]):
                break
        score = max(scores[1:]) / responses
        log_likelihood = score - math.log(self.timeline.window)
        return Validation(best, rounds, responses, log_likelihood, score - scores[0] / responses)

    def completed(self, fit: Fit, events: Events) -> Fit:
        """Go on with every cascade, under the prior that was chosen."""
        fit, targets = self._started(fit, self._mirrored(fit, self._plausible(fit)), events)
        if self._thorough:
            fit = _swept(fit, targets, events, learn=False)
            fit, targets = self._renewed(fit, targets, events)
        for _ in range(self._sweeps):
            fit = _swept(fit, targets, events, learn=False)
        return fit

    @property
    def _thorough(self) -> bool:
        """Small data can afford more sweeps in a round, and known ties need nothing else."""
        small = len(self.timeline.time) < _FEW_EVENTS
        return self.settings.thorough or small or self.known is not None

    @property
    def _sweeps(self) -> int:
        return 4 if self._thorough else 2

    def _targets(self, events: Events, arcs: Arcs) -> Targets:
        return Targets(self.timeline, events, arcs, self.crew)

    def _background(self, events: Events) -> tuple[Fit, Targets]:
        """The best fit with no arcs."""
        arcs = Arcs.unknown(self.timeline.nodes, np.zeros(0, np.int64))
        prior = Prior.vague(self.timeline, events, self.known is not None)
        targets, nothing = self._targets(events, arcs), np.zeros(0, np.float32)
        for _ in range(np.clip(_BACKGROUND_EVENTS // len(events.row), *_BACKGROUND_SWEEPS)):
            _, tally = targets.sweep(prior, nothing, nothing)
            prior = prior.with_background(tally, events)
        return Fit(arcs, prior, tally, nothing), targets

    def _plausible(self, fit: Fit) -> Arcs:
        return fit.kept(_KEPT if self.known is None else 0)

    def _mirrored(self, fit: Fit, arcs: Arcs, *new: np.ndarray) -> Arcs:
        if fit.prior.mutual > _MIRRORED:
            likely = chance_from(fit.log_odds) > _MIRRORED
            new += (keys(fit.arcs.target[likely], fit.arcs.source[likely]),)
        return arcs.joined(*new)

    def _renewed(self, fit: Fit, targets: Targets, events: Events) -> tuple[Fit, Targets]:
        """Drop hopeless candidates, and add promising ones."""
        if self.known is not None:
            if len(fit.arcs):
                return fit, targets
            return self._started(fit, fit.arcs.joined(self.known), events)
        arcs = self._plausible(fit)
        most = (events.responses // 4).clip(*_NEW_PER_TARGET) * (events.responses > 0)
        # At first every response is unexplained, and a short look finds the plainest arcs.
        span = -(-self.settings.span // (1 if len(fit.arcs) or self._thorough else _GLANCE))
        new = targets.promising(fit.prior, arcs, span, most, _KEPT, self._thorough)
        return self._started(fit, self._mirrored(fit, arcs, new), events)

    def _started(self, fit: Fit, arcs: Arcs, events: Events) -> tuple[Fit, Targets]:
        targets = self._targets(events, arcs)
        targets.likelihood(fit.prior.weight, arcs.belief, fit.prior.rates(arcs.belief))
        return replace(fit, arcs=arcs), targets


def _swept(fit: Fit, targets: Targets, events: Events, learn: bool = True) -> Fit:
    arcs, prior = fit.arcs, fit.prior
    odds = prior.odds(arcs, events)
    belief, tally = targets.sweep(prior, odds.exists, prior.rates(arcs.belief))
    arcs = arcs.believing(belief)
    prior = (
        prior.refitted(arcs, odds, tally, events) if learn else prior.with_background(tally, events)
    )
    return Fit(arcs, prior, tally, belief["evidence"] + np.log(odds.exists))


def _score(judge: Targets, fit: Fit) -> float:
    belief = fit.arcs.belief
    return float(judge.likelihood(fit.prior.weight, belief, fit.prior.rates(belief)).sum())


def _levelled_off(scores: list[float], tolerance: float) -> bool:
    """Whether the next round would gain little, if gains go on shrinking as they just did."""
    before, last = np.diff(scores[-3:])
    coming = last * last / max(before, last, 1e-9)
    return last <= 0 or coming < tolerance * abs(scores[-1] - scores[0])


def _tuned(fit: Fit, targets: Targets, events: Events, judge: Targets) -> Fit:
    """Try a sparser and a denser prior, and looser and tighter delays, on a sample of targets."""
    stride, arcs = max(1, len(events.row) // _TRIAL_EVENTS), fit.arcs
    odds = fit.prior.odds(arcs, events).exists

    def score(prior: Prior) -> float:
        tilted = odds * np.float32(prior.tilt / fit.prior.tilt)
        belief, _ = targets.sweep(prior, tilted, prior.rates(arcs.belief), trial=stride)
        return judge.likelihood(prior.weight, belief, prior.rates(belief), stride).sum()

    best, chosen = score(fit.prior), fit.prior
    for name, step, (low, high) in ("tilt", 2, _TILTS), ("pooling", 4, _POOLINGS):
        for value in getattr(chosen, name) / step, getattr(chosen, name) * step:
            trial = replace(chosen, **{name: value})
            if low <= value <= high and (result := score(trial)) > best:
                best, chosen = result, trial
                break
    return replace(fit, prior=chosen)
