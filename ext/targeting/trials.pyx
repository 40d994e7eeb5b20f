"""Forward runs whose live arcs depend only on the run and the node, so that they can be redone."""

cimport cython
from arrivals cimport arrival_t, make_room, pop_from_heap, push_to_heap, queue_t
from growing cimport list_t, with_room
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy
from rng cimport rng_below, rng_next, rng_stream, rng_t

import numpy as np

include "arcs.pxi"


cdef class Runs:
    """One thread's scratch space. Runs start from distinct `starters`, or from random ones."""

    cdef network_t net
    cdef object kept_alive
    cdef const int32_t[::1] starter
    cdef int64_t starters
    cdef int64_t[::1] hits
    cdef int32_t[::1] found  # the nodes of this run, from place 1
    cdef int32_t[::1] place  # of each node there, or 0
    cdef int32_t size
    cdef uint64_t run_key
    cdef dice_t dice

    def __init__(self, arcs, starters, random_starters):
        self.kept_alive, self.net = arcs, network_of(arcs)
        self.starter, self.starters = starters, len(starters) + random_starters
        self.hits = np.empty(arcs.most + LANES + 1, np.int64)
        self.found, self.place = np.zeros(arcs.nodes + 2, np.int32), np.zeros(arcs.nodes, np.int32)

    @cython.final
    cdef inline void meet(self, int32_t node) noexcept nogil:
        cdef int32_t place = self.place[node], new = place == 0
        self.found[self.size + 1] = node
        self.size += new
        self.place[node] = place + new * self.size

    @cython.final
    cdef void begin(self, uint64_t key, int64_t run) noexcept nogil:
        cdef rng_t rng = rng_stream(key, run)
        cdef int64_t i
        for i in range(1, self.size + 1):
            self.place[self.found[i]] = 0
        self.size, self.run_key = 0, rng_next(&rng)
        for i in range(self.starter.shape[0]):
            self.meet(self.starter[i])
        while self.size < self.starters:
            self.meet(rng_below(&rng, self.net.nodes))

    @cython.final
    cdef inline int64_t live_arcs(self, int32_t node) noexcept nogil:
        """List them in `hits`, as `attempt` does."""
        cdef dice_t dice = dice_of(&self.net, rng_stream(self.run_key, node))
        cdef int64_t hits
        dice.thresholds = self.run_key
        hits = attempt(&self.net, &dice, node, &self.hits[0])
        self.dice = dice
        return hits


