"""Who was there before whom: in a whole cascade, and along each candidate arc."""

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t

from pairs cimport prefetch

import numpy as np

cdef enum:
    KNOTS = 16
    FETCHED = 96
    # A source this many times as active as its target is searched, not walked.
    LOPSIDED = 24


def crowds(const int64_t[::1] offset, const double[::1] time, const double[::1] rate):
    """For each event, the number of strictly earlier ones, and their sum of exp(-rate * age)."""
    cdef int32_t[::1] earlier = np.zeros(time.shape[0], np.int32)
    cdef float[:, ::1] crowd = np.zeros((time.shape[0], rate.shape[0]), np.float32)
    cdef int64_t c, i, m, tied
    cdef double total
    with nogil:
        for m in range(rate.shape[0]):
            for c in range(offset.shape[0] - 1):
                total, tied = 0, offset[c]
                for i in range(offset[c], offset[c + 1]):
                    if time[i] > time[tied]:
                        total = (total + i - tied) * exp(rate[m] * (time[tied] - time[i]))
                        tied = i
                    earlier[i], crowd[i, m] = tied - offset[c], total
    return np.asarray(earlier), np.asarray(crowd)


cdef inline int64_t first_not_below(const int32_t* values, int64_t low, int64_t high,
                                    int32_t wanted) noexcept nogil:
    cdef int64_t middle
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


def encounters(const int64_t[::1] offset, const int32_t[::1] cascade, const double[::1] time,
               const float[::1] knot, const double[:, ::1] watched, int64_t cascades,
               int64_t first, const int64_t[::1] arc_offset, const int32_t[::1] source,
               int64_t[::1] pair_offset, int32_t[::1] event, float[::1] delay,
               float[:, ::1] silent):
    """For each arc into the targets from `first` on, the cascades in which its source led.

    Node u's events are offset[u]:offset[u + 1], by rising cascade. An event is watched for a time
    that lies at `knot` among the knots, and watched[u] sums u's events at each knot.
    Fills each pair's `event` among its target's and its `delay`, and each arc's `silent`: what is
    left of `watched` without the cascades that reached the target.
    """
    cdef int32_t[::1] place = np.zeros(cascades, np.int32)
    cdef int64_t most = np.diff(offset[first:first + arc_offset.shape[0]]).max(initial=0) + 1
    cdef int64_t[::1] theirs = np.empty(most, np.int64)
    cdef int32_t[::1] ours = np.empty(most, np.int32)
    cdef int64_t v, arc, u, i, j, k, start, count, met, used = 0
    cdef double left[KNOTS + 1]
    cdef double gap, part
    with nogil:
        for v in range(arc_offset.shape[0] - 1):
            start = offset[first + v]
            count = offset[first + v + 1] - start
            for i in range(count):
                place[cascade[start + i]] = i + 1
            for arc in range(arc_offset[v], arc_offset[v + 1]):
                u, met = source[arc], 0
                if arc + 1 < source.shape[0]:
                    j = offset[source[arc + 1]]
                    for i in range(j, min(j + FETCHED, offset[source[arc + 1] + 1]), 8):
                        prefetch(&cascade[i])
                        prefetch(&time[i])
                        prefetch(&knot[i])
                if offset[u + 1] - offset[u] <= LOPSIDED * count:
                    for j in range(offset[u], offset[u + 1]):
                        theirs[met], ours[met] = j, place[cascade[j]] - 1
                        met += place[cascade[j]] > 0
                else:
                    j = offset[u]
                    for i in range(count):
                        j = first_not_below(&cascade[0], j, offset[u + 1], cascade[start + i])
                        theirs[met], ours[met] = j, i
                        met += j < offset[u + 1] and cascade[j] == cascade[start + i]
                for k in range(KNOTS):
                    left[k] = watched[u, k]
                left[KNOTS] = 0
                for i in range(met):
                    k = <int64_t>knot[theirs[i]]
                    part = knot[theirs[i]] - k
                    left[k] -= 1 - part
                    left[k + 1] -= part
                    gap = time[start + ours[i]] - time[theirs[i]]
                    event[used], delay[used] = ours[i], gap
                    used += gap > 0
                for k in range(KNOTS):
                    silent[arc, k] = left[k]
                pair_offset[arc + 1] = used
            for i in range(count):
                place[cascade[start + i]] = 0


def precedences(const int64_t[::1] offset, const int64_t[::1] earliest, const int64_t[::1] now,
                const int32_t[::1] member, const int64_t[::1] arc_offset,
                const int32_t[::1] source):
    """How many pairs came in order k times, for each k: all pairs, and those that are arcs.

    Event i, among its node's offset[v]:offset[v + 1], came after member[earliest[i]:now[i]].
    """
    cdef int64_t[:, ::1] pairs = np.zeros((2, np.diff(offset).max() + 1), np.int64)
    cdef int32_t[::1] times = np.zeros(offset.shape[0], np.int32)
    cdef int64_t v, i, j
    with nogil:
        for v in range(offset.shape[0] - 1):
            for i in range(offset[v], offset[v + 1]):
                for j in range(earliest[i], now[i]):
                    times[member[j]] += 1
            for i in range(arc_offset[v], arc_offset[v + 1]):
                pairs[1, times[source[i]]] += 1
            for i in range(offset[v], offset[v + 1]):
                for j in range(earliest[i], now[i]):
                    if times[member[j]]:
                        pairs[0, times[member[j]]] += 1
                        times[member[j]] = 0
    return np.asarray(pairs)[:, 1:]
