"""A half-step of the cascade-layer model: gradient steps on each row, the other side frozen."""

from cython.parallel cimport prange, threadid
from libc.math cimport fabs, llrint, sqrtf
from libc.stdint cimport uint64_t

from rng cimport rng_below, rng_stream, rng_t
from simd cimport Width64, Width128, add_weighted, dots, prefetch_row, vexp, vlog

include "frozen.pxi"

cdef enum:
    THAWED = 16  # responses at a time, which then stay in the first-level cache
    TILE = 64  # silent samples multiplied at a time
    TILES_PER_SCALE = 4  # Their samples' weights are rounded on one scale.
    PREFETCH_AHEAD = 24
    NEIGHBOURS = 8  # These rows draw the same samples, which are then in the cache.

    # The sums that a half-step returns, as found by each row's last step.
    OBJECTIVE = 0
    DIVERGED = 1
    # A . M less its mean over the pool by popularity: on responses that are learned from, on
    # withheld ones, and the squares of the latter.
    LEADS = 2
    SUMS = 8

# The partner and time arrays end with this many spare entries, read but never used.
PADDING = TILE + PREFETCH_AHEAD
POOL_TILE, POOL_SPARE_TILES = TILE, TILES_PER_SCALE
SCRATCH_ROWS, SUM_SLOTS = TILE + 3 + sizeof(Work) // 256, SUMS

ctypedef fused Span:  # As simd's Width.
    Width64
    Width128
    char

cdef struct Settings:
    float rate
    float bias
    float silence  # times a row's weight
    float penalty  # times a row's own
    float step
    int steps
    int least_tiles
    float tiles_per_response
    float offset_prior  # 0 keeps the offsets as they are
    bint withholds  # the events whose time is stored as -1 - t
    bint scored
    uint64_t key
    int64_t first_row  # or -1, for the same samples in every row
    double objective_units

cdef struct Arrays:
    float* own
    float* squares
    float* offsets
    const float* weights
    const float* penalties
    const float* log_events
    int32_t* frozen
    const int32_t* other
    const int32_t* by_value
    const int32_t* by_sample
    const float* extras
    const float* centre
    const int64_t* offset
    const int32_t* partner
    const float* time
    Py_ssize_t tiles, width, span

cdef struct Work:  # Kept in the scratch, since the stack is not aligned to cache lines.
    float facts[2 * TILE]  # the thawed rows' scales and offsets
    float weights[TILES_PER_SCALE * TILE]
    float sums[TILE]
    int32_t levels[TILES_PER_SCALE * 16]

cdef struct Visit:  # One row's, in one step.
    Work* work
    float* x
    float* gradient
    float* tile
    float shift  # of all its scores
    float pull  # on its offset
    float curvature  # of that
    float likelihood
    float typical  # A . M, for a partner drawn by popularity
    float leads[3]

cdef float[2 * TILE] ONES_THEN_ZEROS = [1] * TILE + [0] * TILE
cdef float[32] DITHER = [(place * 7 % 16 + 0.5) / 16 - 0.5 for place in range(32)]


cdef inline vec odds_of(vec score) noexcept nogil:
    return rough_exp(clamped(score, 30))


