"""The random graphs whose edges must be drawn one after another."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from rng cimport rng_below, rng_stream, rng_t, rng_uniform


def attach_preferentially(uint64_t key, int32_t[:, ::1] edges, int32_t[::1] last_chooser,
                          int32_t links):
    """Fill `edges` as Barabási and Albert do, from a star of links + 1 nodes.

    `last_chooser` is zero for each node at first.
    """
    cdef rng_t rng = rng_stream(key, 0)
    cdef int32_t* ends = &edges[0, 0]
    cdef int64_t edge, earlier
    cdef int32_t node, chosen
    with nogil:
        for edge in range(links):
            edges[edge, 0], edges[edge, 1] = 0, edge + 1
        for node in range(links + 1, last_chooser.shape[0]):
            earlier = <int64_t>(node - links) * links
            for edge in range(earlier, earlier + links):
                # A uniform end of an earlier edge is a node drawn in proportion to its degree.
                chosen = ends[rng_below(&rng, 2 * earlier)]
                while last_chooser[chosen] == node:
                    chosen = ends[rng_below(&rng, 2 * earlier)]
                last_chooser[chosen] = node
                edges[edge, 0], edges[edge, 1] = node, chosen


cdef inline bint joined(int32_t[:, ::1] far_end, int32_t u, int32_t v) noexcept nogil:
    cdef Py_ssize_t step
    cdef bint found = u == v
    for step in range(far_end.shape[1]):
        found |= (far_end[u, step] == v) | (far_end[v, step] == u)
    return found


def rewire(uint64_t key, int32_t[:, ::1] far_end, int32_t[::1] degree, double p):
    """Move each far end of a ring's edges with probability p, as Watts and Strogatz do."""
    cdef rng_t rng = rng_stream(key, 0)
    cdef int32_t nodes = far_end.shape[0], u, v
    cdef Py_ssize_t step
    with nogil:
        for step in range(far_end.shape[1]):
            for u in range(nodes):
                if rng_uniform(&rng) >= p or degree[u] == nodes - 1:
                    continue
                v = rng_below(&rng, nodes)
                while joined(far_end, u, v):
                    v = rng_below(&rng, nodes)
                degree[far_end[u, step]] -= 1
                degree[v] += 1
                far_end[u, step] = v
