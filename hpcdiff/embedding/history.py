"""The record of a run's epochs, and what it says about stopping."""

from statistics import fmean

type History = list[dict[str, float]]

MAX_EPOCHS = 1000
_WINDOW = 10  # The objective is sampled, so single epochs are too noisy to compare.
_HOPELESS = -1e4  # nats an event


def converged(history: History, tolerance: float) -> bool:
    if len(history) < 2 * _WINDOW:
        return False
    objectives = [epoch["objective"] for epoch in history[-2 * _WINDOW :]]
    return (fmean(objectives[_WINDOW:]) - fmean(objectives[:_WINDOW])) / _WINDOW < tolerance


def ran_away(history: History) -> bool:
    """Whether the objective is still finite, but hopelessly low."""
    return history[-1]["objective"] < _HOPELESS
