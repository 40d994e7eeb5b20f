# Searching a graph's row, which is in rising order, so that a hub's need not be read whole.
from libc.stdint cimport int32_t, int64_t

cdef enum:
    SEARCH_COST = 32  # Reading this many of a row's nodes takes as long as searching it for one.


cdef inline bint holds(const int32_t* row, int64_t count, int32_t node) noexcept nogil:
    cdef int64_t half
    while count > 1:
        half = count >> 1
        row += half * (row[half - 1] < node)
        count -= half
    return row[0] == node
