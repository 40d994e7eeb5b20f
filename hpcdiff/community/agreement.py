"""How well two labellings of the same nodes agree, beyond chance.

The scores equal scikit-learn's. Its expected mutual information visits every pair of
communities, which takes hours for thousands of them; here equal sizes are visited once.
"""

import numpy as np
from scipy.special import gammaln

_DEVIATIONS = 12  # Overlaps further than this from their mean are too rare to count.


def agreement(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """The adjusted Rand score and adjusted mutual information of two arrays of codes."""
    count = len(first)
    a, b = (np.unique(labels, return_counts=True)[1] for labels in (first, second))
    joint = np.unique(first.astype(np.int64) << 32 | second, return_counts=True)[1]
    if len(a) == len(b) == len(joint):
        return {"ars": 1.0, "ami": 1.0}
    pairs_a, pairs_b, pairs_joint = (int(sizes @ (sizes - 1)) for sizes in (a, b, joint))
    chance = pairs_a * pairs_b / (count * (count - 1))
    entropy_a, entropy_b, entropy_joint = (
        float(sizes @ np.log(count / sizes)) / count for sizes in (a, b, joint)
    )
    expected = _expected_information(a, b, count)
    information = entropy_a + entropy_b - entropy_joint
    return {
        "ars": (pairs_joint - chance) / ((pairs_a + pairs_b) / 2 - chance),
        "ami": (information - expected) / ((entropy_a + entropy_b) / 2 - expected),
    }


def _expected_information(sizes_a: np.ndarray, sizes_b: np.ndarray, count: int) -> float:
    """Under random labellings with these sizes, each overlap is hypergeometric."""
    log_factorial = gammaln(np.arange(count + 1) + 1.0)

    def log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    distinct_b, repeats_b = np.unique(sizes_b, return_counts=True)
    total = 0.0
    for a, repeats_a in zip(*np.unique(sizes_a, return_counts=True), strict=True):
        mean = a * distinct_b / count
        reach = _DEVIATIONS * (np.sqrt(mean) + 1)
        low = np.maximum(np.maximum(1, a + distinct_b - count), (mean - reach).astype(int))
        terms = np.minimum(np.minimum(a, distinct_b), (mean + reach).astype(int)) - low + 1
        b = np.repeat(distinct_b, terms)
        overlap = np.arange(terms.sum()) + np.repeat(low - (np.cumsum(terms) - terms), terms)
        log_chance = log_choose(a, overlap) + log_choose(count - a, b - overlap)
        weights = np.exp(log_chance - log_choose(count, b)) * np.repeat(repeats_b, terms)
        total += repeats_a * (weights @ (overlap * np.log(count * overlap / (a * b))))
    return float(total / count)
