# A stable radix sort of (key, value) pairs, which adapts to the range of the keys.
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)
    int leading_zeros "__builtin_clzll"(uint64_t bits)

ctypedef packed struct pair_t:
    uint64_t key
    int value


cdef inline uint64_t time_key(double time) noexcept nogil:
    """Keys rise as times do."""
    cdef int64_t bits
    time += 0.0  # -0.0 becomes 0.0
    memcpy(&bits, &time, 8)
    return <uint64_t>(bits ^ (bits >> 63 | 1LL << 63))


cdef inline void insertion_sort(pair_t* pairs, int64_t count) noexcept nogil:
    cdef int64_t i, j
    cdef pair_t moved
    for i in range(1, count):
        if pairs[i].key < pairs[i - 1].key:
            moved = pairs[i]
            j = i
            while j and moved.key < pairs[j - 1].key:
                pairs[j] = pairs[j - 1]
                j -= 1
            pairs[j] = moved


cdef inline void sort_pairs(pair_t* pairs, pair_t* scratch, int64_t count) noexcept nogil:
    cdef int64_t i, start, size, buckets
    cdef int64_t ends[2049]
    cdef uint64_t low, high
    cdef int shift
    cdef bint ordered = True
    if count <= 16:
        insertion_sort(pairs, count)
        return
    low = high = pairs[0].key
    for i in range(1, count):
        low = min(low, pairs[i].key)
        high = max(high, pairs[i].key)
        ordered &= pairs[i - 1].key <= pairs[i].key
    if ordered:
        return
    shift = max(0, 64 - leading_zeros(high - low) - min(11, 65 - leading_zeros(count)))
    buckets = ((high - low) >> shift) + 1
    memset(ends, 0, (buckets + 1) * sizeof(int64_t))
    for i in range(count):
        ends[((pairs[i].key - low) >> shift) + 1] += 1
    size = 0
    for i in range(buckets):
        size = max(size, ends[i + 1])
        ends[i + 1] += ends[i]
    for i in range(count):
        start = (pairs[i].key - low) >> shift
        scratch[ends[start]] = pairs[i]
        ends[start] += 1
    memcpy(pairs, scratch, count * sizeof(pair_t))
    if size > 16:
        start = 0
        for i in range(buckets):
            if ends[i] - start > 16:
                sort_pairs(pairs + start, scratch, ends[i] - start)
            start = ends[i]
    insertion_sort(pairs, count)
