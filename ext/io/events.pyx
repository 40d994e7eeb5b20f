"""Grouping events by cascade and by node."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from pairs cimport pair_t, prefetch, sort_pairs, time_key

import numpy as np

cdef enum:
    AHEAD = 24  # Events between a prefetch and its use.

PAIR_BYTES = sizeof(pair_t)


cdef inline double time_of(uint64_t key) noexcept nogil:
    cdef double time
    key = key ^ 1ULL << 63 if key >> 63 else ~key
    memcpy(&time, &key, 8)
    return time


def count_codes(const int32_t[::1] codes, int64_t size):
    cdef int64_t[::1] counts = np.zeros(size, np.int64)
    cdef int64_t i
    with nogil:
        for i in range(codes.shape[0]):
            counts[codes[i]] += 1
    return np.asarray(counts)


def recode(int32_t[::1] codes, const int32_t[::1] new_code):
    cdef int64_t i
    with nogil:
        for i in range(codes.shape[0]):
            codes[i] = new_code[codes[i]]


def scatter_events(const int32_t[::1] cascade, const int32_t[::1] node, const double[::1] time,
                   int64_t[::1] cursor, uint8_t[::1] grouped):
    """Put each event at its cascade's cursor in `grouped`, as a (time, node) pair."""
    cdef pair_t* pairs = <pair_t*>&grouped[0]
    cdef int64_t i, at, total = cascade.shape[0]
    with nogil:
        for i in range(total):
            if i + 2 * AHEAD < total:
                prefetch(&cursor[cascade[i + 2 * AHEAD]])
                prefetch(&pairs[cursor[cascade[i + AHEAD]]].value)
            at = cursor[cascade[i]]
            cursor[cascade[i]] = at + 1
            pairs[at].key, pairs[at].value = time_key(time[i]), node[i]


def sort_cascades(const int64_t[::1] offset, uint8_t[::1] grouped, int64_t nodes,
                  int64_t[::1] sizes):
    """Order each cascade by (time, node), keeping a node's first event. Fills `sizes`."""
    cdef uint8_t[::1] spare = np.empty((np.diff(offset).max(initial=0) + 1) * PAIR_BYTES, np.uint8)
    cdef uint8_t[::1] seen = np.zeros(nodes // 8 + 1, np.uint8)
    cdef pair_t* scratch = <pair_t*>&spare[0]
    cdef pair_t* pairs
    cdef int64_t row, size, i, start, kept
    cdef int32_t node
    with nogil:
        for row in range(offset.shape[0] - 1):
            pairs, size = <pair_t*>&grouped[0] + offset[row], offset[row + 1] - offset[row]
            sort_pairs(pairs, scratch, size)
            start = 0
            for i in range(1, size + 1):
                if i == size or pairs[i].key != pairs[start].key:
                    if i - start > 1:
                        sort_tie(pairs + start, scratch, i - start)
                    start = i
            kept = 0
            for i in range(size):
                node = pairs[i].value
                pairs[kept] = pairs[i]
                kept += 1 - (seen[node >> 3] >> (node & 7) & 1)
                seen[node >> 3] |= 1 << (node & 7)
            for i in range(kept):
                seen[pairs[i].value >> 3] = 0
            sizes[row] = kept


cdef void sort_tie(pair_t* pairs, pair_t* scratch, int64_t size) noexcept nogil:
    cdef uint64_t time = pairs[0].key
    cdef int64_t i
    for i in range(size):
        pairs[i].key = pairs[i].value
    sort_pairs(pairs, scratch, size)
    for i in range(size):
        pairs[i].key = time


def gather_partners(const int64_t[::1] start, const int64_t[::1] offset,
                    const uint8_t[::1] grouped, int32_t[::1] partner):
    """The nodes of the pairs from start[r] on go to partner[offset[r]:offset[r + 1]]."""
    cdef const pair_t* pairs
    cdef int64_t row, i
    with nogil:
        for row in range(offset.shape[0] - 1):
            pairs = <const pair_t*>&grouped[0] + start[row]
            for i in range(offset[row + 1] - offset[row]):
                partner[offset[row] + i] = pairs[i].value


def gather_times(const int64_t[::1] start, const int64_t[::1] offset, const uint8_t[::1] grouped,
                 double[::1] time, float[::1] delay):
    """As gather_partners, for the times and the delays since each cascade's start."""
    cdef const pair_t* pairs
    cdef int64_t row, i
    cdef double first, now
    with nogil:
        for row in range(offset.shape[0] - 1):
            pairs = <const pair_t*>&grouped[0] + start[row]
            first = time_of(pairs[0].key)
            for i in range(offset[row + 1] - offset[row]):
                now = time_of(pairs[i].key)
                time[offset[row] + i], delay[offset[row] + i] = now, <float>(now - first)


def transpose(const int64_t[::1] offset, const int32_t[::1] partner, const float[::1] delay,
              int32_t first_row, int64_t[::1] cursor, int32_t[::1] out_partner,
              float[::1] out_delay):
    """Put each event at its partner's cursor. Row r of `offset` is row first_row + r.

    The delays may both be None.
    """
    cdef bint timed = delay is not None
    cdef int64_t row, i, at, end = offset[offset.shape[0] - 1]
    with nogil:
        for row in range(offset.shape[0] - 1):
            for i in range(offset[row], offset[row + 1]):
                if i + 2 * AHEAD < end:
                    prefetch(&cursor[partner[i + 2 * AHEAD]])
                    at = cursor[partner[i + AHEAD]]
                    prefetch(&out_partner[0] + at)
                    if timed:
                        prefetch(&out_delay[0] + at)
                at = cursor[partner[i]]
                cursor[partner[i]] = at + 1
                out_partner[at] = first_row + row
                if timed:
                    out_delay[at] = delay[i]
