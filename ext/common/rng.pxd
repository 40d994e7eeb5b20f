from libc.stdint cimport uint64_t


cdef extern from "rng.h" nogil:
    ctypedef struct rng_t:
        uint64_t state

    uint64_t rng_mix(uint64_t z)
    rng_t rng_stream(uint64_t key, uint64_t item)
    uint64_t rng_next(rng_t* rng)
    double rng_uniform(rng_t* rng)
    uint64_t rng_below(rng_t* rng, uint64_t bound)
    double rng_exponential(rng_t* rng)
