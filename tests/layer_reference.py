"""The cascade-layer model in plain NumPy and float64, fed the same draws as the kernel."""

import numpy as np

from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.rng import stream_key

MASK = 2**64 - 1


def mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def first_draw(key, item, bound):
    state = mix(key + item * 0xD1B54A32D192ED03 & MASK)
    return mix(state + 0x9E3779B97F4A7C15 & MASK) * bound >> 64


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


def objective(data, cascade_vectors, node_vectors, p):
    """The documented objective, summed over every pair, on the linear clock."""
    sizes, activity = np.diff(data.cascades.offset), np.diff(data.nodes.offset)
    rate = p["rate"] * sigmoid(cascade_vectors @ node_vectors.T + p["bias"])
    responded = rate[np.repeat(np.arange(len(sizes)), sizes), data.cascades.partner]
    responses = np.sum(np.log(responded) - responded * linear_times(data)[0])
    silence = p["silence"] * sizes @ rate @ activity / data.events
    return (
        responses - silence - p["l2"] / 2 * ((cascade_vectors**2).sum() + (node_vectors**2).sum())
    )


def row_terms(x, responders, times, silent, silent_weights, p):
    """A row's log-likelihood and the gradient of its share of the objective."""
    sigma = sigmoid(responders @ x + p["bias"])
    rate = p["rate"] * sigma
    quiet_sigma = sigmoid(silent @ x + p["bias"])
    exposure = p["rate"] * quiet_sigma * silent_weights
    gradient = ((1 - sigma) * (1 - rate * times)) @ responders
    gradient -= ((1 - quiet_sigma) * exposure) @ silent
    return np.sum(np.log(rate) - rate * times) - exposure.sum(), gradient - p["l2"] * x


def exact_gradient(rows, other_rows, times, own, other, p):
    weights = p["silence"] * np.diff(other_rows.offset) / len(times)
    gradients = []
    for row, x in enumerate(own):
        events = slice(*rows.offset[row : row + 2])
        count = events.stop - events.start
        responders = other[rows.partner[events]]
        gradients.append(row_terms(x, responders, times[events], other, count * weights, p)[1])
    return np.array(gradients)


def half_step(name, rows, other_rows, times, own, squares, other, p, seed, epoch):
    """Update `own` and `squares` in place; return the sampled log-likelihood."""
    strata = np.arange(1024) * 633 % 1024
    drawn = (strata * len(times) + stream_key(seed, "pool", name, epoch) % len(times)) // 1024
    pool = other[np.repeat(np.arange(len(other)), np.diff(other_rows.offset))[drawn]]
    likelihood = 0
    for row, x in enumerate(own):
        events = slice(*rows.offset[row : row + 2])
        weights = []
        for start in range(events.start, events.stop, 32):
            responses = min(32, events.stop - start)
            silent = (responses + responses // 2) // 16 * 16 + 16 - responses
            weights += [p["silence"] * responses / silent] * silent
        slot = first_draw(stream_key(seed, "silent", name, epoch), row, 1024)
        samples = pool[(slot + np.arange(len(weights))) % 1024]
        responders = other[rows.partner[events]]
        value, gradient = row_terms(x, responders, times[events], samples, np.array(weights), p)
        likelihood += value
        squares[row] += gradient @ gradient
        x += gradient * p["step"] / (np.sqrt(squares[row]) + p["step"] * p["l2"])
    return likelihood


def epoch(data, state, p, seed, number):
    """Advance the float64 arrays of `state`; return the objective per event."""
    cascades, nodes = state["cascades/vector"], state["nodes/vector"]
    penalty = p["l2"] / 2 * ((cascades**2).sum() + (nodes**2).sum())
    by_cascade, by_node = linear_times(data)
    likelihood = half_step(
        "cascades", data.cascades, data.nodes, by_cascade,
        cascades, state["cascades/gradient_squares"], nodes, p, seed, number,
    )  # fmt: skip
    half_step(
        "nodes", data.nodes, data.cascades, by_node,
        nodes, state["nodes/gradient_squares"], cascades, p, seed, number,
    )  # fmt: skip
    return (likelihood - penalty) / data.events


def drawn_from_model(nodes=300, cascades=600, dim=3, seed=0):
    """Cascades whose delays are exponential with the model's rates, and those rates."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(cascades, dim)) @ rng.normal(size=(dim, nodes))
    rates = 2 * sigmoid(scores - 4)
    delay = rng.exponential(1 / rates)
    cascade, node = np.nonzero(delay < 1)
    data = build_cascades(range(cascades), range(nodes), cascade, node, delay[cascade, node])
    return data, rates[np.ix_(data.cascades.id.astype(int), data.nodes.id.astype(int))]
