"""A half-step of the cascade-layer model: one gradient step per row, the other side frozen."""

from cython.parallel cimport prange, threadid
from libc.math cimport fabs, llrint, sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t

from rng cimport rng_below, rng_stream, rng_t
from simd cimport (
    LANES, Width, Width16, Width32, Width64, Width128, add_weighted, at_least, at_most, dots,
    lane_sum, load, prefetch_row, splat, store, vec, vexp, vlog,
)

cdef enum:
    # A tile's rows stay in the first-level cache between the two passes over them.
    TILE = 64
    TILE_RESPONSES = 32
    PREFETCH_AHEAD = 32

# The pool, partner and time arrays end with this many spare entries, read but never used.
PADDING = TILE + PREFETCH_AHEAD

cdef struct Settings:
    float rate
    float bias
    float silence
    float l2
    float step
    uint64_t key
    int64_t first_row
    bint scored
    double objective_units

cdef struct Arrays:
    float* own
    float* gradient_squares
    const float* other
    const float* pool
    const int64_t* offset
    const int32_t* partner
    const float* time
    int64_t pool_rows
    Py_ssize_t width

cdef float[2 * TILE] ONES_THEN_ZEROS = [1] * TILE + [0] * TILE


cdef inline double add_gradient(
    Width* _, const Arrays* a, const Settings* s, int64_t row, float* gradient
) noexcept nogil:
    """Add the row's sampled gradient to `gradient`, and return its log-likelihood if scored."""
    cdef:
        Py_ssize_t width = a.width if Width is char else sizeof(Width)
        const float* x = a.own + row * width
        const float* rows[TILE]
        float scores[TILE]
        float weights[TILE]
        int64_t event = a.offset[row], end = a.offset[row + 1]
        rng_t rng = rng_stream(s.key, s.first_row + row)
        int64_t slot = rng_below(&rng, a.pool_rows)
        int responses, pairs, i, group
        double likelihood = 0
        vec one = splat(1), silent_time, responded, time, odds, sigma, rate, tile_sum

    while event < end:
        # At least half as many silent pairs as responses fill the tile to a multiple of 16.
        responses = min(end - event, TILE_RESPONSES)
        pairs = (responses + responses // 2 + 16) & -16
        silent_time = splat(s.silence * responses / (pairs - responses))
        for i in range(responses):
            rows[i] = a.other + a.partner[event + i] * width
            prefetch_row(a.other + a.partner[event + i + PREFETCH_AHEAD] * width, width)
        for i in range(responses, pairs):
            rows[i] = a.pool + (slot + i - responses) * width
        slot += pairs - responses
        if slot >= a.pool_rows:
            slot -= a.pool_rows

        for group in range(pairs // LANES):
            store(scores + group * LANES, dots(x, rows + group * LANES, width))
        tile_sum = splat(0)
        for group in range(pairs // LANES):
            i = group * LANES
            responded = load(ONES_THEN_ZEROS + TILE - responses + i)
            time = responded * load(a.time + event + i) + (one - responded) * silent_time
            odds = vexp(at_least(at_most(load(scores + i) + splat(s.bias), 30), -30))
            sigma = odds / (one + odds)
            rate = splat(s.rate) * sigma
            store(weights + i, (one - sigma) * (responded - rate * time))
            if s.scored:
                tile_sum = tile_sum + responded * vlog(rate) - rate * time
        add_weighted(gradient, rows, weights, pairs, width)
        if s.scored:
            likelihood += lane_sum(tile_sum)
        event += responses
    return likelihood


cdef int64_t step_rows(
    Width* shape, const Arrays* a, const Settings* s, const int64_t* span, float* gradient,
    int64_t* diverged
) noexcept nogil:
    """Take one Adagrad step on each row of the span, and return their share of the objective."""
    cdef:
        Py_ssize_t width = a.width if Width is char else sizeof(Width), k
        int64_t row, objective = 0
        float* x
        float total
        double value
        vec part, squares, step

    for row in range(span[0], span[1]):
        x = a.own + row * width
        squares = splat(0)
        for k in range(width // LANES):
            part = load(x + k * LANES)
            squares = squares + part * part
            store(gradient + k * LANES, splat(-s.l2) * part)
        value = add_gradient(shape, a, s, row, gradient) - 0.5 * s.l2 * lane_sum(squares)

        squares = splat(0)
        for k in range(width // LANES):
            part = load(gradient + k * LANES)
            squares = squares + part * part
        total = a.gradient_squares[row] + lane_sum(squares)
        a.gradient_squares[row] = total
        # The penalty is applied implicitly, so that no step size can make it overshoot.
        step = splat(s.step / (sqrtf(total + <float>1e-20) + s.step * s.l2))
        for k in range(width // LANES):
            store(x + k * LANES, load(x + k * LANES) + step * load(gradient + k * LANES))

        if fabs(value) < 1e12 and total < 1e37:  # False for NaN too.
            objective += llrint(value * s.objective_units)
        else:
            diverged[0] = 1
    return objective


cdef int64_t step_span(
    const Arrays* a, const Settings* s, const int64_t* span, float* gradient, int64_t* diverged
) noexcept nogil:
    if a.width == 16:
        return step_rows(<Width16*>NULL, a, s, span, gradient, diverged)
    if a.width == 32:
        return step_rows(<Width32*>NULL, a, s, span, gradient, diverged)
    if a.width == 64:
        return step_rows(<Width64*>NULL, a, s, span, gradient, diverged)
    if a.width == 128:
        return step_rows(<Width128*>NULL, a, s, span, gradient, diverged)
    return step_rows(<char*>NULL, a, s, span, gradient, diverged)


def half_step(
    float[:, ::1] own,  # (rows, width) in and out; width is a multiple of 16
    float[::1] gradient_squares,  # (rows,) in and out
    const float[:, ::1] other,  # the rows that `partner` indexes
    const float[:, ::1] pool,  # silent partners; its padding repeats its first rows
    const int64_t[::1] offset,
    const int32_t[::1] partner,
    const float[::1] time,
    const int64_t[::1] cuts,  # rows cuts[0]:cuts[-1] are updated, a span between cuts per task
    float[:, ::1] scratch,  # (threads, at least width)
    Settings settings,
):
    """Return the rows' objective before the step, in whole units, and whether any diverged."""
    cdef:
        Arrays arrays = Arrays(
            &own[0, 0], &gradient_squares[0], &other[0, 0], &pool[0, 0], &offset[0], &partner[0],
            &time[0], pool.shape[0] - PADDING, own.shape[1],
        )
        int threads = scratch.shape[0]
        int64_t task, objective = 0, diverged = 0
        int64_t* flag = &diverged
    if own.shape[1] % 16 or min(len(partner), len(time)) < offset[own.shape[0]] + PADDING:
        raise ValueError("the arrays lack their padding")
    for task in prange(
        cuts.shape[0] - 1, nogil=True, num_threads=threads, schedule="dynamic",
        use_threads_if=threads > 1,
    ):
        objective += step_span(&arrays, &settings, &cuts[task], &scratch[threadid(), 0], flag)
    return objective, flag[0] != 0
