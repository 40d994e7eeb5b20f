cdef extern from "simd.h" nogil:
    # LANES floats. Cython is told that it is a scalar, so that arithmetic passes through to C.
    ctypedef float vec
    enum: LANES

    vec splat(float x)
    vec load(const float* source)
    void store(float* target, vec v)
    vec at_least(vec v, float low)
    vec at_most(vec v, float high)
    float lane_sum(vec v)
    vec vexp(vec x)
    vec vlog(vec x)
    void prefetch_row(const float* row, Py_ssize_t width)
    vec dots(const float* x, const float** rows, Py_ssize_t width)
    void add_weighted(
        float* total, const float** rows, const float* weights, int count, Py_ssize_t width
    )

# The size of each type is a row width that gets its own unrolled code; `char` is any other.
cdef struct Width16:
    char size[16]
cdef struct Width32:
    char size[32]
cdef struct Width64:
    char size[64]
cdef struct Width128:
    char size[128]
ctypedef fused Width:
    Width16
    Width32
    Width64
    Width128
    char
