"""Independent cascades in continuous time (AsIC), one after another."""

from libc.math cimport INFINITY, floor, fmod
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, realloc
from rng cimport rng_below, rng_exponential, rng_stream, rng_t, rng_uniform

import numpy as np


cdef struct arrival_t:
    double time
    int32_t node
    int32_t parent


cdef class TimedCascades:
    cdef const int64_t[::1] offset
    cdef const int32_t[::1] target
    cdef const double[:, ::1] probability
    cdef const double[::1] delay
    cdef const int32_t[::1] starter
    cdef const double[::1] start_time
    cdef double[::1] earliest
    cdef double slot_length, horizon
    cdef int64_t random_starters
    cdef bint exponential
    cdef arrival_t* heap
    cdef int64_t queued, capacity

    def __init__(self, offset, target, probability, slot_length, delay, exponential, horizon,
                 starter, start_time, random_starters):
        self.offset, self.target, self.probability = offset, target, probability
        self.slot_length, self.delay, self.exponential = slot_length, delay, exponential
        self.horizon, self.starter, self.start_time = horizon, starter, start_time
        self.random_starters = random_starters
        self.earliest = np.full(len(offset) - 1, np.inf)

    def __dealloc__(self):
        free(self.heap)

    cdef inline int push(self, double time, int32_t node, int32_t parent) except -1 nogil:
        cdef int64_t at = self.queued
        cdef void* grown
        if at == self.capacity:
            grown = realloc(self.heap, (2 * at + 64) * sizeof(arrival_t))
            if grown == NULL:
                raise MemoryError()
            self.heap, self.capacity = <arrival_t*>grown, 2 * at + 64
        while at and self.heap[(at - 1) >> 1].time > time:
            self.heap[at] = self.heap[(at - 1) >> 1]
            at = (at - 1) >> 1
        self.heap[at].time, self.heap[at].node, self.heap[at].parent = time, node, parent
        self.queued += 1
        self.earliest[node] = time
        return 0

    cdef inline arrival_t pop(self) noexcept nogil:
        cdef arrival_t* heap = self.heap
        cdef arrival_t first = heap[0]
        self.queued -= 1
        cdef arrival_t last = heap[self.queued]
        cdef int64_t at = 0, child = 1
        while child < self.queued:
            child += heap[child + 1].time < heap[child].time
            heap[at] = heap[child]
            at, child = child, 2 * child + 1
        while at and heap[(at - 1) >> 1].time > last.time:
            heap[at] = heap[(at - 1) >> 1]
            at = (at - 1) >> 1
        heap[at] = last
        return first

    def run(self, uint64_t key, int64_t first_run, int64_t[::1] size, int32_t[::1] node,
            double[::1] time, int32_t[::1] parent):
        cdef int64_t nodes = self.earliest.shape[0], run = 0, used = 0, begin, i, slot = 0
        cdef int64_t edge_p = self.probability.shape[1] > 1, edge_delay = self.delay.shape[0] > 1
        cdef int32_t v
        cdef double when, p
        cdef arrival_t next
        cdef rng_t rng
        with nogil:
            while run < size.shape[0] and used + nodes <= node.shape[0]:
                rng, begin = rng_stream(key, first_run + run), used
                for i in range(self.starter.shape[0]):
                    if self.start_time[i] <= self.horizon:
                        self.push(self.start_time[i], self.starter[i], -1)
                while self.queued < self.random_starters:
                    v = rng_below(&rng, nodes)
                    if self.earliest[v] == INFINITY:
                        self.push(0, v, -1)
                while self.queued:
                    next = self.pop()
                    if next.time > self.earliest[next.node]:
                        continue
                    node[used], time[used], parent[used] = next.node, next.time, next.parent
                    used += 1
                    for i in range(self.offset[next.node], self.offset[next.node + 1]):
                        v = self.target[i]
                        if self.earliest[v] <= next.time:
                            continue
                        p = self.probability[slot, i * edge_p]
                        if p < 1 and rng_uniform(&rng) >= p:
                            continue
                        when = self.delay[i * edge_delay]
                        if self.exponential:
                            when *= rng_exponential(&rng)
                        when += next.time
                        if when <= self.horizon and when < self.earliest[v]:
                            self.push(when, v, next.node)
                for i in range(begin, used):
                    self.earliest[node[i]] = INFINITY
                size[run] = used - begin
                run += 1
        return run
