"""Ridge regression, for the few dense problems that the predictor meets."""

import numpy as np


def fit_ridge(features: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    """Weights, and last the intercept, which bears no penalty."""
    centre = features.mean(axis=0, dtype=np.float64)
    centred = features - centre
    gram = centred.T @ centred + penalty * np.eye(len(centre))
    weights = np.linalg.solve(gram, centred.T @ target)
    return np.append(weights, target.mean() - centre @ weights)


def apply_linear(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    # Unlike BLAS, this gives a row the same bits whichever rows come with it.
    return np.einsum("ij,j->i", features, weights[:-1]) + weights[-1]


def unexplained(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    return target - apply_linear(fit_ridge(features, target, 1.0), features)
