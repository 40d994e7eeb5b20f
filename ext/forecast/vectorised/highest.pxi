"""Each query's highest products with many rows, of which only a tile ever exists."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from simd cimport LANES, at_least, lane_sum, load, splat, store, vec

import numpy as np

cdef enum:
    PANEL = 64  # rows laid side by side, with a bit each in a word of exclusions
    GROUP = 6  # queries whose sums fill the registers

PANEL_ROWS, GROUP_QUERIES = PANEL, GROUP


cdef inline int32_t ordered(int32_t bits) noexcept nogil:
    """Between a float's bits and an integer that sorts as the float does, in either direction."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


cdef inline int64_t entry_of(float score, int32_t row) noexcept nogil:
    """Entries sort by score, and of tied ones the earlier row is higher."""
    cdef int32_t bits
    memcpy(&bits, &score, 4)
    return <int64_t>(<uint64_t>ordered(bits) << 32 | <uint32_t>~row)


cdef inline float score_of(int64_t entry) noexcept nogil:
    cdef int32_t bits = ordered(<int32_t>(entry >> 32))
    cdef float score
    memcpy(&score, &bits, 4)
    return score


cdef inline void replace_lowest(int64_t* heap, Py_ssize_t size, int64_t entry) noexcept nogil:
    cdef Py_ssize_t place = 0, child = 1
    while child < size:
        child += child + 1 < size and heap[child + 1] < heap[child]
        if entry <= heap[child]:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = entry


cdef inline void multiply(
    float* tile, const float* queries, const float* panel, Py_ssize_t width
) noexcept nogil:
    """Every product is summed in the same order, wherever its query stands."""
    cdef:
        int across = 4 if LANES == 16 else 2, strip, i, j
        Py_ssize_t k
        vec sums[GROUP][4]
    for strip in range(PANEL // (across * LANES)):
        for i in range(GROUP):
            for j in range(across):
                sums[i][j] = splat(0)
        for k in range(width):
            for i in range(GROUP):
                for j in range(across):
                    sums[i][j] = sums[i][j] + splat(queries[i * width + k]) * load(
                        panel + k * PANEL + (strip * across + j) * LANES
                    )
        for i in range(GROUP):
            for j in range(across):
                store(tile + i * PANEL + (strip * across + j) * LANES, sums[i][j])


cdef inline void offer(
    int64_t* heap, Py_ssize_t size, const float* scores, int32_t first, uint64_t excluded
) noexcept nogil:
    cdef:
        float lowest = score_of(heap[0])
        vec higher = splat(0)
        int j
    for j in range(PANEL // LANES):
        higher = higher + at_least(load(scores + j * LANES) - splat(lowest), 0)
    for j in range(PANEL if lane_sum(higher) else 0):
        if scores[j] > lowest and not excluded >> j & 1:
            replace_lowest(heap, size, entry_of(scores[j], first + j))
            lowest = score_of(heap[0])


def highest(
    const float[:, ::1] queries,  # padded to whole groups
    const float[:, :, ::1] panels,  # (panels, width, PANEL): the rows, transposed
    const int64_t[::1] offset,  # query q may not have the rows excluded[offset[q]:offset[q + 1]]
    const int32_t[::1] excluded,
    int32_t[:, ::1] rows,  # out (queries, top), the highest first; -1 when none is left
    float[:, ::1] scores,  # out, likewise
):
    cdef:
        Py_ssize_t count = rows.shape[0], top = rows.shape[1], panel, group, query, i
        uint64_t[:, ::1] marks = np.zeros((panels.shape[0], count), np.uint64)
        int64_t[:, ::1] heaps = np.full((count, top), entry_of(-INFINITY, -1), np.int64)
        float tile[GROUP * PANEL]
    if queries.shape[0] < (count + GROUP - 1) // GROUP * GROUP:
        raise ValueError("the queries lack their padding")
    with nogil:
        for query in range(count):
            for i in range(offset[query], offset[query + 1]):
                marks[excluded[i] // PANEL, query] |= <uint64_t>1 << excluded[i] % PANEL
        for panel in range(panels.shape[0]):
            for group in range((count + GROUP - 1) // GROUP):
                multiply(tile, &queries[group * GROUP, 0], &panels[panel, 0, 0], panels.shape[1])
                for query in range(group * GROUP, min(count, (group + 1) * GROUP)):
                    offer(
                        &heaps[query, 0], top, tile + query % GROUP * PANEL, panel * PANEL,
                        marks[panel, query],
                    )
    np.asarray(heaps).sort()
    with nogil:
        for query in range(count):
            for i in range(top):
                rows[query, i] = ~<int32_t>heaps[query, top - 1 - i]
                scores[query, i] = score_of(heaps[query, top - 1 - i])