@cython.final
cdef class Trials(Runs):
    """What each of a list of picks adds to those before it, all in one pass over a run.

    `worth` is each node's weight in the audience. Without a `delay` there is no horizon.
    """

    cdef const int64_t[::1] worth
    cdef const double[::1] delay
    cdef double horizon
    cdef bint varying_delays
    cdef double[::1] earliest
    cdef uint8_t[::1] removed
    cdef queue_t queue
    cdef int32_t tried

    def __init__(self, arcs, starters, random_starters, worth, horizon, delay, exponential_delays):
        super().__init__(arcs, starters, random_starters)
        self.worth, self.horizon = worth, horizon
        self.delay, self.varying_delays = delay, exponential_delays
        self.earliest = np.empty(arcs.nodes if len(delay) else 0)
        self.removed = np.zeros(arcs.nodes, np.uint8)

    def __dealloc__(self):
        free(self.queue.heap)
        free(self.queue.waiting)

    def seed(self, uint64_t key, const int64_t[::1] runs, const int32_t[::1] picks,
             int64_t[::1] gain, int64_t[:, ::1] outcome):
        """Add to each pick's `gain`. A run's `outcome` is all their gain, and its reach."""
        cdef int64_t i, j, place, before, reach, added
        with nogil:
            for i in range(runs.shape[0]):
                self.begin(key, runs[i])
                self.tried = reach = 0
                for j in range(picks.shape[0]):
                    before, added = self.size, 0
                    if self.delay.shape[0]:
                        self.spread_in_time(picks[j])
                    else:
                        self.meet(picks[j])
                        self.spread()
                    for place in range(before + 1, self.size + 1):
                        added += self.worth[self.found[place]]
                    gain[j] += added
                    reach += added
                outcome[runs[i], 0] = outcome[runs[i], 1] = reach

    def block(self, uint64_t key, const int64_t[::1] runs, const int32_t[::1] picks,
              int64_t[::1] gain, int64_t[:, ::1] outcome):
        """As `seed`, for the nodes saved. The picks are put back, the last one first."""
        cdef int64_t i, j, reach, waiting, before
        cdef int32_t pick
        with nogil:
            for i in range(runs.shape[0]):
                for j in range(picks.shape[0]):
                    self.removed[picks[j]] = 1
                self.begin(key, runs[i])
                self.tried = 0
                waiting = self.spread()
                reach = self.size - waiting
                for j in range(picks.shape[0] - 1, -1, -1):
                    pick, before = picks[j], self.size - waiting
                    self.removed[pick] = 0
                    if 0 < self.place[pick]:
                        waiting -= self.place[pick] > self.starters
                        self.tell(pick)
                        waiting += self.spread()
                    gain[j] += self.size - waiting - before
                outcome[runs[i], 0], outcome[runs[i], 1] = self.size - reach, reach

    cdef inline void tell(self, int32_t node) noexcept nogil:
        cdef int64_t i
        for i in range(self.live_arcs(node)):
            self.meet(hit_target(&self.net, self.hits[i]))

    cdef int64_t spread(self) noexcept nogil:
        """Returns how many removed nodes it met, starters aside."""
        cdef int64_t waiting = 0
        while self.tried < self.size:
            self.tried += 1
            if self.removed[self.found[self.tried]]:
                waiting += self.tried > self.starters
            else:
                self.tell(self.found[self.tried])
        return waiting

    cdef inline void arrive(self, int32_t node, double time) noexcept nogil:
        if time <= self.horizon and time < (self.earliest[node] if self.place[node] else INFINITY):
            self.meet(node)
            self.earliest[node] = time
            push_to_heap(&self.queue, arrival_t(time, node, 0))

    cdef int spread_in_time(self, int32_t starter) except -1 nogil:
        cdef arrival_t now
        cdef int64_t hits, arc, i
        cdef double delay
        make_room(&self.queue, 1)
        self.arrive(starter, 0)
        while self.queue.in_heap:
            now = pop_from_heap(&self.queue)
            if now.time > self.earliest[now.node]:
                continue
            hits = self.live_arcs(now.node)
            make_room(&self.queue, hits)
            for i in range(hits):
                arc = self.net.offset[now.node] + <int32_t>self.hits[i]
                delay = self.delay[arc if self.delay.shape[0] > 1 else 0]
                if self.varying_delays:
                    delay *= exponential(&self.dice.rng)
                self.arrive(self.net.target[arc], now.time + delay)
        return 0


cdef struct vertex_t:
    int32_t dominator, semi
    int32_t ancestor, least  # a shortcut up the tree, and the least semi that it passes
    int32_t crossing  # the first of the arcs into it that are not the tree's, or 0
    int32_t saved, starts


