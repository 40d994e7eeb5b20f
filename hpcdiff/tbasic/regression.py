"""Bayesian logistic regression, with unit Gaussian priors and a flat one on the intercept."""

import math

import numpy as np

from hpcdiff.rng import generator

FOLDS = 5
_MOST_STEPS = 100


def posterior(
    design: np.ndarray, outcome: np.ndarray, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The mode, by Newton's method, and Laplace's covariance. Column 0 of `design` is all ones."""
    prior = np.ones(design.shape[1])
    prior[0] = 0
    sign = np.where(outcome, 1.0, -1.0)

    def at(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margin = sign * (design @ weights)
        small = np.exp(-np.abs(margin))
        loss = np.log1p(small).sum() - np.minimum(margin, 0).sum() + prior @ weights**2 / 2
        return loss, np.where(margin > 0, small, 1) / (1 + small)

    weights = np.zeros(len(prior)) if start is None else start
    loss, missed = at(weights)
    for _ in range(_MOST_STEPS):
        gradient = prior * weights - (sign * missed) @ design
        scaled = design * np.sqrt(missed * (1 - missed))[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + np.diag(prior))
        step = covariance @ gradient
        if step @ gradient < 1e-6:  # What is left is a thousandth of a posterior deviation.
            return weights - step, covariance
        while (tried := at(weights - step))[0] > loss:
            step /= 2
        weights, (loss, missed) = weights - step, tried
    return weights, covariance


def assign_folds(group: np.ndarray, seed: int) -> np.ndarray:
    """Whole groups go to each fold: the largest first, each to the fold that is smallest."""
    _, member, sizes = np.unique(group, return_inverse=True, return_counts=True)
    order = generator(seed, "folds").permutation(len(sizes))
    fold, loads = np.empty(len(sizes), int), [0] * FOLDS
    for each in order[np.argsort(-sizes[order], kind="stable")].tolist():
        fold[each] = lightest = loads.index(min(loads))
        loads[lightest] += sizes[each]
    return fold[member]


def cross_validate(design: np.ndarray, outcome: np.ndarray, fold: np.ndarray) -> dict[str, float]:
    """Scores over all folds, at a threshold of one half. They are NaN where undefined."""
    called, scored, weights = np.zeros(len(fold), bool), np.zeros(len(fold), bool), None
    for each in range(FOLDS):
        held = fold == each
        if held.any() and 0 < outcome[~held].sum() < (~held).sum():
            weights, _ = posterior(design[~held], outcome[~held], weights)
            called[held], scored[held] = design[held] @ weights > 0, True

    def share(hits: np.ndarray, among: np.ndarray) -> float:
        return float(hits[among].mean()) if among.any() else math.nan

    return {
        "precision": share(outcome, called),
        "recall": share(called, outcome & scored),
        "accuracy": share(called == outcome, scored),
    }
