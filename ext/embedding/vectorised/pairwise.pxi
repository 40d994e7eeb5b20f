"""The influence and selectivity model: likelihood and gradient steps, linear in events.

Time is in windows, so a cascade is watched until 1. Every node is first charged with exposure to
every infected one until then, through the column sums; the kernel refunds the part that fell
after the node's own infection. All gradient terms but the charge are then positive.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from simd cimport (
    LANES, Width, Width16, Width32, Width64, Width128, at_least, lane_sum, load, prefetch_row,
    splat, store, vec, vlog,
)

cdef extern from *:
    """
    static inline void claim(int32_t *flag) {
        while (!__sync_bool_compare_and_swap(flag, 0, 1))
            while (__atomic_load_n(flag, __ATOMIC_RELAXED)) {}
    }
    static inline void release(int32_t *flag) { __atomic_store_n(flag, 0, __ATOMIC_RELEASE); }
    #define prefetch_to_write(address) __builtin_prefetch(address, 1)
    """
    void claim(int32_t* flag) nogil
    void release(int32_t* flag) nogil
    void prefetch_to_write(const void* address) nogil

cdef enum:
    PREFETCH_AHEAD = 12

# Rows of a thread's scratch table; the reciprocal rates of one cascade follow them.
cdef enum:
    INFLUENCE_SUM, SELECTIVITY_SUM, INFLUENCE_CHANGE, SELECTIVITY_CHANGE, RECIPROCAL
    WHOLE, SEEN, STRICT, ELAPSED, LATER, OWN, SCRATCH_ROW_COUNT

SCRATCH_ROWS = SCRATCH_ROW_COUNT

cdef struct Node:
    float events
    float exposure  # windows spent infected, with the prior's share
    int32_t busy

cdef struct Settings:
    float background
    float step
    float pseudo_count
    bint learns

cdef struct Arrays:
    float* influence
    float* selectivity
    Node* nodes
    const float* used  # 1 for real columns, 0 for padding
    const int32_t* node
    const double* time
    Py_ssize_t width
    bint shared


cdef inline void add_scaled(
    float* total, const float* row, float scale, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(width // LANES):
        store(total + k * LANES, load(total + k * LANES) + splat(scale) * load(row + k * LANES))


cdef inline void invert(const Arrays* a, float* work, int total, int change) noexcept nogil:
    """Fold a column sum's change into the RECIPROCAL row."""
    cdef Py_ssize_t k, i, width = a.width
    cdef vec current
    for k in range(width // LANES):
        i = k * LANES
        current = load(work + total * width + i) + load(work + change * width + i)
        # Another thread's changes may be missing from the sum, so it must be kept positive.
        current = at_least(current - splat(0.01) * load(work + total * width + i), 0)
        current = current + splat(0.01) * load(work + total * width + i)
        store(work + RECIPROCAL * width + i, load(a.used + i) / at_least(current, 1e-30))


cdef double update_selectivity(
    Width* _, const Arrays* a, const Settings* s, int64_t first, int64_t last, float* work
) noexcept nogil:
    """Go forward in time, stepping each responder. Return the cascade's log-likelihood."""
    cdef:
        Py_ssize_t width = a.width if Width is char else sizeof(Width), k, i
        float* whole = work + WHOLE * width  # influence times the time left, over the cascade
        float* seen = work + SEEN * width
        float* strict = work + STRICT * width  # influence of those strictly earlier
        float* elapsed = work + ELAPSED * width  # the same, times the time since
        float* own = work + OWN * width
        float* change = work + SELECTIVITY_CHANGE * width
        float* reciprocals = work + SCRATCH_ROW_COUNT * width - first
        float* b
        Node* node
        int64_t event, ahead, earlier = 0
        double likelihood = 0, product = 1
        float rate, share
        vec dot, refund, old, new, hazard, gain, keep, prior, reciprocal

    memset(whole, 0, (SCRATCH_ROW_COUNT - WHOLE) * width * sizeof(float))
    for event in range(first, last):
        ahead = a.node[event + PREFETCH_AHEAD]
        prefetch_row(a.influence + ahead * width, width)
        add_scaled(whole, a.influence + a.node[event] * width, 1 - a.time[event], width)
    dot = splat(0)
    for k in range(width // LANES):
        i = k * LANES
        dot = dot + load(whole + i) * (load(work + SELECTIVITY_SUM * width + i) + load(change + i))
    likelihood -= lane_sum(dot)
    invert(a, work, INFLUENCE_SUM, INFLUENCE_CHANGE)

    for event in range(first, last):
        ahead = a.node[event + PREFETCH_AHEAD]
        prefetch_row(a.selectivity + ahead * width, width)
        prefetch_to_write(a.nodes + ahead)
        if event > first and a.time[event] > a.time[event - 1]:
            earlier = event - first
            for k in range(width // LANES):
                store(strict + k * LANES, load(seen + k * LANES))
            add_scaled(elapsed, seen, a.time[event] - a.time[event - 1], width)
        add_scaled(seen, a.influence + a.node[event] * width, 1, width)

        node = a.nodes + a.node[event]
        b = a.selectivity + a.node[event] * width
        if a.shared:
            claim(&node.busy)
        dot = refund = splat(0)
        for k in range(width // LANES):
            i = k * LANES
            dot = dot + load(strict + i) * load(b + i)
            refund = refund + (load(whole + i) - load(elapsed + i)) * load(b + i)
        likelihood += lane_sum(refund)
        rate = lane_sum(dot) + s.background * earlier
        if earlier:
            product *= rate
            if not 1e-200 < product < 1e200:
                likelihood += log(product)
                product = 1
        if s.learns:
            share = s.step / (node.events + s.step)
            keep, gain = splat(1 - share), splat(share * node.events)
            prior = splat(share * s.pseudo_count)
            reciprocal = splat(1 / rate if earlier else 0)
            dot = splat(0)
            for k in range(width // LANES):
                i = k * LANES
                old = load(b + i)
                hazard = load(strict + i) * reciprocal
                refund = at_least(load(whole + i) - load(elapsed + i), 0)
                new = gain * old * (hazard + refund) + prior
                new = keep * old + new * load(work + RECIPROCAL * width + i)
                store(b + i, new)
                store(change + i, load(change + i) + (new - old))
                store(own + i, load(own + i) + new)
                dot = dot + load(strict + i) * new
            reciprocals[event] = 1 / (lane_sum(dot) + s.background * earlier) if earlier else 0
        if a.shared:
            release(&node.busy)
    return likelihood + log(product)


cdef void update_influence(
    Width* _, const Arrays* a, const Settings* s, int64_t first, int64_t last, float* work
) noexcept nogil:
    """Go back in time, stepping each sender against the selectivities just updated."""
    cdef:
        Py_ssize_t width = a.width if Width is char else sizeof(Width), k, i
        float* seen = work + SEEN * width
        float* strict = work + STRICT * width  # selectivity over rate, of those strictly later
        float* elapsed = work + ELAPSED * width  # their selectivity, times the time until
        float* later = work + LATER * width
        float* own = work + OWN * width  # selectivity, over the cascade
        float* change = work + INFLUENCE_CHANGE * width
        float* reciprocals = work + SCRATCH_ROW_COUNT * width - first
        float* x
        const float* b
        Node* node
        int64_t event
        float share
        vec old, new, refund, left, gain, keep, prior, exposure

    memset(seen, 0, (OWN - SEEN) * width * sizeof(float))
    invert(a, work, SELECTIVITY_SUM, SELECTIVITY_CHANGE)
    for event in range(last - 1, first - 1, -1):
        if event < last - 1 and a.time[event] < a.time[event + 1]:
            for k in range(width // LANES):
                store(strict + k * LANES, load(seen + k * LANES))
            add_scaled(elapsed, later, a.time[event + 1] - a.time[event], width)
        b = a.selectivity + a.node[event] * width
        add_scaled(seen, b, reciprocals[event], width)
        add_scaled(later, b, 1, width)

        node = a.nodes + a.node[event]
        x = a.influence + a.node[event] * width
        share = s.step / (node.events + s.step)
        keep, gain = splat(1 - share), splat(share * node.events / node.exposure)
        prior = splat(share * s.pseudo_count / node.exposure)
        left, exposure = splat(1 - a.time[event]), splat(node.exposure)
        if a.shared:
            claim(&node.busy)
        for k in range(width // LANES):
            i = k * LANES
            old = load(x + i)
            refund = at_least(left * load(own + i) - load(elapsed + i), 0)
            new = gain * old * (load(strict + i) + refund) + prior
            new = keep * old + new * load(work + RECIPROCAL * width + i)
            store(x + i, new)
            store(change + i, load(change + i) + exposure * (new - old))
        if a.shared:
            release(&node.busy)


cdef double visit_cascade(
    Width* shape, const Arrays* a, const Settings* s, const int64_t* events, float* work
) noexcept nogil:
    cdef double likelihood = update_selectivity(shape, a, s, events[0], events[1], work)
    if s.learns:
        update_influence(shape, a, s, events[0], events[1], work)
    return likelihood


cdef double visit(
    const Arrays* a, const Settings* s, const int64_t* offset, const uint8_t* chosen,
    const int64_t* span, float* sums, int32_t* sums_busy, float* work
) noexcept nogil:
    """One task. The thread works on its own copy of the column sums, and merges at the end."""
    cdef:
        Py_ssize_t width = a.width
        int64_t cascade
        double likelihood = 0
    memcpy(work, sums, 2 * width * sizeof(float))
    memset(work + INFLUENCE_CHANGE * width, 0, 2 * width * sizeof(float))
    for cascade in range(span[0], span[1]):
        if not chosen[cascade]:
            continue
        if width == 16:
            likelihood += visit_cascade(<Width16*>NULL, a, s, offset + cascade, work)
        elif width == 32:
            likelihood += visit_cascade(<Width32*>NULL, a, s, offset + cascade, work)
        elif width == 64:
            likelihood += visit_cascade(<Width64*>NULL, a, s, offset + cascade, work)
        elif width == 128:
            likelihood += visit_cascade(<Width128*>NULL, a, s, offset + cascade, work)
        else:
            likelihood += visit_cascade(<char*>NULL, a, s, offset + cascade, work)
    claim(sums_busy)
    add_scaled(sums, work + INFLUENCE_CHANGE * width, 1, 2 * width)
    release(sums_busy)
    return likelihood


def sweep(
    float[:, ::1] influence,  # (nodes, width) in and out; width is a multiple of 16
    float[:, ::1] selectivity,
    Node[::1] nodes,
    const float[::1] used,
    const int64_t[::1] offset,
    const int32_t[::1] node,  # padded with PREFETCH_AHEAD spare entries
    const double[::1] time,
    const uint8_t[::1] chosen,  # the cascades to visit
    const int64_t[:, ::1] spans,  # (tasks, 2) ranges of cascades, in the order of their visits
    float[:, ::1] sums,  # as column_sums returns them; kept current
    float[:, ::1] scratch,  # (threads, SCRATCH_ROWS * width + the largest cascade)
    Settings settings,
):
    """Return the sum of each cascade's log-likelihood as it stood when visited."""
    cdef:
        int threads = scratch.shape[0]
        Arrays arrays = Arrays(
            &influence[0, 0], &selectivity[0, 0], &nodes[0], &used[0], &node[0], &time[0],
            influence.shape[1], threads > 1 and settings.learns,
        )
        int32_t sums_busy = 0
        int64_t task
        double likelihood = 0
    if influence.shape[1] % 16 or len(node) < offset[len(offset) - 1] + PREFETCH_AHEAD:
        raise ValueError("the arrays lack their padding")
    for task in prange(
        spans.shape[0], nogil=True, num_threads=threads, schedule="dynamic",
        use_threads_if=threads > 1,
    ):
        likelihood += visit(
            &arrays, &settings, &offset[0], &chosen[0], &spans[task, 0], &sums[0, 0], &sums_busy,
            &scratch[threadid(), 0],
        )
    return likelihood


def column_sums(
    const float[:, ::1] influence,
    const float[:, ::1] selectivity,
    Node[::1] nodes,
    const float[::1] used,
    float[:, :, ::1] partial,  # (blocks, 4, width), zeros in, each block of rows' sums out
    int threads,
):
    """Sum influence times exposure, selectivity, influence, and the logarithms of both."""
    cdef:
        Py_ssize_t width = influence.shape[1], blocks = partial.shape[0], count = nodes.shape[0]
        Py_ssize_t block, row, k
        vec logs
    for block in prange(blocks, nogil=True, num_threads=threads, use_threads_if=threads > 1):
        for row in range(block * count // blocks, (block + 1) * count // blocks):
            add_scaled(&partial[block, 0, 0], &influence[row, 0], nodes[row].exposure, width)
            add_scaled(&partial[block, 1, 0], &selectivity[row, 0], 1, width)
            add_scaled(&partial[block, 2, 0], &influence[row, 0], 1, width)
            for k in range(width // LANES):
                logs = load(&influence[row, k * LANES]) * load(&selectivity[row, k * LANES])
                logs = load(&used[k * LANES]) * vlog(at_least(logs, 1e-37))
                store(&partial[block, 3, k * LANES], load(&partial[block, 3, k * LANES]) + logs)
