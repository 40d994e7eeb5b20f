"""Cascades in steps (IC, LT) or in continuous time (AsIC), many runs to a call."""

cimport cython
from arrivals cimport arrival_t, make_room, pop, push, push_to_heap, queue_t
from libc.math cimport INFINITY, floor
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from rng cimport rng_below, rng_stream

import numpy as np

include "arcs.pxi"


def split_chances(const cython.floating[:, ::1] chance, uint8_t[:, ::1] coarse, float[:, ::1] fine):
    cdef int64_t slot, arc
    cdef int32_t whole
    with nogil:
        for slot in range(chance.shape[0]):
            for arc in range(chance.shape[1]):
                whole = min(<int32_t>(chance[slot, arc] * 256), 255)
                coarse[slot, arc], fine[slot, arc] = whole, chance[slot, arc] * 256 - whole


def slice_weights(const int32_t[::1] target, const cython.floating[::1] weight, double[::1] used,
                  uint32_t[:, ::1] slices):
    """Lay the weights into each node end to end, in units of 2^-31. `used` gets their sums."""
    cdef int64_t arc
    cdef double start
    with nogil:
        for arc in range(target.shape[0]):
            start = used[target[arc]]
            used[target[arc]] = start + weight[arc]
            slices[arc, 0] = <uint32_t>(min(start, 1) * 2147483648.0)
            slices[arc, 1] = <uint32_t>(min(start + weight[arc], 1) * 2147483648.0) - slices[arc, 0]


