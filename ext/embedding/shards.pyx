"""One-off passes that prepare a rank's slice of the events for training."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from rng cimport rng_stream, rng_t, rng_uniform

import numpy as np

cdef extern from *:
    int popcount "__builtin_popcountll"(uint64_t bits) nogil
    int lowest_bit "__builtin_ctzll"(uint64_t bits) nogil


def rows_read(const int32_t[::1] partner, int64_t first, int64_t last, int64_t total):
    """The sorted rows that occur in `partner` or lie in first:last, at one bit per global row."""
    cdef:
        uint64_t[::1] seen = np.zeros(total // 64 + 1, np.uint64)
        int64_t i, row, count = 0
        uint64_t bits
        int32_t[::1] rows
    for i in range(partner.shape[0]):
        row = partner[i]
        if not 0 <= row < total:
            raise IndexError(f"an event refers to row {row} of {total}")
        seen[row >> 6] |= <uint64_t>1 << (row & 63)
    for row in range(first, last):
        seen[row >> 6] |= <uint64_t>1 << (row & 63)
    rows = np.empty(int(np.bitwise_count(seen).sum()), np.int32)
    for i in range(seen.shape[0]):
        bits = seen[i]
        while bits:
            rows[count] = 64 * i + lowest_bit(bits)
            count += 1
            bits &= bits - 1
    return np.asarray(rows)


def renumber(int32_t[::1] partner, const int32_t[::1] rows, int64_t total):
    """Replace each partner by its position among the sorted `rows`."""
    cdef:
        uint64_t[::1] seen = np.zeros(total // 64 + 1, np.uint64)
        int32_t[::1] before = np.zeros(total // 64 + 1, np.int32)
        int64_t i, row
    with nogil:
        for i in range(rows.shape[0] - 1, -1, -1):
            seen[rows[i] >> 6] |= <uint64_t>1 << (rows[i] & 63)
            before[rows[i] >> 6] = i
        for i in range(partner.shape[0]):
            row = partner[i]
            partner[i] = before[row >> 6] + popcount(
                seen[row >> 6] & ((<uint64_t>1 << (row & 63)) - 1)
            )


def look_up_steps(float[::1] values, const float[::1] knots, const float[::1] levels):
    """Replace each value by the level of the last knot not above it. Knots number 2^k."""
    cdef:
        int64_t start = 0, half, count, i
        int32_t position[64]
    with nogil:
        # Searching for a batch in step lets the loads overlap.
        while start < values.shape[0]:
            count = min(64, values.shape[0] - start)
            for i in range(count):
                position[i] = 0
            half = knots.shape[0] // 2
            while half:
                for i in range(count):
                    position[i] += half * (knots[position[i] + half] <= values[start + i])
                half //= 2
            for i in range(count):
                values[start + i] = levels[position[i]]
            start += count


def pairs_drawn(uint64_t key, const int32_t[::1] cascade, const int32_t[::1] node, double share):
    """Pick each (cascade, node) pair with probability `share`, whichever rank asks."""
    cdef:
        uint8_t[::1] drawn = np.empty(cascade.shape[0], np.uint8)
        int64_t i
        rng_t rng
    with nogil:
        for i in range(cascade.shape[0]):
            rng = rng_stream(key, <uint64_t>cascade[i] << 32 | <uint64_t>node[i])
            drawn[i] = rng_uniform(&rng) < share
    return np.asarray(drawn).view(bool)


def fill_uniform(float[:, :] rows, uint64_t key, int64_t first_row, float low, float high):
    """Fill each row from its own stream, whichever rank holds it."""
    cdef:
        int64_t row, k
        rng_t rng
    with nogil:
        for row in range(rows.shape[0]):
            rng = rng_stream(key, first_row + row)
            for k in range(rows.shape[1]):
                rows[row, k] = low + (high - low) * rng_uniform(&rng)
