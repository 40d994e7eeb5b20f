"""Leaders' days and branching trees. Run r draws only from the stream (key, r)."""
from calls cimport topology_of
from libc.math cimport cos, exp, floor, log, pi, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from rng cimport rng_exponential, rng_stream, rng_t, rng_uniform

import numpy as np

cdef enum:
    DAY = 86400
    GUIDES = 256


cdef class Draws:
    """Draws from the DGXs whose rows DGX.draw_table gives."""

    cdef const double[:, ::1] table
    cdef int32_t[:, ::1] guide  # where to start looking, for each equal part of (0, 1)
    cdef int64_t width

    def __init__(self, table):
        self.table, self.width = table, table.shape[1]
        parts = np.arange(GUIDES) / GUIDES
        self.guide = np.array([2 + np.searchsorted(row[2:], parts) for row in table], np.int32)

    cdef inline double draw(self, int64_t row, rng_t* rng) noexcept nogil:
        cdef const double* entries = &self.table[row, 0]
        cdef double chance = rng_uniform(rng), least
        cdef int64_t at = self.guide[row, <int>(chance * GUIDES)]
        if chance > entries[self.width - 1]:
            least = (log(self.width - 1.5) - entries[0]) / entries[1]
            return floor(exp(min(entries[0] + entries[1] * normal_above(least, rng), 35.0)) + 0.5)
        while chance > entries[at]:
            at += 1
        return at - 1

    def sample(self, uint64_t key, int64_t count):
        """Draws from the first row."""
        cdef double[::1] values = np.empty(count)
        cdef rng_t rng = rng_stream(key, 0)
        cdef int64_t i
        with nogil:
            for i in range(count):
                values[i] = self.draw(0, &rng)
        return np.asarray(values)


cdef inline double normal_above(double least, rng_t* rng) noexcept nogil:
    """By rejection: from the normal itself, or in the tail from an exponential (Robert, 1995)."""
    cdef double value, rate = (least + sqrt(least * least + 4)) / 2
    while True:
        value = rng_exponential(rng)
        if least < -0.5:
            value = sqrt(2 * value) * cos(2 * pi * rng_uniform(rng))
            if value > least:
                return value
        else:
            value = least + value / rate
            if 2 * rng_exponential(rng) > (value - rate) * (value - rate):
                return value


def days(uint64_t key, int64_t first, int64_t count, Draws calls, Draws gaps, Draws durations,
         double gap, int64_t least, int64_t room):
    """Columns by day, columns by call, and how many runs have each size in subscribers.

    Row K - 1 of `gaps` serves days of K calls. Calls are listed if there is `room`, and the days
    end early when it runs out.
    """
    cdef int64_t most = calls.width - 2, day, done = count, rows = 0, total, call, run
    cdef int32_t[::1] made, rpis, largest
    made, rpis, largest = np.zeros((3, count), np.int32)
    cdef double[::1] start = np.empty(room + most), duration = np.empty(room + most)
    cdef int64_t[:, ::1] sizes = np.zeros((2, most + 2), np.int64)
    cdef int32_t[::1] today = np.zeros(most + 2, np.int32), met = np.empty(most, np.int32)
    cdef double pause
    cdef rng_t rng
    with nogil:
        for day in range(count):
            rng = rng_stream(key, first + day)
            made[day] = total = <int64_t>calls.draw(0, &rng)
            run = 0
            for call in range(total):
                run += 1
                pause = gaps.draw(total - 1, &rng) if call + 1 < total else gap
                if room:
                    duration[rows + call] = pause  # until the true durations are drawn
                if pause >= gap:
                    if run >= least:
                        met[rpis[day]] = run + 1
                        today[run + 1] += 1
                        rpis[day] += 1
                        largest[day] = max(largest[day], run + 1)
                    run = 0
            for run in range(rpis[day]):
                sizes[0, met[run]] += today[met[run]]
                sizes[1, met[run]] += today[met[run]] * today[met[run]]
                today[met[run]] = 0
            if room:
                start[rows] = floor(DAY * rng_uniform(&rng))
                for call in range(rows, rows + total):
                    pause, duration[call] = duration[call], durations.draw(0, &rng)
                    start[call + 1] = start[call] + duration[call] + pause
                rows += total
                if rows >= room:
                    done = day + 1
                    break
    by_day = dict(calls=made, rpis=rpis, largest=largest)
    return (
        {name: np.array(column[:done]) for name, column in by_day.items()},
        dict(start=np.array(start[:rows]), duration=np.array(duration[:rows])),
        np.asarray(sizes),
    )


def trees(uint64_t key, int64_t first, int64_t count, Draws root, Draws below,
          const int32_t[:, ::1] row_of, int64_t least, int64_t most, int64_t room):
    """Columns by tree, and each node's parent in the order of layers, with -1 for roots.

    Under a root with d children, a node at depth h has one child fewer than a draw from row
    row_of[h - 1, d] of `below`; nodes deeper than `row_of` reaches have none. A tree with fewer
    than `least` or more than `most` nodes is drawn again. `room` is as in `days`.
    """
    cdef int32_t[::1] size, degree, depth
    size, degree, depth = np.empty((3, count), np.int32)
    cdef int8_t[::1] topology = np.empty(count, np.int8)
    cdef int32_t[::1] children = np.empty(most, np.int32), parent = np.empty(room + most, np.int32)
    cdef int64_t tree, done = count, rows = 0, nodes, node, layer = 0, layer_end, drawn
    cdef rng_t rng
    with nogil:
        for tree in range(count):
            rng = rng_stream(key, first + tree)
            nodes = 0
            while nodes < least or nodes > most:
                children[0] = <int32_t>min(root.draw(0, &rng), most)
                nodes = layer_end = 1 + children[0]
                node = layer = 1
                while node < nodes <= most:
                    if node == layer_end:
                        layer, layer_end = layer + 1, nodes
                    drawn = 0
                    if layer <= row_of.shape[0]:
                        drawn = <int64_t>below.draw(row_of[layer - 1, children[0]], &rng) - 1
                    children[node] = drawn
                    nodes, node = nodes + drawn, node + 1
            size[tree], degree[tree], depth[tree] = nodes, children[0], layer
            topology[tree] = topology_of(&children[0], nodes)
            if room:
                parent[rows] = -1
                rows += 1
                for node in range(nodes):
                    for _ in range(children[node]):
                        parent[rows] = node
                        rows += 1
                if rows >= room:
                    done = tree + 1
                    break
    by_tree = dict(size=size, degree=degree, depth=depth, topology=topology)
    return (
        {name: np.array(column[:done]) for name, column in by_tree.items()},
        np.array(parent[:rows]),
    )


def call_starts(const int32_t[::1] parent, const double[::1] pause, const double[::1] duration):
    """When each node of `trees` is called: a node calls its children one after another."""
    cdef double[::1] start = np.zeros(parent.shape[0]), free = np.zeros(parent.shape[0])
    cdef int64_t node, root = 0
    with nogil:
        for node in range(parent.shape[0]):
            if parent[node] < 0:
                root = node
            else:
                start[node] = free[root + parent[node]] + pause[node]
                free[node] = free[root + parent[node]] = start[node] + duration[node]
    return np.asarray(start)
