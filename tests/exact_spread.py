"""Exact spreads on small graphs, from a list of all their live-arc graphs."""

import itertools

import numpy as np

from hpcdiff import Graph


def small_graph(seed, nodes=12, arcs=13):
    """Directed, with weights that suit LT too, and whole delays."""
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(list(itertools.permutations(range(nodes), 2)))[:arcs]
    weight = rng.uniform(0.2, 1, arcs)
    weight /= np.maximum(1, np.bincount(pairs[:, 1], weight, nodes))[pairs[:, 1]]
    values = {"weight": weight, "delay": rng.integers(1, 4, arcs)}
    return Graph.from_edges(nodes, *pairs.T, directed=True, values=values)


class Exact:
    def __init__(self, graph, model="ic", p="edge", horizon=np.inf, delay=1.0, **_):
        self.graph, self.horizon = graph, horizon
        self.delay = graph.values("delay") if delay == "edge" else np.full(graph.arcs, delay)
        if p == "weighted-cascade":
            chance = 1 / graph.in_degree()[graph.target]
        else:
            chance = graph.values("weight") if p == "edge" else np.full(graph.arcs, p)
        live = (np.arange(2**graph.arcs)[:, None] >> np.arange(graph.arcs) & 1).astype(bool)
        if model == "lt":
            into = np.eye(graph.nodes)[graph.target]
            chosen = live @ into
            none = np.where(chosen == 0, np.maximum(1 - chance @ into, 0), chosen == 1)
            mass = np.where(live, chance, 1).prod(axis=1) * none.prod(axis=1)
        else:
            mass = np.where(live, chance, 1 - chance).prod(axis=1)
        self.live, self.mass = live[mass > 0].T, mass[mass > 0]

    def reached(self, starters, removed=()):
        """By node and live-arc graph."""
        graph, removed = self.graph, set(map(int, removed))
        time = np.full((graph.nodes, len(self.mass)), np.inf)
        time[list(map(int, starters))] = 0
        while True:
            before = time.copy()
            for u, v, live, delay in zip(
                graph.source(), graph.target, self.live, self.delay, strict=True
            ):
                if not {u, v} & removed:
                    time[v] = np.minimum(time[v], np.where(live, time[u] + delay, np.inf))
            if (time == before).all():
                return (time < np.inf) & (time <= self.horizon)

    def spread(self, starters, removed=(), audience=None):
        chance = self.reached(starters, removed) @ self.mass
        return chance.sum() if audience is None else chance @ audience

    def best(self, choices, audience=None):
        alone = np.array([self.reached([node]) for node in range(self.graph.nodes)])
        worth = np.ones(self.graph.nodes) if audience is None else audience
        return max(worth @ (alone[list(each)].any(axis=0) @ self.mass) for each in choices)


def agrees(interval, truth):
    """Within four standard errors."""
    return abs(interval["mean"] - truth) <= interval["high"] - interval["low"] + 1e-6
