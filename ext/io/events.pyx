"""Grouping events by cascade and by node."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from pairs cimport pair_t, prefetch, sort_pairs, time_key

import numpy as np

cdef enum:
    AHEAD = 24  # Events between a prefetch and its use.

ctypedef fused value_t:
    int32_t
    float
    double


cdef inline double time_of(uint64_t key) noexcept nogil:
    cdef double time
    key = key ^ 1ULL << 63 if key >> 63 else ~key
    memcpy(&time, &key, 8)
    return time


def count_codes(const int32_t[::1] codes, int64_t[::1] counts):
    """Add to each code's count."""
    cdef int64_t i, last = codes.shape[0] - 1
    with nogil:
        for i in range(last + 1):
            prefetch(&counts[codes[min(i + AHEAD, last)]])
            counts[codes[i]] += 1


def recode(int32_t[::1] codes, const int32_t[::1] new_code):
    cdef int64_t i
    with nogil:
        for i in range(codes.shape[0]):
            codes[i] = new_code[codes[i]]


def looked_up(const int32_t[::1] table, const int32_t[::1] codes):
    """table[codes]"""
    cdef int32_t[::1] found = np.empty(codes.shape[0], np.int32)
    cdef int64_t i, last = codes.shape[0] - 1
    with nogil:
        for i in range(last + 1):
            prefetch(&table[codes[min(i + AHEAD, last)]])
            found[i] = table[codes[i]]
    return np.asarray(found)


def blocks_of(const int32_t[::1] row, const int32_t[::1] ends, const int32_t[::1] guide, int shift):
    """The first block that ends beyond each row. It is guide[row >> shift] or a later one."""
    cdef int32_t[::1] blocks = np.empty(row.shape[0], np.int32)
    cdef int64_t i
    cdef int32_t block
    with nogil:
        for i in range(row.shape[0]):
            block = guide[row[i] >> shift]
            while row[i] >= ends[block]:
                block += 1
            blocks[i] = block
    return np.asarray(blocks)


def places(const int32_t[::1] group, int32_t first_group, int32_t[::1] cursor):
    """Where each event goes. `cursor` holds the next free place of first_group and those after."""
    cdef int32_t[::1] place = np.empty(group.shape[0], np.int32)
    cdef int64_t i
    cdef int32_t at
    with nogil:
        for i in range(group.shape[0]):
            at = cursor[group[i] - first_group]
            cursor[group[i] - first_group] = at + 1
            place[i] = at
    return np.asarray(place)


def put(const int32_t[::1] place, const value_t[::1] values, value_t[::1] out):
    """out[place] = values"""
    cdef int64_t i, last = place.shape[0] - 1
    with nogil:
        for i in range(last + 1):
            prefetch(&out[place[min(i + AHEAD, last)]])
            out[place[i]] = values[i]


def spread_rows(const int64_t[::1] offset, const int32_t[::1] values):
    """Each row's value, once for each of its events."""
    cdef int32_t[::1] spread = np.empty(offset[offset.shape[0] - 1], np.int32)
    cdef int64_t row, i
    with nogil:
        for row in range(values.shape[0]):
            for i in range(offset[row], offset[row + 1]):
                spread[i] = values[row]
    return np.asarray(spread)


def delays(const int64_t[::1] offset, const double[::1] time):
    """The time since each row's first event."""
    cdef float[::1] delay = np.empty(time.shape[0], np.float32)
    cdef int64_t row, i
    with nogil:
        for row in range(offset.shape[0] - 1):
            for i in range(offset[row], offset[row + 1]):
                delay[i] = <float>(time[i] - time[offset[row]])
    return np.asarray(delay)


def sort_cascades(const int64_t[::1] offset, int32_t[::1] partner, double[::1] time, int64_t nodes):
    """Order each cascade by (time, node), keep a node's first event, and close the gaps.

    Returns the cascades' new sizes.
    """
    cdef int64_t longest = np.diff(offset).max(initial=0) + 1
    cdef uint8_t[:, ::1] spare = np.empty((2, longest * sizeof(pair_t)), np.uint8)
    cdef uint8_t[::1] seen = np.zeros(nodes // 8 + 1, np.uint8)
    cdef int64_t[::1] sizes = np.empty(offset.shape[0] - 1, np.int64)
    cdef pair_t* pairs = <pair_t*>&spare[0, 0]
    cdef pair_t* scratch = <pair_t*>&spare[1, 0]
    cdef int64_t row, size, i, start, kept = 0
    cdef int32_t node
    with nogil:
        for row in range(offset.shape[0] - 1):
            start, size = offset[row], offset[row + 1] - offset[row]
            for i in range(size):
                pairs[i].key, pairs[i].value = time_key(time[start + i]), partner[start + i]
                prefetch(&seen[partner[start + i] >> 3])
            sort_pairs(pairs, scratch, size)
            start = 0
            for i in range(1, size + 1):
                if i == size or pairs[i].key != pairs[start].key:
                    if i - start > 1:
                        sort_tie(pairs + start, scratch, i - start)
                    start = i
            start = kept
            for i in range(size):
                node = pairs[i].value
                partner[kept], time[kept] = node, time_of(pairs[i].key)
                kept += 1 - (seen[node >> 3] >> (node & 7) & 1)
                seen[node >> 3] |= 1 << (node & 7)
            for i in range(start, kept):
                seen[partner[i] >> 3] = 0
            sizes[row] = kept - start
    return np.asarray(sizes)


cdef void sort_tie(pair_t* pairs, pair_t* scratch, int64_t size) noexcept nogil:
    cdef uint64_t time = pairs[0].key
    cdef int64_t i
    for i in range(size):
        pairs[i].key = pairs[i].value
    sort_pairs(pairs, scratch, size)
    for i in range(size):
        pairs[i].key = time
