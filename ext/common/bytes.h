/* Small integers packed into 32-bit words, and exact products of bytes. */
#ifndef HPCDIFF_BYTES_H
#define HPCDIFF_BYTES_H
#include "simd.h"
#ifdef __AVX2__
#include <immintrin.h>
#endif

typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
typedef int16_t svec __attribute__((vector_size(4 * LANES)));

PRIMITIVE ivec load_words(const int32_t *from) { return (ivec)load((const float *)from); }
PRIMITIVE void store_words(int32_t *to, ivec v) { store((float *)to, (vec)v); }
PRIMITIVE ivec no_words(void) { return (ivec){0}; }
PRIMITIVE vec as_floats(ivec v) { return __builtin_convertvector(v, vec); }

/* The nearest whole number, in the low bits, for |v| < 2^22. */
PRIMITIVE ivec rounded(vec v) { return (ivec)(v + 12582912.0f) - 0x4B400000; }

/* Signed field number `index` of each word, and a word with only that field set. */
PRIMITIVE ivec field(ivec words, int index, int bits) {
    return (ivec)((uvec)words << (32 - bits * (index + 1))) >> (32 - bits);
}
PRIMITIVE ivec in_field(ivec values, int index, int bits) {
    return (ivec)(((uvec)values & ((1u << bits) - 1)) << (bits * index));
}

/* For values that are not negative, whose bits are ordered as they are. */
PRIMITIVE vec larger(vec a, vec b) {
#if defined(__AVX512F__)
    return (vec)_mm512_max_epi32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (vec)_mm256_max_epi32((__m256i)a, (__m256i)b);
#else
    return blend((ivec)a > (ivec)b, a, b);
#endif
}
PRIMITIVE vec magnitude(vec v) { return (vec)((ivec)v & 0x7FFFFFFF); }
PRIMITIVE vec is_negative(vec v) { return blend(v < 0, splat(1), splat(0)); }
PRIMITIVE float lane_max(vec v) {
    UNROLLED for (int n = LANES; n > 1; n /= 2)
        v = larger(SHUFFLE(v, v, EVEN_LANES), SHUFFLE(v, v, ODD_LANES));
    return v[0];
}

/* From -limit to limit. A NaN passes through, so that divergence is seen. */
PRIMITIVE vec clamped(vec v, float limit) {
#if defined(__AVX512F__)
    return _mm512_max_ps(splat(-limit), _mm512_min_ps(splat(limit), v));
#elif defined(__AVX2__)
    return _mm256_max_ps(splat(-limit), _mm256_min_ps(splat(limit), v));
#else
    return at_least(at_most(v, limit), -limit);
#endif
}

/* For |x| < 87; relative error about 1e-4, far below that of rounding to bytes. */
PRIMITIVE vec rough_exp(vec x) {
    vec twos = x * 1.44269504f, shifted = twos + 12582912.0f, f = twos - (shifted - 12582912.0f);
    vec power = (0.99992807f + f * 0.69326099f) + f * f * (0.24261112f + f * 0.05517167f);
    return (vec)((uvec)power + ((uvec)shifted << 23));
}

/* Each word gains the four products of its bytes: `small` from 0 to 127, and `any` signed. */
PRIMITIVE ivec add_products(ivec sum, ivec small, ivec any, int fused) {
#if defined(__AVX512BW__)
    if (fused) {
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(small), "vm"(any));
        return sum;
    }
    __m512i pairs = _mm512_maddubs_epi16((__m512i)small, (__m512i)any);
    return sum + (ivec)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
#elif defined(__AVX2__)
    __m256i pairs = _mm256_maddubs_epi16((__m256i)small, (__m256i)any);
    return sum + (ivec)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
    svec even = ((svec)small & 255) * ((svec)((uvec)any << 8) >> 8);
    ivec pairs = (ivec)(even + ((svec)small >> 8) * ((svec)any >> 8));
    return sum + field(pairs, 0, 16) + field(pairs, 1, 16);
#endif
}

PRIMITIVE void products_by(float *out, const int32_t *small, const int32_t *matrix, int words,
                           int fused) {
    enum { WIDE = LANES == 16 ? 4 : 8, DEEP = 8 / WIDE };  /* Eight sums hide the latency. */
    for (ptrdiff_t start = 0; start < 64; start += WIDE * LANES) {
        ivec sums[DEEP][WIDE] = {0};
        for (ptrdiff_t word = 0; word < words; word += DEEP)
            UNROLLED for (long d = 0; d < DEEP; d++) UNROLLED for (long v = 0; v < WIDE; v++) {
                ivec any = load_words(matrix + 64 * (word + d) + start + v * LANES);
                sums[d][v] = add_products(sums[d][v], small[word + d] + (ivec){0}, any, fused);
            }
        UNROLLED for (int v = 0; v < WIDE; v++)
            store(out + start + v * LANES,
                  as_floats(DEEP > 1 ? sums[0][v] + sums[DEEP - 1][v] : sums[0][v]));
    }
}

/* out[j], for 64 columns j: the products of the bytes of small[w] and matrix[w][j], over all w.
   Sums are exact, so the processors that have an instruction for this give the same. */
static void byte_products(float *out, const int32_t *small, const int32_t *matrix, int words) {
#ifdef __AVX512BW__
    if (__builtin_cpu_supports("avx512vnni")) return products_by(out, small, matrix, words, 1);
#endif
    products_by(out, small, matrix, words, 0);
}
#endif
