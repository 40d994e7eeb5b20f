# Frozen rows: the rounded copies that the other side reads, on this host or any other.
#
# A row is blocks of 16 words, its scale as a float, and a word with its offset and the log of its
# events. A block holds 128 values of 4 bits or, if the vector is that short, 64 of 8 bits. Value k
# of a block is field k // 16 of word k % 16.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from simd cimport LANES, lane_sum, load, splat, store, vec

cdef extern from "bytes.h" nogil:
    ctypedef int32_t ivec  # LANES words, passed off as a scalar like `vec`

    ivec load_words(const int32_t* source)
    void store_words(int32_t* target, ivec v)
    ivec no_words()
    vec as_floats(ivec v)
    ivec rounded(vec v)
    ivec field(ivec words, int index, int bits)
    ivec in_field(ivec values, int index, int bits)
    vec larger(vec a, vec b)
    vec magnitude(vec v)
    vec is_negative(vec v)
    vec clamped(vec v, float limit)
    vec rough_exp(vec x)
    float lane_max(vec v)
    void byte_products(float* out, const int32_t* small, const int32_t* matrix, int words)

cdef enum:
    FIXED_POINT = 1024  # steps in one nat of an offset or a log


cdef inline int bits_of(Py_ssize_t span) noexcept nogil:
    """`span` is a vector's length, padded to whole blocks."""
    return 8 if span == 64 else 4


cdef inline Py_ssize_t value_words(Py_ssize_t span) noexcept nogil:
    return span * bits_of(span) // 32


cdef inline float largest(const float* values, Py_ssize_t count) noexcept nogil:
    """The largest magnitude, kept above zero so that it can divide."""
    cdef vec most = splat(1e-20)
    cdef Py_ssize_t k
    for k in range(count // LANES):
        most = larger(most, magnitude(load(values + k * LANES)))
    return lane_max(most)


cdef inline void freeze_row(
    int32_t* row, const float* x, float offset, float log_events, Py_ssize_t span
) noexcept nogil:
    cdef:
        int bits = bits_of(span), fields = 32 // bits, index
        vec inverse = splat(((1 << bits - 1) - 1) / largest(x, span)), value
        vec along = splat(0), squares = splat(1e-20)
        ivec words, level
        Py_ssize_t block, lane
        float scale
    for block in range(span // (16 * fields)):
        for lane in range(16 // LANES):
            words = no_words()
            for index in range(fields):
                value = load(x + (block * fields + index) * 16 + lane * LANES)
                level = rounded(value * inverse)
                words = words | in_field(level, index, bits)
                along = along + value * as_floats(level)
                squares = squares + as_floats(level) * as_floats(level)
            store_words(row + block * 16 + lane * LANES, words)
    scale = lane_sum(along) / lane_sum(squares)  # The least-squares fit of the levels.
    memcpy(row + value_words(span), &scale, 4)
    row[value_words(span) + 1] = (
        <int32_t>(log_events * FIXED_POINT) * 65536
        | <int32_t>(min(max(offset, -30), 30) * FIXED_POINT) & 65535
    )


cdef inline void thaw_levels(float* levels, const int32_t* row, Py_ssize_t span) noexcept nogil:
    cdef:
        int bits = bits_of(span), fields = 32 // bits, index
        Py_ssize_t block, lane
        ivec words
    for block in range(span // (16 * fields)):
        for lane in range(16 // LANES):
            words = load_words(row + block * 16 + lane * LANES)
            for index in range(fields):
                store(
                    levels + (block * fields + index) * 16 + lane * LANES,
                    as_floats(field(words, index, bits)),
                )


cdef inline float scale_of(const int32_t* row, Py_ssize_t span) noexcept nogil:
    cdef float scale
    memcpy(&scale, row + value_words(span), 4)
    return scale


cdef inline float offset_of(const int32_t* row, Py_ssize_t span) noexcept nogil:
    return <short>row[value_words(span) + 1] * <float>(1.0 / FIXED_POINT)


cdef inline float log_events_of(const int32_t* row, Py_ssize_t span) noexcept nogil:
    return (row[value_words(span) + 1] >> 16) * <float>(1.0 / FIXED_POINT)


cdef inline void pack_bytes(
    int32_t* words, const float* values, Py_ssize_t count, float factor, vec shift
) noexcept nogil:
    """Round factor * values + shift. Byte b of word w, in each 64, is value 16 * b + w."""
    cdef:
        Py_ssize_t block, lane, index
        ivec packed, level
    for block in range(count // 64):
        for lane in range(16 // LANES):
            packed = no_words()
            for index in range(4):
                level = rounded(
                    splat(factor) * load(values + 64 * block + 16 * index + lane * LANES) + shift
                )
                packed = packed | in_field(level, index, 8)
            store_words(words + 16 * block + lane * LANES, packed)


def freeze(
    int32_t[:, ::1] frozen,  # out
    const float[:, ::1] vectors,
    const float[::1] offsets,
    const float[::1] log_events,
    float[::1] scratch,  # one span
):
    cdef Py_ssize_t row, span = scratch.shape[0]
    with nogil:
        memset(&scratch[0], 0, 4 * span)
        for row in range(vectors.shape[0]):
            memcpy(&scratch[0], &vectors[row, 0], 4 * vectors.shape[1])
            freeze_row(&frozen[row, 0], &scratch[0], offsets[row], log_events[row], span)


def thaw(const int32_t[:, ::1] frozen, float[:, ::1] vectors, float[:, ::1] extras):
    """Fill `vectors`, each a span long, and `extras` with each row's offset and log of events."""
    cdef Py_ssize_t row, k, span = vectors.shape[1]
    with nogil:
        for row in range(frozen.shape[0]):
            thaw_levels(&vectors[row, 0], &frozen[row, 0], span)
            for k in range(span):
                vectors[row, k] *= scale_of(&frozen[row, 0], span)
            extras[row, 0] = offset_of(&frozen[row, 0], span)
            extras[row, 1] = log_events_of(&frozen[row, 0], span)
