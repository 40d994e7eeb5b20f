# A call record, laid out as hpcdiff.gossip.ordering.CALL, and the classes of cascade trees.
from libc.stdint cimport int32_t, int64_t

cdef struct call_t:
    double start
    double end
    int32_t caller
    int32_t callee

cdef enum:
    STAR, INITIAL_CALL_STAR, STAR_NODE, STRING, STAR_STRINGS, OTHER


cdef inline int topology_of(const int32_t* children, int64_t size) noexcept nogil:
    """`children` counts each node's children. Node 0 is the root and node 1 a child of it."""
    cdef int64_t node
    if children[0] == size - 1:
        return STAR
    if children[0] == 1 and children[1] == size - 2:
        return INITIAL_CALL_STAR
    if children[0] == size - 2:
        return STAR_NODE
    for node in range(1, size):
        if children[node] > 1:
            return OTHER
    return STRING if children[0] == 1 else STAR_STRINGS
