"""One-off passes that prepare a rank's slice of the events for training."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from rng cimport rng_stream, rng_t, rng_uniform

import numpy as np

cdef extern from *:
    int popcount "__builtin_popcountll"(uint64_t bits) nogil
    int lowest_bit "__builtin_ctzll"(uint64_t bits) nogil


def mark_rows(uint64_t[::1] marks, const int32_t[::1] rows):
    """Set the bit of each row."""
    cdef int64_t i
    with nogil:
        for i in range(rows.shape[0]):
            marks[rows[i] >> 6] |= <uint64_t>1 << (rows[i] & 63)


def marked_rows(const uint64_t[::1] marks):
    cdef:
        int32_t[::1] rows = np.empty(int(np.bitwise_count(marks).sum()), np.int32)
        int64_t i, count = 0
        uint64_t bits
    with nogil:
        for i in range(marks.shape[0]):
            bits = marks[i]
            while bits:
                rows[count] = 64 * i + lowest_bit(bits)
                count += 1
                bits &= bits - 1
    return np.asarray(rows)


def renumber(int32_t[::1] rows, const uint64_t[::1] marks):
    """Replace each row by its position among the marked ones."""
    cdef:
        int32_t[::1] up_to = np.cumsum(np.bitwise_count(marks), dtype=np.int32)
        int64_t i, row
    with nogil:
        for i in range(rows.shape[0]):
            row = rows[i]
            rows[i] = up_to[row >> 6] - popcount(marks[row >> 6] >> (row & 63))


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


def pairs_drawn(
    uint64_t key, const int64_t[::1] offset, const int32_t[::1] row_ids,
    const int32_t[::1] partner, const float[::1] delay, bint rows_are_cascades, double share,
):
    """Pick each event after a cascade's start with probability `share`, whichever side asks."""
    cdef:
        uint8_t[::1] drawn = np.empty(offset[row_ids.shape[0]], np.uint8)
        int shift = 32 if rows_are_cascades else 0
        int64_t row, i
        rng_t rng
    with nogil:
        for row in range(row_ids.shape[0]):
            for i in range(offset[row], offset[row + 1]):
                rng = rng_stream(
                    key, <uint64_t>row_ids[row] << shift | <uint64_t>partner[i] << 32 - shift
                )
                drawn[i] = (rng_uniform(&rng) < share) & (delay[i] > 0)
    return np.flatnonzero(np.asarray(drawn).view(bool))


def fill_uniform(float[:, :] rows, uint64_t key, const int32_t[::1] ids, float low, float high):
    """Fill each row from its own stream, whichever rank holds it."""
    cdef:
        int64_t row, k
        rng_t rng
    with nogil:
        for row in range(rows.shape[0]):
            rng = rng_stream(key, ids[row])
            for k in range(rows.shape[1]):
                rows[row, k] = low + (high - low) * rng_uniform(&rng)
