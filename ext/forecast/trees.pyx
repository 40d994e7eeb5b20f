"""Sums of regression trees."""

from libc.stdint cimport int32_t, int64_t

cdef enum:
    ROWS_AT_ONCE = 64


def add_trees(
    const float[:, ::1] features,
    const int32_t[::1] root,
    const int32_t[::1] feature,
    const double[::1] threshold,
    const int32_t[:, ::1] child,
    const double[::1] value,
    int32_t depth,
    double[::1] total,
):
    """Add every tree's value to each row's `total`. A leaf is its own child, on both sides.

    Many rows descend a tree in step, so no branch depends on the data.
    """
    cdef int64_t block, first, tree, row, rows = features.shape[0], count
    cdef int32_t node
    cdef int32_t at[ROWS_AT_ONCE]
    with nogil:
        for block in range((rows + ROWS_AT_ONCE - 1) // ROWS_AT_ONCE):
            first = block * ROWS_AT_ONCE
            count = min(<int64_t>ROWS_AT_ONCE, rows - first)
            for tree in range(root.shape[0]):
                for row in range(count):
                    at[row] = root[tree]
                for _ in range(depth):
                    for row in range(count):
                        node = at[row]
                        at[row] = child[
                            node, <int>(features[first + row, feature[node]] > threshold[node])
                        ]
                for row in range(count):
                    total[first + row] += value[at[row]]
