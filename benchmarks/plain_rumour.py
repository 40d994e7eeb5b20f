"""The rumour kernels' algorithms in plain Python, for the talk's rule on undirected graphs."""

import random
from itertools import pairwise

from hpcdiff.graphs.graph import Graph
from hpcdiff.spread.rumour import slot_width


def on_complete_graph(nodes: int, rng: random.Random) -> tuple[int, int]:
    """One run's size and peak."""
    draw, others = rng.random, nodes - 1
    susceptible, infected, peak = others, 1, 1
    while infected:
        if draw() * others < susceptible:
            susceptible -= 1
            infected += 1
            if infected > peak:
                peak = infected
        else:
            infected -= 1
    return nodes - susceptible, peak


class OnGraph:
    def __init__(self, graph: Graph) -> None:
        self.width = width = slot_width(graph.out_degree())
        target, offset = graph.target.tolist(), graph.offset.tolist()
        self.slots = [
            [(node, target[at : min(at + width, end)]) for at in range(begin, end, width)]
            for node, (begin, end) in enumerate(pairwise(offset))
        ]

    def run(self, rng: random.Random) -> tuple[int, int]:
        draw, slots, width = rng.random, self.slots, self.width
        starter = int(draw() * len(slots))
        state, pool = bytearray(len(slots)), list(slots[starter])
        state[starter] = size = infected = peak = 1
        while pool:
            place = int(draw() * len(pool))
            teller, listeners = pool[place]
            if state[teller] == 1:
                column = int(draw() * width)
                if column >= len(listeners):
                    continue
                listener = listeners[column]
                if state[listener] == 0:
                    state[listener] = 1
                    pool += slots[listener]
                    size += 1
                    infected += 1
                    if infected > peak:
                        peak = infected
                    continue
                infected -= 1
                state[teller] = 2
            pool[place] = pool[-1]
            pool.pop()
        return size, peak
