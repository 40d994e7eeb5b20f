"""How unlike the adopters just before it each adopter is."""

from libc.stdint cimport int32_t, int64_t

cdef enum:
    LANES = 8


cdef inline float dot(const float* a, const float* b, int64_t length) noexcept nogil:
    """Separate sums let the compiler use vectors without reordering any of them."""
    cdef float[LANES] sums
    cdef float total = 0
    cdef int64_t block, lane
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(length // LANES):
        for lane in range(LANES):
            sums[lane] += a[block * LANES + lane] * b[block * LANES + lane]
    for lane in range(length - length % LANES, length):
        total += a[lane] * b[lane]
    for lane in range(LANES):
        total += sums[lane]
    return total


def closest_earlier(
    const int64_t[::1] offset,
    const int32_t[::1] node,
    const float[:, ::1] direction,
    int64_t reach,
    float[::1] cosine,
):
    """Each event's largest cosine, or 0, with the `reach` events before it in its cascade."""
    cdef int64_t cascade, event, earlier, dim = direction.shape[1]
    cdef float best
    with nogil:
        for cascade in range(offset.shape[0] - 1):
            for event in range(offset[cascade], offset[cascade + 1]):
                best = 0
                for earlier in range(max(offset[cascade], event - reach), event):
                    best = max(
                        best, dot(&direction[node[event], 0], &direction[node[earlier], 0], dim)
                    )
                cosine[event] = best