@cython.final
cdef class Cascades:
    """Holds the scratch space that runs share, so a run costs only what it reaches.

    `delay` has one mean or one for each arc; None means whole steps.
    """

    cdef network_t net
    cdef object kept_alive
    cdef const uint8_t[:, ::1] coarse
    cdef const float[:, ::1] fine
    cdef const double[::1] delay, start_time
    cdef const int32_t[::1] starter
    cdef int64_t random_starters
    cdef double slot_length, horizon
    cdef bint timed, varying_delays, keep, beyond_cache
    cdef int64_t[::1] hits
    cdef uint8_t[::1] reached
    cdef double[::1] earliest
    cdef int64_t[::1] first_in_bucket
    cdef uint64_t[::1] occupied
    cdef uint8_t[::1] offers
    cdef queue_t queue

    def __init__(self, arcs, slot_length, delay, exponential_delays, horizon,
                 starter, start_time, random_starters, scale):
        nodes, target, most_arcs = arcs.nodes, arcs.target, arcs.most
        self.kept_alive, self.net = arcs, network_of(arcs)
        self.beyond_cache = len(target) > 1 << 18
        self.coarse, self.fine = arcs.coarse, arcs.fine
        self.slot_length, self.horizon = slot_length, horizon
        self.varying_delays = exponential_delays
        self.starter, self.start_time, self.random_starters = starter, start_time, random_starters
        self.hits = np.empty(WAITING_HITS + most_arcs + LANES, np.int64)
        self.timed = delay is not None
        if self.timed:
            self.delay, self.earliest = delay, np.full(nodes, np.inf)
            self.offers = np.empty((most_arcs + 1) * sizeof(arrival_t), np.uint8)
            if scale is None:
                scale = max(target.shape[0], nodes), np.mean(delay) if len(delay) else 0
            self.size_buckets(scale[0], scale[1])
        else:
            self.reached = np.zeros(nodes, np.uint8)

    cdef size_buckets(self, arcs, double mean_delay):
        """A few arrivals to a bucket at the height of a cascade that reaches most nodes."""
        self.queue.buckets = 1 << min(max(int(arcs).bit_length() - 2, 6), 18)
        self.first_in_bucket = np.full(self.queue.buckets, -1, np.int64)
        self.occupied = np.zeros(self.queue.buckets // 64, np.uint64)
        self.queue.first, self.queue.occupied = &self.first_in_bucket[0], &self.occupied[0]
        self.queue.origin = np.min(self.start_time, initial=0)
        if mean_delay > 1e-100:
            self.queue.buckets_per_time = self.queue.buckets / (6 * mean_delay)

    def __dealloc__(self):
        free(self.queue.heap)
        free(self.queue.waiting)

    def run(self, uint64_t key, int64_t first_run, int64_t[::1] size, double[::1] duration,
            int32_t[::1] node, double[::1] time, int32_t[::1] parent, bint keep):
        """Do a run for each place in `size`, while one more surely fits. Returns how many.

        With `keep`, the runs' events follow one another in `node`, `time` and `parent`.
        """
        cdef int64_t run = 0, used = 0
        cdef dice_t dice
        self.keep = keep
        with nogil:
            while run < size.shape[0] and used + self.net.nodes < node.shape[0]:
                dice = dice_of(&self.net, rng_stream(key, first_run + run))
                if self.timed:
                    size[run] = self.in_time(dice, &node[used], &time[used], &parent[used])
                else:
                    size[run] = self.in_steps(dice, &node[used], &time[used], &parent[used])
                duration[run] = time[used + size[run] - 1] if size[run] else 0
                used += size[run] * keep
                run += 1
        return run

    def run_from(self, uint64_t key, const int64_t[::1] offset, const int32_t[::1] starter):
        """The size of a run from each starter[offset[run]:offset[run + 1]], in continuous time."""
        cdef int64_t[::1] size = np.empty(offset.shape[0] - 1, np.int64)
        cdef int32_t[:, ::1] nodes = np.empty((2, self.net.nodes + 1), np.int32)
        cdef double[::1] time = np.empty(self.net.nodes + 1)
        cdef int64_t run
        cdef dice_t dice
        own_starter = self.starter
        own_time = self.start_time
        self.keep, self.start_time = False, np.zeros(starter.shape[0])
        for run in range(size.shape[0]):
            self.starter = starter[offset[run]:offset[run + 1]]
            dice = dice_of(&self.net, rng_stream(key, run))
            size[run] = self.in_time(dice, &nodes[0, 0], &time[0], &nodes[1, 0])
        self.starter, self.start_time = own_starter, own_time
        return np.asarray(size)

    cdef int64_t in_steps(self, dice_t dice, int32_t* node, double* time,
                          int32_t* parent) noexcept nogil:
        cdef network_t net = self.net
        cdef uint8_t* reached = &self.reached[0]
        cdef int64_t* hit = &self.hits[0]
        cdef int64_t size = 0, tried = 0, fetched = 0, step_end, hits, i
        cdef bint beyond_cache = self.beyond_cache
        cdef int32_t v
        cdef double step = 0
        while size < self.starter.shape[0] + self.random_starters:
            v = rng_below(&dice.rng, net.nodes) if self.random_starters else self.starter[size]
            node[size], time[size], parent[size] = v, 0, -1
            size += 1 - reached[v]
            reached[v] = 1
        while tried < size < net.nodes and step + 1 <= self.horizon:
            step, step_end = step + 1, size
            while tried < step_end and size < net.nodes:
                # Hits are gathered first, so that no branch waits for a load from `reached`.
                hits = 0
                while tried < step_end and hits < WAITING_HITS:
                    while beyond_cache and fetched < min(tried + LANES, step_end):
                        i = net.offset[node[fetched]]
                        prefetch(net.target + i)
                        prefetch(net.coarse + (i & net.per_arc))
                        fetched += 1
                    hits += attempt(&net, &dice, node[tried], hit + hits)
                    tried += 1
                for i in range(hits):
                    v = hit_target(&net, hit[i])
                    if beyond_cache:
                        prefetch(net.offset + v)
                    node[size], parent[size] = v, hit[i] >> 32
                    size += 1 - reached[v]
                    reached[v] = 1
            if self.keep:
                for i in range(step_end, size):
                    time[i] = step
            elif size > step_end:
                time[size - 1] = step
        for i in range(size):
            reached[node[i]] = 0
        return size

    cdef int64_t in_time(self, dice_t dice, int32_t* node, double* time,
                         int32_t* parent) except -1 nogil:
        cdef network_t net = self.net
        cdef double* earliest = &self.earliest[0]
        cdef int64_t* hit = &self.hits[0]
        cdef arrival_t* offer = <arrival_t*>&self.offers[0]
        cdef queue_t* queue = &self.queue
        cdef int64_t size = 0, offers, i
        cdef bint arc_delays = self.delay.shape[0] > 1
        cdef int32_t v
        cdef double when
        cdef arrival_t now
        make_room(queue, self.starter.shape[0] + self.random_starters)
        for i in range(self.starter.shape[0]):
            v, when = self.starter[i], self.start_time[i]
            if when <= self.horizon and when < earliest[v]:
                earliest[v] = when
                push_to_heap(queue, arrival_t(when, v, -1))
        while queue.in_heap < self.random_starters:
            v = rng_below(&dice.rng, net.nodes)
            if earliest[v] == INFINITY:
                earliest[v] = 0
                push_to_heap(queue, arrival_t(0, v, -1))
        while pop(queue, earliest, &now):
            node[size], time[size], parent[size] = now.node, now.time, now.parent
            size += 1
            if self.slot_length < INFINITY:
                i = self.slot_at(now.time)
                net.coarse, net.fine = &self.coarse[i, 0], &self.fine[i, 0]
            offers = 0
            for i in range(attempt(&net, &dice, now.node, hit)):
                v = hit_target(&net, hit[i])
                when = self.delay[net.offset[now.node] + <int32_t>hit[i] if arc_delays else 0]
                if self.varying_delays:
                    when *= exponential(&dice.rng)
                when += now.time
                offer[offers] = arrival_t(when, v, now.node)
                offers += (when <= self.horizon) & (when < earliest[v])
            make_room(queue, offers)
            for i in range(offers):
                earliest[offer[i].node] = offer[i].time
                push(queue, offer[i])
                if self.beyond_cache:
                    prefetch(net.target + net.offset[offer[i].node])
        for i in range(size):
            earliest[node[i]] = INFINITY
        return size

    cdef inline int64_t slot_at(self, double time) noexcept nogil:
        cdef int64_t slot = <int64_t>floor(time / self.slot_length) % self.coarse.shape[0]
        return slot + self.coarse.shape[0] * (slot < 0)
