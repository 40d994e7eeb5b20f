/* Vector primitives, as wide as the instruction set that this file is compiled for. */
#ifndef HPCDIFF_SIMD_H
#define HPCDIFF_SIMD_H
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#elif defined(__AVX2__)
#define LANES 8
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#else
#define LANES 4
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif
#define PRIMITIVE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

PRIMITIVE vec splat(float x) { return x - (vec){0}; }

PRIMITIVE vec load(const float *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

PRIMITIVE void store(float *to, vec v) { memcpy(to, &v, sizeof v); }

PRIMITIVE vec blend(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

/* Both pass a NaN in `v` through, so that divergence is seen. */
PRIMITIVE vec at_least(vec v, float low) { return blend(v < low, splat(low), v); }
PRIMITIVE vec at_most(vec v, float high) { return blend(v > high, splat(high), v); }

/* Sums of neighbouring lanes: those of `a`, then those of `b`. */
PRIMITIVE vec add_neighbours(vec a, vec b) {
    return SHUFFLE(a, b, EVEN_LANES) + SHUFFLE(a, b, ODD_LANES);
}

PRIMITIVE float lane_sum(vec v) {
    UNROLLED for (int n = LANES; n > 1; n /= 2) v = add_neighbours(v, v);
    return v[0];
}

/* For |x| < 87; relative error under 1e-6. */
PRIMITIVE vec vexp(vec x) {
    const float rounder = 12582912.0f;
    vec shifted = x * 1.44269504f + rounder, k = shifted - rounder;
    vec r = x - k * 0.693359375f + k * 2.12194440e-4f, r2 = r * r;
    vec tail = (0.5f + r * (1.0f / 6)) + r2 * ((1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720));
    return (vec)((ivec)(1.0f + r + r2 * tail) + (((ivec)shifted & 511) << 23));
}

/* For positive normal x; absolute error under 1e-6 beyond rounding. */
PRIMITIVE vec vlog(vec x) {
    ivec exponent = ((ivec)x - 0x3f3504f3) >> 23;
    vec m = (vec)((ivec)x - exponent * (1 << 23));
    vec z = (m - 1.0f) / (m + 1.0f), z2 = z * z;
    vec series = 2.0f + z2 * (2.0f / 3 + z2 * (2.0f / 5 + z2 * (2.0f / 7)));
    return __builtin_convertvector(exponent, vec) * 0.693147181f + z * series;
}

/* Into the second-level cache, which can have more misses in flight than the first. */
PRIMITIVE void prefetch_row(const float *row, ptrdiff_t width) {
    for (ptrdiff_t k = 0; k < width; k += 16) __builtin_prefetch(row + k, 0, 2);
}

/* Lane i is x . rows[i], for LANES rows whose width is a multiple of 16. */
PRIMITIVE vec dots(const float *x, const float *const *rows, ptrdiff_t width) {
    vec sums[LANES];
    UNROLLED for (int i = 0; i < LANES; i += 4) {
        const float *a = rows[i], *b = rows[i + 1], *c = rows[i + 2], *d = rows[i + 3];
        vec head = load(x);
        vec sa = head * load(a), sb = head * load(b), sc = head * load(c), sd = head * load(d);
        for (ptrdiff_t k = LANES; k < width; k += LANES) {
            vec part = load(x + k);
            sa += part * load(a + k);
            sb += part * load(b + k);
            sc += part * load(c + k);
            sd += part * load(d + k);
        }
        sums[i / 4] = add_neighbours(add_neighbours(sa, sb), add_neighbours(sc, sd));
    }
    UNROLLED for (int n = LANES / 8; n > 0; n /= 2)
        UNROLLED for (int i = 0; i < n; i++) sums[i] = add_neighbours(sums[2 * i], sums[2 * i + 1]);
    return sums[0];
}

/* Two running sums per vector hide the latency of the multiply-add. */
PRIMITIVE void add_strip(float *sum, const float *const *rows, const float *weights, int count,
                         ptrdiff_t start, int vectors) {
    vec even[4], odd[4];
    UNROLLED for (int v = 0; v < vectors; v++) {
        even[v] = load(sum + start + v * LANES);
        odd[v] = splat(0);
    }
    for (int i = 0; i < count; i += 2)
        UNROLLED for (int v = 0; v < vectors; v++) {
            even[v] += weights[i] * load(rows[i] + start + v * LANES);
            odd[v] += weights[i + 1] * load(rows[i + 1] + start + v * LANES);
        }
    UNROLLED for (int v = 0; v < vectors; v++) store(sum + start + v * LANES, even[v] + odd[v]);
}

/* sum += weights[i] * rows[i], for an even count of rows. */
PRIMITIVE void add_weighted(float *sum, const float *const *rows, const float *weights, int count,
                            ptrdiff_t width) {
    ptrdiff_t k = 0;
    for (; k + 4 * LANES <= width; k += 4 * LANES) add_strip(sum, rows, weights, count, k, 4);
    for (; k + 2 * LANES <= width; k += 2 * LANES) add_strip(sum, rows, weights, count, k, 2);
    for (; k < width; k += LANES) add_strip(sum, rows, weights, count, k, 1);
}
#endif
