"""The cascade-layer model in plain NumPy and float64."""

import numpy as np

from hpcdiff.io.arranging.build import build_cascades


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def random_cascades(nodes=60, cascades=40, events=900, seed=0):
    """Skewed, so that rows range from one event to several tiles."""
    rng = np.random.default_rng(seed)
    cascade = (cascades * rng.random(events) ** 3).astype(int)
    node = (nodes * rng.random(events) ** 2).astype(int)
    ids = [f"c{i}" for i in range(cascades)], [f"n{i}" for i in range(nodes)]
    return build_cascades(*ids, cascade, node, rng.exponential(size=events).round(2))


def linear_times(data):
    return [rows.delay / data.cascades.delay.max() for rows in (data.cascades, data.nodes)]


def objective(data, cascades, nodes, offsets, p):
    """The documented objective, summed over every pair, on the linear clock."""
    sizes, activity = np.diff(data.cascades.offset), np.diff(data.nodes.offset)
    scores = cascades @ nodes.T + offsets + p["bias"]
    rate = p["rate"] * sigmoid(
        scores[np.repeat(np.arange(len(sizes)), sizes), data.cascades.partner]
    )
    responses = np.sum(np.log(rate) - rate * linear_times(data)[0])
    by_cascade, by_node = (np.sqrt(n) / np.sqrt(n).sum() for n in (sizes, activity))
    silence = (
        p["rate"] * p["silence"] * data.events * by_cascade @ np.logaddexp(0, scores) @ by_node
    )
    return responses - silence - p["l2"] / 2 * ((cascades**2).sum() + (nodes**2).sum())


def gradient(data, cascades, nodes, offsets, p, side):
    """Of the objective in one side's vectors."""
    sizes, activity = np.diff(data.cascades.offset), np.diff(data.nodes.offset)
    sigma = sigmoid(cascades @ nodes.T + offsets + p["bias"])
    weights = np.outer(*(np.sqrt(n) / np.sqrt(n).sum() for n in (sizes, activity)))
    pull = -p["rate"] * p["silence"] * data.events * weights * sigma
    pairs = np.repeat(np.arange(len(sizes)), sizes), data.cascades.partner
    pull[pairs] += (1 - sigma[pairs]) * (1 - p["rate"] * sigma[pairs] * linear_times(data)[0])
    if side == "cascades":
        return pull @ nodes - p["l2"] * cascades
    return pull.T @ cascades - p["l2"] * nodes


def drawn_from_model(nodes=300, cascades=600, dim=3, seed=0):
    """Cascades whose delays are exponential with the model's rates, and those rates."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(cascades, dim)) @ rng.normal(size=(dim, nodes))
    rates = 2 * sigmoid(scores - 4)
    delay = rng.exponential(1 / rates)
    cascade, node = np.nonzero(delay < 1)
    data = build_cascades(range(cascades), range(nodes), cascade, node, delay[cascade, node])
    return data, rates[np.ix_(data.cascades.id.astype(int), data.nodes.id.astype(int))]
