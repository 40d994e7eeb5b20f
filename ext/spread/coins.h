/* Sixteen coin flips in one comparison of bytes. */
#ifndef HPCDIFF_COINS_H
#define HPCDIFF_COINS_H
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef uint8_t coin_bytes __attribute__((vector_size(16)));
typedef int64_t coin_words __attribute__((vector_size(16)));

/* Bit i is set if byte i is. Each byte is 0 or 255. */
static inline uint32_t coin_mask(coin_bytes lanes) {
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)lanes);
#else
    const coin_bytes bits = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint64_t sum_of_bytes = 0x0101010101010101ULL;
    coin_words halves = (coin_words)(lanes & bits);
    return (uint32_t)((halves[0] * sum_of_bytes >> 56) | (halves[1] * sum_of_bytes >> 56) << 8);
#endif
}

/* Which of 16 random bytes are below their limits; `tied` gets those that equal theirs. */
static inline uint32_t coins_below(uint64_t low, uint64_t high, const uint8_t *limits,
                                   uint32_t *tied) {
    coin_bytes drawn = (coin_bytes)(coin_words){(int64_t)low, (int64_t)high}, limit;
    memcpy(&limit, limits, sizeof limit);
    *tied = coin_mask((coin_bytes)(drawn == limit));
    return coin_mask((coin_bytes)(drawn < limit));
}

/* out[i] = base + values[i], for 8 values. */
static inline void add_to_eight(int64_t *out, const int64_t *values, int64_t base) {
    for (int i = 0; i < 8; i += 2) {
        coin_words pair;
        memcpy(&pair, values + i, sizeof pair);
        pair += base;
        memcpy(out + i, &pair, sizeof pair);
    }
}
#endif
