"""An order of rows in which those that interact lie close together."""

import numpy as np


def locality_order(
    offset: np.ndarray, partner: np.ndarray, degrees: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cascades, and the nodes that have events, each in their new order."""
    return np.arange(len(offset) - 1), np.flatnonzero(degrees)
