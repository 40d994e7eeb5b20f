"""The record of a run's epochs, and what it says about stopping."""

from statistics import fmean

from hpcdiff.embedding.settings import Run

type History = list[dict[str, float]]

MAX_EPOCHS = 1000
_WINDOW = 10  # The objective is sampled, so single epochs are too noisy to compare.
_DIVERGED_RATIO = 50


def converged(history: History, tolerance: float) -> bool:
    if len(history) < 2 * _WINDOW:
        return False
    objectives = [epoch["objective"] for epoch in history[-2 * _WINDOW :]]
    return (fmean(objectives[_WINDOW:]) - fmean(objectives[:_WINDOW])) / _WINDOW < tolerance


def finished(history: History, run: Run) -> bool:
    if run.epochs is not None:
        return len(history) >= run.epochs
    return len(history) >= MAX_EPOCHS or converged(history, run.tolerance)


def ran_away(history: History) -> bool:
    """Whether the objective is still finite, but hopelessly below where it began."""
    first = history[0]["objective"]
    return history[-1]["objective"] < first - _DIVERGED_RATIO * max(1, abs(first))
