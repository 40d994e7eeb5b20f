"""What this processor and this build can do."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define HAS_AVX512 (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    #ifdef _OPENMP
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #endif
    """
    bint HAS_AVX2, HAS_AVX512, HAS_OPENMP


def vector_paths():
    """The paths that run here, fastest first."""
    supported = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "portable": True}
    return [path for path in supported if supported[path]]


def has_openmp():
    return HAS_OPENMP


cdef int item(const unsigned char[::1] items, Py_ssize_t index) noexcept nogil:
    return items[index]


def overrun():
    """Reads past the end of a view, but within its buffer, to show that bounds checks are on."""
    return item(memoryview(b"ab")[:1], 1)
