"""Fitting a discrete power law to a tail, after Clauset, Shalizi and Newman (2009)."""

from libc.math cimport exp, fabs, fmax, log, log1p
from libc.stdint cimport int64_t

import numpy as np


cdef double scaled_zeta(double alpha, double start) noexcept nogil:
    """The sum of (x / start)^-alpha over x = start, start + 1, ...; it never underflows."""
    cdef double x = start, term = 1, total = 0, ratio
    while x < 8 + 2 * alpha:
        total += term
        x += 1
        term = exp(-alpha * log(x / start))
        if term < 1e-18:
            return total
    # Euler and Maclaurin's formula for the rest.
    ratio = 1 - (alpha + 3) * (alpha + 4) / (42 * x * x)
    ratio = 1 - (alpha + 1) * (alpha + 2) / (60 * x * x) * ratio
    return total + term * (x / (alpha - 1) + 0.5 + alpha / (12 * x) * ratio)


cdef double likeliest_alpha(double start, double mean_log) noexcept nogil:
    """Newton's method on the convex alpha * mean_log + ln scaled_zeta(alpha)."""
    cdef double alpha = 1 + 1 / (mean_log - log1p(-0.5 / start)), h, low, middle, high, step
    for _ in range(60):
        h = 1e-3 * (alpha - 1)
        low = log(scaled_zeta(alpha - h, start))
        middle = log(scaled_zeta(alpha, start))
        high = log(scaled_zeta(alpha + h, start))
        step = -(mean_log + (high - low) / (2 * h)) * h * h / (high - 2 * middle + low)
        alpha += fmax(step, (1 - alpha) / 2)
        if fabs(step) < h:
            break
    return alpha


def fit_tail(const int64_t[::1] value, const int64_t[::1] count, int64_t least_tail):
    """The (position, exponent, KS distance) of the tail that a power law fits best.

    `value` rises from 1 up. The position is -1 if no tail has two values and `least_tail` points.
    """
    cdef Py_ssize_t n = value.shape[0], start, i, best_start = -1, worst_at = 0
    cdef double[::1] logs = np.log(value)
    cdef double[::1] above = np.zeros(n + 1), log_excess = np.zeros(n + 1)
    cdef double alpha, norm, gap, distance, best = 2, best_alpha = 0
    with nogil:
        for i in range(n - 1, -1, -1):
            above[i] = above[i + 1] + count[i]
            if i < n - 1:
                log_excess[i] = log_excess[i + 1] + above[i + 1] * (logs[i + 1] - logs[i])
        for start in range(n - 1):
            if above[start] < least_tail:
                break
            alpha = likeliest_alpha(value[start], log_excess[start] / above[start])
            norm = scaled_zeta(alpha, value[start])
            # Most tails fail where the one before them did.
            i = max(worst_at, start)
            if gap_at(i, start, alpha, norm, &value[0], &logs[0], &above[0]) >= best:
                continue
            distance = 0
            for i in range(start, n):
                gap = gap_at(i, start, alpha, norm, &value[0], &logs[0], &above[0])
                if gap > distance:
                    distance, worst_at = gap, i
                    if distance >= best:
                        break
            if distance < best:
                best, best_alpha, best_start = distance, alpha, start
    return best_start, best_alpha, best


cdef inline double gap_at(Py_ssize_t i, Py_ssize_t start, double alpha, double norm,
                          const int64_t* value, const double* logs,
                          const double* above) noexcept nogil:
    """How far the two distribution functions lie apart, just before or at value[i]."""
    cdef double mass = exp(-alpha * (logs[i] - logs[start])) / norm
    cdef double at_least = mass * scaled_zeta(alpha, value[i])
    return fmax(
        fabs(at_least - above[i] / above[start]),
        fabs(at_least - mass - above[i + 1] / above[start]),
    )
