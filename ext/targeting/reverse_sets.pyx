"""Reverse reachable sets: the nodes that would have reached a random root.

A batch of sets grows at once, a bit of each node's mask to a set, so that loads overlap and no
branch waits for a coin. A member of a set is stored as set << 32 | node.
"""

cimport cython
from arrivals cimport arrival_t, make_room, pop_from_heap, push_to_heap, queue_t
from growing cimport list_t, with_room
from libc.math cimport INFINITY, exp, log1p
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy
from rng cimport rng_below, rng_next, rng_stream, rng_t, rng_uniform

import numpy as np

include "arcs.pxi"

cpdef enum:
    BATCH = 63  # A mask's last bit marks the nodes at which sets stop.
    # How the live arcs into a node are drawn:
    COINS = 0  # each with its own chance
    DARTS = 1  # each with the chance 1 / in-degree
    ONE_ARC = 2  # at most one, by weight

cdef enum:
    MOST_DARTS = 16  # More are rarer than 2^-32.
    CHUNK = 1 << 20

cdef uint64_t STOP = 1ULL << BATCH


cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t bits)
    int leading_zeros "__builtin_clzll"(uint64_t bits)


cpdef inline int64_t group_size(int64_t batch) noexcept nogil:
    """The batches whose numbers share three leading bits spread their roots evenly."""
    return <int64_t>1 << max(0, 61 - leading_zeros(batch | 1))


def transpose(const int64_t[::1] offset, const int32_t[::1] target, int64_t[::1] filled,
              int32_t[::1] source, int64_t[::1] origin):
    """Sort arcs by target, from the starts in `filled`. `origin`, if any, gets their old places."""
    cdef int64_t node, arc, place
    with nogil:
        for node in range(offset.shape[0] - 1):
            for arc in range(offset[node], offset[node + 1]):
                place = filled[target[arc]]
                filled[target[arc]] = place + 1
                source[place] = node
                if origin.shape[0]:
                    origin[place] = arc


def add_paths(const int64_t[::1] offset, const int32_t[::1] source, float[::1] nearness):
    """Let each node inherit a little of the nearness of those who can inform it."""
    cdef int64_t node, arc
    cdef float inherited
    with nogil:
        for node in range(offset.shape[0] - 1):
            inherited = 0
            for arc in range(offset[node], offset[node + 1]):
                inherited += nearness[source[arc]]
            nearness[node] += inherited * 1e-3 if inherited > 1e-25 else 0


cdef inline int64_t interval_of(const double* bounds, int64_t count, double x) noexcept nogil:
    """The last of `count` rising bounds that is at most x."""
    cdef int64_t at = 0, half
    while count > 1:
        half = count >> 1
        at += half * (bounds[at + half] <= x)
        count -= half
    return at


cdef struct node_t:  # What a set needs of a node, in one load from memory.
    uint64_t mask
    int64_t first  # of its arcs


