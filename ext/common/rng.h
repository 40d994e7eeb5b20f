/* SplitMix64 streams, one per (key, item). Keys come from hpcdiff.rng.stream_key. */
#ifndef HPCDIFF_RNG_H
#define HPCDIFF_RNG_H
#include <math.h>
#include <stdint.h>

typedef struct { uint64_t state; } rng_t;

static inline uint64_t rng_mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}

static inline rng_t rng_stream(uint64_t key, uint64_t item) {
    rng_t rng = {rng_mix(key + item * 0xD1B54A32D192ED03ULL)};
    return rng;
}

static inline uint64_t rng_next(rng_t *rng) {
    return rng_mix(rng->state += 0x9E3779B97F4A7C15ULL);
}

/* Uniform on the open interval (0, 1), so its logarithm is finite. */
static inline double rng_uniform(rng_t *rng) {
    return ((double)(int64_t)(rng_next(rng) >> 12) + 0.5) * 0x1p-52;
}

static inline uint64_t rng_below(rng_t *rng, uint64_t bound) {
    return (uint64_t)(((unsigned __int128)rng_next(rng) * bound) >> 64);
}

static inline double rng_exponential(rng_t *rng) { return -log(rng_uniform(rng)); }
#endif
