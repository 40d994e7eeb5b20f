"""The chances of sizes and classes in the Information Cascade Model.

Each function takes root[d], the chance of d children at the root; group[d], the column of
`children` that serves such trees; and children[h - 1, column, c], the chance of c children at
depth h. Deeper nodes have none. Results are indexed by size, up to len(root).
"""

import numpy as np

from hpcdiff.gossip.topology import TOPOLOGIES

_ALIASING = 1e-14


def size_chances(root: np.ndarray, group: np.ndarray, children: np.ndarray) -> np.ndarray:
    """The generating function of sizes, evaluated on a circle and inverted by FFT."""
    largest = len(root)
    points = 8 * largest
    radius = _ALIASING ** (1 / points)
    z = radius * np.exp(-2j * np.pi * np.arange(points // 2 + 1) / points)
    subtree = np.tile(z, (children.shape[1], 1))
    for layer in children[:largest][::-1]:
        subtree = z * _polynomials(layer, subtree)
    by_column = root * (group == np.arange(len(subtree))[:, None])
    tree = z * _polynomials(by_column, subtree).sum(axis=0)
    return np.maximum(np.fft.irfft(tree)[: largest + 1] / radius ** np.arange(largest + 1), 0)


def _polynomials(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Row by row. Terms too small to matter are skipped."""
    values = np.zeros_like(x)
    used = np.flatnonzero(coefficients.max(axis=0) > 1e-17).max(initial=0) + 1
    for column in coefficients.T[:used][::-1]:
        values *= x
        values += column[:, None]
    return values


def class_chances(root: np.ndarray, group: np.ndarray, children: np.ndarray) -> np.ndarray:
    """The chance of each [topology, size], for sizes from 5 on, before any tree is rejected."""
    largest = len(root)
    f = np.zeros((max(len(children), 2) + 1, *children.shape[1:]))
    f[: len(children)], f[len(children) :, :, 0] = children, 1
    # chain[column, m]: a child of the root heads a string of exactly m nodes.
    chain = np.zeros((f.shape[1], largest + len(f)))
    going_on = np.cumprod(np.vstack([np.ones(f.shape[1]), f[:-1, :, 1]]), axis=0)
    chain[:, 1 : len(f) + 1] = (going_on * f[:, :, 0]).T

    n = np.arange(5, largest + 1)
    chances = np.zeros((len(TOPOLOGIES), largest + 1))
    star, initial_call_star, star_node, string, star_strings, other = chances
    star[n] = root[n - 1] * chain[group[n - 1], 1] ** (n - 1)
    initial_call_star[n] = root[1] * f[0, group[1], n - 2] * f[1, group[1], 0] ** (n - 2)
    d = n - 2
    star_node[n] = root[d] * d * chain[group[d], 2] * chain[group[d], 1] ** (d - 1)
    string[n] = root[1] * chain[group[1], n - 1]
    for column, one in enumerate(chain[:, : len(f) + 1]):
        power = np.eye(1, largest)[0]
        for degree in range(1, np.flatnonzero(group == column).max(initial=0) + 1):
            power = np.convolve(power, one)[:largest]
            if degree > 1 and group[degree] == column:
                star_strings[degree + 3 :] += root[degree] * power[degree + 2 :]
    other[n] = np.maximum(size_chances(root, group, children) - chances.sum(axis=0), 0)[n]
    return chances