@cython.final
cdef class ReverseSets:
    """One thread's sampler, over `arcs` that run backwards.

    Under ONE_ARC, the weights are the steps of `summed_weight`; or if that is empty `weight`; or
    if that is negative 1 / in-degree. Roots are drawn by the steps of `summed_audience`, or
    evenly if that is empty. Without a `delay`, the horizon counts steps. Under COINS with no
    horizon, a `nearness` to the stops makes sets grow towards them, and so end sooner.
    """

    cdef network_t net
    cdef object kept_alive
    cdef int rule
    cdef double weight, horizon
    cdef bint varying_delays
    cdef const double[::1] summed_weight, summed_audience, delay
    cdef public const float[::1] nearness
    cdef double[::1] earliest
    cdef int64_t[:, ::1] states
    cdef node_t* state
    cdef uint32_t[:, ::1] dart_limits
    cdef int64_t[::1] hits
    cdef list_t members
    cdef queue_t queue
    cdef int64_t size
    cdef readonly int64_t visited  # by the latest batch
    cdef uint64_t stopped  # a bit for each set of the batch

    def __init__(self, arcs, rule, weight, summed_weight, summed_audience, horizon, delay,
                 exponential_delays):
        self.kept_alive, self.net = arcs, network_of(arcs)
        self.rule, self.weight, self.summed_weight = rule, weight, summed_weight
        self.summed_audience, self.horizon = summed_audience, horizon
        self.delay, self.varying_delays = delay, exponential_delays
        self.nearness = np.zeros(0, np.float32)
        self.earliest = np.full(arcs.nodes if len(delay) else 0, np.inf)
        states = np.zeros((arcs.nodes + 1, 2), np.int64)
        states[:, 1], self.states = arcs.offset, states
        self.state = <node_t*>&self.states[0, 0]
        self.hits = np.empty(WAITING_HITS * MOST_DARTS + arcs.most + LANES, np.int64)
        if rule == DARTS:
            self.dart_limits = np.zeros((arcs.most + 1, MOST_DARTS), np.uint32)
            self.tabulate_darts()

    def __dealloc__(self):
        free(self.members.item)
        free(self.queue.heap)
        free(self.queue.waiting)

    cdef void tabulate_darts(self) noexcept:
        """A Poisson number of darts, each at a random arc, hits arcs independently."""
        cdef int64_t node, degree, darts
        cdef double mean, chance, below
        for node in range(self.net.nodes):
            degree = self.net.offset[node + 1] - self.net.offset[node]
            if self.dart_limits[degree, MOST_DARTS - 1]:
                continue
            mean = -degree * log1p(-1.0 / degree) if degree > 1 else 0
            chance, below = exp(-mean), 0
            for darts in range(MOST_DARTS):
                below += chance
                chance *= mean / (darts + 1)
                self.dart_limits[degree, darts] = <uint32_t>(min(below, 1) * 2147483648.0 + 0.5)
            if degree == 1:
                self.dart_limits[1, 0] = 0

    def draw(self, uint64_t key, batches, const int32_t[::1] stops, bint keep):
        """Draw the first of this range of batches, until they fill a chunk.

        Returns the members, the batches done, and the sets that met one of `stops`, which are
        left out. Batch i of the chunk has the sets from 64 i.
        """
        cdef int64_t first = batches.start, step = batches.step, wanted = min(len(batches), CHUNK)
        cdef int64_t done = 0, kept = 0, stopped = 0, member, i
        cdef int64_t full = min(max(16 * wanted, 1 << 13), CHUNK)  # Small draws stay in cache.
        cdef node_t* state = self.state
        cdef int64_t* members
        with nogil:
            for i in range(stops.shape[0]):
                state[stops[i]].mask = STOP
            while done < wanted and kept < full:
                self.size, self.stopped = kept, 0
                self.grow_batch(key, first + done * step)
                members, self.visited = self.members.item, self.size - kept
                for i in range(kept, self.size):
                    member = members[i]
                    state[<int32_t>member].mask &= STOP
                    members[kept] = member + (done << 38)
                    kept += keep & ~(self.stopped >> (member >> 32))
                stopped += count_bits(self.stopped)
                done += 1
            for i in range(stops.shape[0]):
                state[stops[i]].mask = 0
        cdef int64_t[::1] chunk = np.empty(kept, np.int64)
        if kept:
            memcpy(&chunk[0], self.members.item, kept * sizeof(int64_t))
        return chunk.base, done, stopped

    cdef int grow_batch(self, uint64_t key, int64_t batch) except -1 nogil:
        cdef dice_t dice = dice_of(&self.net, rng_stream(key, batch))
        cdef int64_t group = group_size(batch), nodes = self.net.nodes, lane, root
        cdef int64_t tried = self.size, step_end, hits
        cdef int64_t* hit = &self.hits[0]
        cdef int64_t roots[BATCH]
        cdef double share, steps = 0, stratum = 1.0 / (BATCH * group)
        for lane in range(BATCH):
            share = (lane * group + (batch & (group - 1)) + rng_uniform(&dice.rng)) * stratum
            if self.summed_audience.shape[0]:
                share *= self.summed_audience[nodes]
                root = interval_of(&self.summed_audience[0], nodes, share)
            else:
                root = min(<int64_t>(share * nodes), nodes - 1)
            roots[lane] = lane << 32 | root
            prefetch(self.state + root)
        if self.delay.shape[0] or self.nearness.shape[0]:
            for lane in range(BATCH):
                self.grow_in_order(&dice, roots[lane])
            return 0
        self.admit(roots, BATCH)
        while tried < self.size and steps + 1 <= self.horizon:
            steps, step_end = steps + 1, self.size
            while tried < step_end:
                if self.rule == COINS:
                    hits = self.flip_coins(&dice, &tried, step_end, hit)
                elif self.rule == DARTS:
                    hits = self.throw_darts(&dice.rng, &tried, step_end, hit)
                else:
                    hits = self.pick_arcs(&dice.rng, &tried, step_end, hit)
                self.follow(hit, hits)
                self.admit(hit, hits)
        return 0

    # The three rules advance `tried` through the members, and list live arcs as arc << 6 | set.

    cdef inline int64_t flip_coins(self, dice_t* shared, int64_t* tried, int64_t end,
                                   int64_t* hit) noexcept nogil:
        cdef network_t net = self.net
        cdef dice_t dice = shared[0]
        cdef const int64_t* members = self.members.item
        cdef int64_t hits = 0, at = tried[0], i, first
        cdef int32_t lanes[WAITING_HITS]
        cdef int64_t ends[WAITING_HITS]
        cdef int64_t senders = 0
        while at < end and hits < WAITING_HITS and senders < WAITING_HITS:
            if not self.stopped >> (members[at] >> 32) & 1:
                first = hits
                hits += attempt(&net, &dice, <int32_t>members[at], hit + hits)
                lanes[senders], ends[senders] = members[at] >> 32, hits
                senders += hits > first
            at += 1
        shared[0], tried[0], at = dice, at, 0
        for i in range(hits):
            hit[i] = (net.offset[hit[i] >> 32] + <int32_t>hit[i]) << 6 | lanes[at]
            prefetch(net.target + (hit[i] >> 6))
            at += i + 1 == ends[at]
        return hits

    cdef inline int64_t throw_darts(self, rng_t* shared, int64_t* tried, int64_t end,
                                    int64_t* hit) noexcept nogil:
        cdef rng_t rng = shared[0]
        cdef const node_t* state = self.state
        cdef const int64_t* members = self.members.item
        cdef const uint32_t* limits = &self.dart_limits[0, 0]
        cdef const uint32_t* limit
        cdef uint64_t growing = ~self.stopped
        cdef int64_t hits = 0, member, node, darts, arc, i
        cdef uint32_t draw
        end = min(end, tried[0] + WAITING_HITS)
        for i in range(tried[0], end):
            member, draw = members[i], rng_next(&rng) >> 33
            node = <int32_t>member
            limit = limits + (state[node + 1].first - state[node].first) * MOST_DARTS
            darts = (draw >= limit[0]) + (draw >= limit[1]) + (draw >= limit[2]) + (
                draw >= limit[3])
            hit[hits] = hit[hits + 1] = hit[hits + 2] = hit[hits + 3] = member
            if draw >= limit[4]:
                while draw >= limit[darts]:
                    hit[hits + darts] = member
                    darts += 1
            hits += darts * (growing >> (member >> 32) & 1)
        for i in range(hits):
            node = <int32_t>hit[i]
            arc = state[node].first + rng_below(&rng, state[node + 1].first - state[node].first)
            prefetch(self.net.target + arc)
            hit[i] = arc << 6 | hit[i] >> 32
        shared[0], tried[0] = rng, end
        return hits

    cdef inline int64_t pick_arcs(self, rng_t* shared, int64_t* tried, int64_t end,
                                  int64_t* hit) noexcept nogil:
        cdef rng_t rng = shared[0]
        cdef const double* summed
        cdef int64_t hits = 0, member, first, degree, place, i
        for i in range(tried[0], end):  # A set is a path, so a step has at most BATCH members.
            member = self.members.item[i]
            first = self.state[<int32_t>member].first
            degree = self.state[<int32_t>member + 1].first - first
            if self.summed_weight.shape[0]:
                summed = &self.summed_weight[first]
                place = interval_of(summed, degree + 1, summed[0] + rng_uniform(&rng))
            elif self.weight < 0:
                place = rng_below(&rng, degree)
            else:
                place = <int64_t>min(rng_uniform(&rng) / self.weight, <double>degree)
            prefetch(self.net.target + first + place)
            hit[hits] = (first + place) << 6 | member >> 32
            hits += (place < degree) & ~(self.stopped >> (member >> 32))
        shared[0], tried[0] = rng, end
        return hits

    cdef inline void follow(self, int64_t* hit, int64_t hits) noexcept nogil:
        """Turn live arcs into would-be members."""
        cdef const int32_t* source = self.net.target
        cdef node_t* state = self.state
        cdef int64_t node, i
        for i in range(hits):
            node = source[hit[i] >> 6]
            prefetch(state + node)
            prefetch(&state[node + 1].first)
            if self.rule == COINS:
                prefetch(self.net.offset + node)
            hit[i] = (hit[i] & 63) << 32 | node

    cdef inline int admit(self, const int64_t* offer, int64_t offers) except -1 nogil:
        cdef int64_t* members = with_room(&self.members, self.size + offers)
        cdef node_t* state = self.state
        cdef uint64_t stopped = self.stopped, bit, seen
        cdef int64_t size = self.size, member, i
        for i in range(offers):
            member = offer[i]
            bit, seen = 1ULL << (member >> 32), state[<int32_t>member].mask
            state[<int32_t>member].mask = seen | bit
            members[size] = member
            size += not seen & bit
            stopped |= bit & <uint64_t>(<int64_t>seen >> 63)
        self.size, self.stopped = size, stopped
        return 0

    cdef int grow_in_order(self, dice_t* dice, int64_t root) except -1 nogil:
        """One set, by time of arrival or else by nearness."""
        cdef queue_t* queue = &self.queue
        cdef int64_t* hit = &self.hits[0]
        cdef int64_t lane = root >> 32, first = self.size, member, hits, arc, i
        cdef bint timed = self.delay.shape[0]
        cdef int32_t node = <int32_t>root
        cdef arrival_t now
        cdef double when
        make_room(queue, 1)
        if timed:
            self.earliest[node] = 0
        push_to_heap(queue, arrival_t(0, node, 0))
        self.admit(&root, 1)
        while queue.in_heap and not self.stopped >> lane & 1:
            now = pop_from_heap(queue)
            if timed and now.time > self.earliest[now.node]:
                continue
            hits = attempt(&self.net, dice, now.node, hit)
            make_room(queue, hits)
            if not timed:
                for i in range(hits):
                    hit[i] = lane << 32 | hit_target(&self.net, hit[i])
                member = self.size
                self.admit(hit, hits)
                for i in range(member, self.size):
                    node = <int32_t>self.members.item[i]
                    push_to_heap(queue, arrival_t(-self.nearness[node], node, 0))
                continue
            for i in range(hits):
                arc = self.net.offset[now.node] + <int32_t>hit[i]
                node, when = self.net.target[arc], self.delay[arc * (self.delay.shape[0] > 1)]
                when = now.time + when * (exponential(&dice.rng) if self.varying_delays else 1)
                if when <= self.horizon and when < self.earliest[node]:
                    self.earliest[node], member = when, lane << 32 | node
                    push_to_heap(queue, arrival_t(when, node, 0))
                    self.admit(&member, 1)
        queue.in_heap = 0
        for i in range(first, self.size if timed else 0):
            self.earliest[<int32_t>self.members.item[i]] = INFINITY
        return 0