cdef inline void add_responses(
    Span* _, const Arrays* a, const Settings* s, Visit* v, int64_t row, bint fresh, bint scored
) noexcept nogil:
    cdef:
        Py_ssize_t span = a.span if Span is char else sizeof(Span), words = value_words(span) + 2
        const float* rows[THAWED]
        const int32_t* partner
        float* facts = v.work.facts
        float* weights = v.work.weights
        int64_t event = a.offset[row], end = a.offset[row + 1]
        int count, i, group
        vec one = splat(1), pull = splat(0), curvature = splat(0), likelihood = splat(0)
        vec scale, dot, odds, sigma, time, present, withheld, used, weight, lead

    for i in range(THAWED):
        rows[i] = v.tile + i * span
    fresh = fresh or end - event > THAWED
    while event < end:
        count = min(end - event, THAWED)
        for i in range(count if fresh else 0):
            partner = a.other + a.partner[event + i] * words
            prefetch_row(<float*>a.other + a.partner[event + i + PREFETCH_AHEAD] * words, words)
            thaw_levels(v.tile + i * span, partner, span)
            facts[i], facts[TILE + i] = scale_of(partner, span), offset_of(partner, span)
        for group in range((count + LANES - 1) // LANES):
            i = group * LANES
            present = load(ONES_THEN_ZEROS + TILE - count + i)
            scale, time = present * load(facts + i), load(a.time + event + i)
            withheld = present * is_negative(time) * splat(s.withholds)
            used, time = present - withheld, magnitude(time) - is_negative(time)
            dot = scale * dots(v.x, rows + i, span)
            odds = odds_of(dot + load(facts + TILE + i) + splat(v.shift))
            sigma = odds / (one + odds)
            weight = used * (one - sigma) * (one - splat(s.rate) * sigma * time)
            store(weights + i, weight * scale)
            pull, curvature = pull + weight, curvature + used
            if scored:
                likelihood = likelihood + used * (vlog(sigma) - splat(s.rate) * sigma * time)
                if s.withholds:
                    lead = dot - splat(v.typical)
                    v.leads[0] += lane_sum(used * lead)
                    v.leads[1] += lane_sum(withheld * lead)
                    v.leads[2] += lane_sum(withheld * lead * lead)
        add_weighted(v.gradient, rows, weights, (count + 1) & -2, span)
        event += count
    v.likelihood = lane_sum(likelihood) if scored else 0
    v.pull, v.curvature = lane_sum(pull), <float>0.4 * lane_sum(curvature)


cdef inline void add_silence(
    Span* _, const Arrays* a, Visit* v, float weight, int64_t tile, int tiles, vec dither,
    bint scored
) noexcept nogil:
    """The samples of `tiles` tiles from `tile` on, which together weigh `weight`."""
    cdef:
        Py_ssize_t span = a.span if Span is char else sizeof(Span), stride, k
        int32_t* query = <int32_t*>(v.gradient + span)
        int32_t* levels = v.work.levels
        float* weights = v.work.weights
        float* sums = v.work.sums
        float unit = largest(v.x, span) / 63, each = weight / (tiles * TILE), most
        int count, left = tiles, i
        const float* facts
        vec one = splat(1), total = splat(0), softplus = splat(0), growth = one, odds, sigma, scale
        vec top

    pack_bytes(query, v.x, span, 1 / unit, splat(64))
    stride = (a.tiles + TILES_PER_SCALE) * TILE
    while left:
        count = min(left, TILES_PER_SCALE)
        for i in range(count):
            byte_products(weights + i * TILE, query, a.by_value + (tile + i) * 16 * span, span // 4)
        facts, top = a.extras + tile * TILE, splat(1e-20)
        for k in range(count * TILE // LANES):
            i = k * LANES
            scale = load(facts + i)
            odds = (load(weights + i) - load(facts + 2 * stride + i)) * scale * splat(unit)
            odds = odds_of(odds + load(facts + stride + i) + splat(v.shift))
            sigma = odds / (one + odds)
            total = total + sigma
            store(weights + i, sigma * scale)
            top = larger(top, sigma * scale)
            if scored:
                growth = growth * (one + odds)
                if k & 1:  # One logarithm serves two.
                    softplus, growth = softplus + vlog(growth), one
        # Without the dither, the many small weights would all round to zero.
        most = lane_max(top) / 127
        pack_bytes(levels, weights, count * TILE, 1 / most, dither)
        for k in range(span // 64):
            byte_products(sums, levels, a.by_sample + (k * stride + tile * TILE) * 16, count * 16)
            for i in range(64 // LANES):
                store(
                    v.gradient + 64 * k + i * LANES,
                    load(v.gradient + 64 * k + i * LANES)
                    - splat(each * most) * load(sums + i * LANES),
                )
        left, tile = left - count, (tile + count) & (a.tiles - 1)
    most = each * lane_sum(total)
    v.pull, v.curvature = v.pull - most, v.curvature + most
    if scored:
        v.likelihood -= each * lane_sum(softplus)


cdef inline float product(const float* x, const float* y, Py_ssize_t span) noexcept nogil:
    cdef vec total = splat(0)
    cdef Py_ssize_t k
    for k in range(span // LANES):
        total = total + load(x + k * LANES) * load(y + k * LANES)
    return lane_sum(total)


cdef void step_rows(
    Span* shape, const Arrays* a, const Settings* s, const int64_t* cuts, float* scratch,
    int64_t* sums
) noexcept nogil:
    cdef:
        Py_ssize_t span = a.span if Span is char else sizeof(Span), k
        int64_t row, tile, events
        int step, tiles, place
        float penalty, length
        double value
        bint scored
        rng_t rng
        Visit v

    for row in range(cuts[0], cuts[1]):
        memset(&v, 0, sizeof(v))
        v.x, v.gradient, v.tile = scratch, scratch + span, scratch + 3 * span
        v.work = <Work*>(v.tile + TILE * span)
        if a.width == span:
            v.x = a.own + row * span
        else:
            memcpy(v.x, a.own + row * a.width, 4 * a.width)
        rng = rng_stream(s.key, 0 if s.first_row < 0 else (s.first_row + row) // NEIGHBOURS)
        tile, place = rng_below(&rng, a.tiles), rng_below(&rng, 16)
        events, penalty = a.offset[row + 1] - a.offset[row], s.penalty * a.penalties[row]
        tiles = <int>min(s.least_tiles + events * s.tiles_per_response, a.tiles)
        value = 0
        for step in range(s.steps):
            scored = s.scored and step == s.steps - 1
            if step == s.steps - 1:
                value = -0.5 * penalty * product(v.x, v.x, span)
                value -= 0.5 * s.offset_prior * a.offsets[row] * a.offsets[row]
            if scored and s.withholds:
                v.typical = product(v.x, a.centre, span)
            for k in range(span // LANES):
                store(v.gradient + k * LANES, splat(-penalty) * load(v.x + k * LANES))
            v.shift = s.bias + a.offsets[row]
            add_responses(shape, a, s, &v, row, step == 0, scored)
            add_silence(
                shape, a, &v, s.silence * a.weights[row], tile, tiles,
                load(DITHER + (place + 5 * step) % 16), scored,
            )
            tile = (tile + tiles) & (a.tiles - 1)
            a.squares[row] += product(v.gradient, v.gradient, span)
            # The penalty is applied implicitly, so that no step size can make it overshoot.
            length = s.step / (sqrtf(a.squares[row] + <float>1e-20) + s.step * penalty)
            for k in range(span // LANES):
                store(
                    v.x + k * LANES,
                    load(v.x + k * LANES) + splat(length) * load(v.gradient + k * LANES),
                )
            if s.offset_prior:  # A damped Newton step.
                a.offsets[row] += (
                    (v.pull - s.offset_prior * a.offsets[row]) / (v.curvature + s.offset_prior)
                )
        if a.width != span:
            memcpy(a.own + row * a.width, v.x, 4 * a.width)
        freeze_row(
            a.frozen + row * (value_words(span) + 2), v.x, a.offsets[row], a.log_events[row], span
        )

        value += v.likelihood
        if not (fabs(value) < 1e12 and a.squares[row] < 1e37):  # True for NaN too.
            sums[DIVERGED] = 1
            continue
        sums[OBJECTIVE] += llrint(value * s.objective_units)
        for k in range(3 if scored else 0):
            sums[LEADS + k] += llrint(v.leads[k] * s.objective_units)


cdef void step_task(
    const Arrays* a, const Settings* s, const int64_t* cuts, float* scratch, int64_t* sums
) noexcept nogil:
    if a.span == 64:
        step_rows(<Width64*>NULL, a, s, cuts, scratch, sums)
    elif a.span == 128:
        step_rows(<Width128*>NULL, a, s, cuts, scratch, sums)
    else:
        step_rows(<char*>NULL, a, s, cuts, scratch, sums)


def half_step(
    float[:, ::1] own,  # (rows, width) in and out; width is a multiple of 16
    float[:, ::1] facts,  # (5, rows): squares and offsets, in and out; weights, penalties, logs
    int32_t[:, ::1] frozen,  # out: the own rows
    const int32_t[:, ::1] other,  # the frozen rows that `partner` indexes
    const int32_t[:, :, ::1] by_value,  # these four are as `lay_out_pool` fills them
    const int32_t[:, :, ::1] by_sample,
    const float[:, ::1] extras,
    const float[::1] centre,
    const int64_t[::1] offset,
    const int32_t[::1] partner,
    const float[::1] time,
    const int64_t[::1] cuts,  # rows cuts[0]:cuts[-1] are updated, a span between cuts per task
    float[:, ::1] scratch,  # (threads, SCRATCH_ROWS spans), zero at first
    int64_t[:, ::1] sums,  # (threads, SUM_SLOTS) in and out, in whole units
    Settings settings,
):
    cdef:
        Arrays arrays = Arrays(
            &own[0, 0], &facts[0, 0], &facts[1, 0], &facts[2, 0], &facts[3, 0], &facts[4, 0],
            &frozen[0, 0], &other[0, 0], &by_value[0, 0, 0], &by_sample[0, 0, 0], &extras[0, 0],
            &centre[0], &offset[0], &partner[0], &time[0], by_value.shape[0] - TILES_PER_SCALE,
            own.shape[1], 4 * by_value.shape[1],
        )
        int threads = scratch.shape[0]
        int64_t task
    if own.shape[1] % 16 or min(len(partner), len(time)) < offset[own.shape[0]] + PADDING:
        raise ValueError("the arrays lack their padding")
    for task in prange(
        cuts.shape[0] - 1, nogil=True, num_threads=threads, schedule="dynamic",
        use_threads_if=threads > 1,
    ):
        step_task(&arrays, &settings, &cuts[task], &scratch[threadid(), 0], &sums[threadid(), 0])


def lay_out_pool(
    const int32_t[:, ::1] frozen,
    const int32_t[::1] drawn,  # the rows of 2^k tiles, and then the first POOL_SPARE_TILES again
    int32_t[:, :, ::1] by_value,  # out (tiles, span / 4, 64): four values of a sample in a word
    int32_t[:, :, ::1] by_sample,  # out (span / 64, tiles * 16, 64): a value of four samples
    float[:, ::1] extras,  # out (3, samples): scale, offset, and 64 times the sum of the levels
    float[::1] centre,  # out: the mean vector of rows drawn by their events
    float power,  # of the events, by which these were drawn
    float[::1] scratch,
):
    """Arrange the silent samples so that both products with them are of whole bytes."""
    cdef:
        Py_ssize_t span = 4 * by_value.shape[1], tile, i, k, b, sample
        float* levels = &scratch[3 * span]
        int32_t* words = <int32_t*>&scratch[2 * span]
        const int32_t* row
        ivec packed
        vec total, level
        float weight, weights = 0
    with nogil:
        memset(&centre[0], 0, 4 * span)
        for tile in range(by_value.shape[0]):
            for i in range(TILE):
                sample = tile * TILE + i
                row = &frozen[drawn[sample], 0]
                thaw_levels(levels + i * span, row, span)
                pack_bytes(words, levels + i * span, span, 1, splat(0))
                for k in range(span // 4):
                    by_value[tile, k, i] = words[k]
                weight = lane_max(vexp(splat((1 - power) * log_events_of(row, span))))
                total, weights = splat(0), weights + weight
                for k in range(span // LANES):
                    level = load(levels + i * span + k * LANES)
                    total = total + level
                    level = level * splat(weight * scale_of(row, span))
                    store(&centre[k * LANES], load(&centre[k * LANES]) + level)
                extras[0, sample], extras[1, sample] = scale_of(row, span), offset_of(row, span)
                extras[2, sample] = 64 * lane_sum(total)
            for i in range(16):
                for k in range(span // LANES):
                    packed = no_words()
                    for b in range(4):
                        packed = packed | in_field(
                            rounded(load(levels + (16 * b + i) * span + k * LANES)), b, 8
                        )
                    store_words(&by_sample[k * LANES // 64, 16 * tile + i, k * LANES % 64], packed)
        for k in range(span):
            centre[k] /= weights