@cython.final
cdef class Dominators(Runs):
    """How many nodes the removal of each node would save in a run: those that it dominates.

    A run is stored as saved << 32 | node, for each node that it reaches.
    """

    cdef const uint8_t[::1] removed
    cdef int32_t[:, ::1] vertices
    cdef vertex_t* vertex  # by place; place 0 stands above the starters
    cdef list_t pending, crossings, stored

    def __init__(self, arcs, starters, random_starters, removed):
        super().__init__(arcs, starters, random_starters)
        self.removed = removed
        self.vertices = np.zeros((arcs.nodes + 1, sizeof(vertex_t) // 4), np.int32)
        self.vertex = <vertex_t*>&self.vertices[0, 0]

    def __dealloc__(self):
        free(self.pending.item)
        free(self.crossings.item)
        free(self.stored.item)

    def sample(self, uint64_t key, const int64_t[::1] runs):
        """The runs' nodes, and each run's start and end among them."""
        cdef int64_t[:, ::1] span = np.empty((runs.shape[0], 2), np.int64)
        cdef int64_t used = 0, i
        with nogil:
            for i in range(runs.shape[0]):
                self.analyse(key, runs[i])
                self.store(with_room(&self.stored, used + self.size) + used)
                span[i, 0], span[i, 1] = used, used + self.size
                used += self.size
        cdef int64_t[::1] stored = np.empty(used, np.int64)
        if used:
            memcpy(&stored[0], self.stored.item, used * sizeof(int64_t))
        return stored.base, span.base

    def update(self, uint64_t key, const int64_t[::1] runs, int64_t[::1] stored,
               int64_t[:, ::1] span, int32_t gone, int64_t[::1] gain):
        """Redo the runs that reached a node just removed, and mend the sums in `gain`."""
        cdef int64_t i, at
        cdef int32_t met
        with nogil:
            for i in range(runs.shape[0]):
                met = 0
                for at in range(span[i, 0], span[i, 1]):
                    met |= <int32_t>stored[at] == gone
                if not met:
                    continue
                for at in range(span[i, 0], span[i, 1]):
                    gain[<int32_t>stored[at]] -= stored[at] >> 32
                self.analyse(key, runs[i])
                self.store(&stored[span[i, 0]])
                span[i, 1] = span[i, 0] + self.size
                for at in range(span[i, 0], span[i, 1]):
                    gain[<int32_t>stored[at]] += stored[at] >> 32

    cdef void store(self, int64_t* out) noexcept nogil:
        cdef vertex_t* vertex = self.vertex
        cdef int64_t saved
        cdef int32_t place
        for place in range(self.size, 0, -1):
            saved = vertex[place].saved
            vertex[vertex[place].dominator].saved += saved
            out[place - 1] = (saved - vertex[place].starts) << 32 | self.found[place]

    cdef int search(self, uint64_t key, int64_t run) except -1 nogil:
        """Number the run's nodes depth first, and list the other arcs into each."""
        cdef vertex_t* vertex = self.vertex
        cdef int64_t* pending = with_room(&self.pending, self.starters)  # as tail << 32 | head
        cdef int64_t* crossing = with_room(&self.crossings, self.starters)  # as next << 32 | tail
        cdef int64_t waiting = self.starters, crossings = 0, hits, i
        cdef int32_t tail, node, place
        self.begin(key, run)
        for i in range(waiting):
            pending[i] = self.found[i + 1]
            self.place[pending[i]] = 0
        self.size = vertex[0].saved = 0
        while waiting:
            waiting -= 1
            tail, node = pending[waiting] >> 32, <int32_t>pending[waiting]
            if self.place[node]:
                place, crossings = self.place[node], crossings + 1
                crossing[crossings] = <int64_t>vertex[place].crossing << 32 | tail
                vertex[place].crossing = crossings
                vertex[place].starts |= tail == 0
                continue
            self.meet(node)
            vertex[self.size] = vertex_t(tail, tail, tail, tail, 0, 1, tail == 0)
            hits = 0 if self.removed[node] else self.live_arcs(node)
            pending = with_room(&self.pending, waiting + hits)
            crossing = with_room(&self.crossings, crossings + waiting + hits)
            for i in range(hits):
                node = hit_target(&self.net, self.hits[i])
                pending[waiting] = <int64_t>self.size << 32 | node
                waiting += 1 - self.removed[node]
        return 0

    cdef int analyse(self, uint64_t key, int64_t run) except -1 nogil:
        """Find immediate dominators by Semi-NCA (Georgiadis, Tarjan and Werneck, 2006)."""
        cdef vertex_t* vertex = self.vertex
        cdef int32_t place, semi, link, at, above
        self.search(key, run)
        for place in range(self.size, 0, -1):
            semi, link = vertex[place].semi, vertex[place].crossing
            while link:
                at, link = <int32_t>self.crossings.item[link], self.crossings.item[link] >> 32
                semi = min(semi, at)
                while at > place:
                    above = vertex[at].ancestor
                    if above > place:
                        vertex[at].least = min(vertex[at].least, vertex[above].least)
                        vertex[at].ancestor = vertex[above].ancestor
                    semi, at = min(semi, vertex[at].least), vertex[at].ancestor
            vertex[place].semi = vertex[place].least = semi
        for place in range(1, self.size + 1):
            at = vertex[place].dominator
            while at > vertex[place].semi:
                at = vertex[at].dominator
            vertex[place].dominator = at
        return 0


def add_savings(const int64_t[::1] stored, int64_t[::1] sums, int64_t[::1] squares):
    cdef int64_t i
    with nogil:
        for i in range(stored.shape[0]):
            sums[<int32_t>stored[i]] += stored[i] >> 32
            squares[<int32_t>stored[i]] += (stored[i] >> 32) * (stored[i] >> 32)
