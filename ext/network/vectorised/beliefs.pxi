"""Belief propagation between a target's responses and the arcs that might explain them."""

from libc.math cimport expf, log, logf
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from simd cimport (
    LANES, at_least, at_most, lane_sum, load, prefetch_row, splat, store, vec, vexp, vlog,
)

import numpy as np

cdef extern from * nogil:
    int lowest_bit "__builtin_ctz"(uint32_t bits)

cdef enum:
    LEVELS = 16  # values that an arc's probability may take
    KNOTS = 16  # lengths of time for which a silent target was watched
    # A product of this many messages fits a float, since each is at most 1 + STRONGEST.
    RUN = 4
    STRONGEST = 100000000
    # With this many responses, an arc's own estimate counts as much as the levels'.
    OUTGROWN = 20

cdef float[16] LANE = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]


cdef struct belief_t:
    float evidence  # ln of the likelihood with the arc over that without
    float chance  # its probability, should it exist
    float mean  # its probability, allowing that it may not
    float responses  # those that it caused, should it exist
    float trials  # its source's events whose outcome is known, should it exist
    float waited  # the time for which it was pending, should it exist


cdef inline vec decay(float rate, vec time) noexcept nogil:
    return vexp(at_least(time * splat(-rate), -50))


cdef inline vec first_lanes(int64_t count) noexcept nogil:
    return at_most(at_least(splat(count) - load(LANE), 0), 1)


cdef inline vec log_complement(vec x) noexcept nogil:
    """ln(1 - x), which keeps its precision for a tiny x."""
    cdef vec rest = splat(1) - x
    return vlog(rest) + ((splat(1) - rest) - x) / rest


cdef class Pairs:
    """Some targets' arcs, and for each arc the responses that came after its source.

    Target v has the events offset[v]:offset[v + 1] and the arcs arc_offset[v]:arc_offset[v + 1].
    The other arrays are those that `encounters` fills. `outside` is each event's hazard from each
    kind of background, at a weight of 1; it is zero for an event that starts its cascade.
    """

    cdef const int64_t[::1] offset, arc_offset, pair_offset
    cdef const int32_t[::1] event
    cdef const float[::1] delay, knots
    cdef const float[:, ::1] silent, outside
    cdef double[::1] total
    cdef float[::1] decays, pulls, rivals, spare

    def __init__(self, offset, outside, arc_offset, pair_offset, event, delay, silent, knots):
        self.offset, self.outside, self.arc_offset = offset, outside, arc_offset
        self.pair_offset, self.event, self.delay = pair_offset, event, delay
        self.silent, self.knots = silent, knots
        most = np.diff(offset).max(initial=0) + 2 * LANES
        self.total = np.empty(most)
        self.spare = np.empty(np.diff(pair_offset[arc_offset]).max(initial=0) + 1, np.float32)
        self.decays, self.pulls, self.rivals = np.ones((3, most), np.float32)

    cdef void add_up(self, int64_t v, const float* weight, const float* sent) noexcept nogil:
        """Set `total` to the hazard at each of the target's events."""
        cdef int64_t i, m
        cdef double hazard
        for i in range(self.offset[v + 1] - self.offset[v]):
            hazard = 0
            for m in range(self.outside.shape[1]):
                hazard += weight[m] * self.outside[self.offset[v] + i, m]
            self.total[i] = hazard
        for i in range(self.pair_offset[self.arc_offset[v]],
                       self.pair_offset[self.arc_offset[v + 1]]):
            self.total[self.event[i]] += sent[i]

    def likelihood(self, const int64_t[::1] targets, const float[:, ::1] weight,
                   const float[::1] chance, const float[::1] rate, float[::1] sent,
                   double[::1] result):
        """Each target's log-likelihood, less the background's silence. Sets the hazards `sent`."""
        cdef int64_t t, v, arc, i, j, stop
        cdef float hazards[LANES]
        cdef vec p, left, gone, logs
        cdef double summed
        with nogil:
            for t in range(targets.shape[0]):
                v, summed = targets[t], 0
                for arc in range(self.arc_offset[v], self.arc_offset[v + 1]):
                    p, logs, stop = splat(chance[arc]), splat(0), self.pair_offset[arc + 1]
                    for j from 0 <= j < KNOTS by LANES:
                        gone = p - p * decay(rate[arc], load(&self.knots[j]))
                        logs += load(&self.silent[arc, j]) * log_complement(gone)
                    for i from self.pair_offset[arc] <= i < stop by LANES:
                        left = p * decay(rate[arc], load(&self.delay[i]))
                        logs += first_lanes(stop - i) * log_complement(p - left)
                        store(hazards, splat(rate[arc]) * left / (splat(1) - p + left))
                        for j in range(min(<int64_t>LANES, stop - i)):
                            sent[i + j] = hazards[j]
                    summed += lane_sum(logs)
                self.add_up(v, &weight[v, 0], &sent[0])
                for i in range(self.offset[v + 1] - self.offset[v]):
                    if self.total[i] > 0:
                        summed += log(self.total[i])
                result[v] = summed

    def sweep(self, const int64_t[::1] targets, const float[:, ::1] weight,
              const float[::1] level, const float[::1] log_prior, const float[::1] odds,
              const float[::1] rate, float[::1] sent, belief_t[::1] belief,
              float[:, ::1] at_level, float[:, ::1] from_outside, float[::1] hazard,
              bint trial):
        """Update each arc in turn, and the hazard that it has `sent` to each response.

        Before the data, an arc exists at these `odds`, and then has each `level` of probability
        with exp(`log_prior`). Adds up each target's expected arcs `at_level` and responses
        `from_outside`, and leaves each event's `hazard`. A `trial` only fills `belief`.
        """
        cdef int64_t t, v, arc, i, m, row, first, stop
        cdef float* kept
        cdef float share
        with nogil:
            for t in range(targets.shape[0]):
                v = targets[t]
                self.add_up(v, &weight[v, 0], &sent[0])
                first = self.pair_offset[self.arc_offset[v]]
                stop, kept = self.pair_offset[self.arc_offset[v + 1]], &sent[first]
                if trial:
                    kept = <float*>memcpy(&self.spare[0], kept, (stop - first) * sizeof(float))
                for arc in range(self.arc_offset[v], self.arc_offset[v + 1]):
                    self.update(arc, &level[0], &log_prior[0], odds[arc], rate[arc],
                                kept + (self.pair_offset[arc] - first), &belief[arc],
                                &at_level[v, 0])
                for i in range(0 if trial else self.offset[v + 1] - self.offset[v]):
                    row = self.offset[v] + i
                    hazard[row] = max(self.total[i], 1e-20)
                    for m in range(self.outside.shape[1]):
                        share = weight[v, m] * self.outside[row, m] / hazard[row]
                        from_outside[v, m] += min(share, <float>1)

    cdef inline void update(self, int64_t arc, const float* level, const float* log_prior,
                            float odds, float rate, float* sent, belief_t* belief,
                            float* at_level) noexcept nogil:
        """A response is 1 + p * pull times as likely with an arc of probability p as without."""
        cdef int64_t first = self.pair_offset[arc], count = self.pair_offset[arc + 1] - first
        cdef const int32_t* event = &self.event[first]
        cdef const float* delay = &self.delay[first]
        cdef float* decays = &self.decays[0]
        cdef float* pulls = &self.pulls[0]
        cdef float* rivals = &self.rivals[0]
        cdef double* total = &self.total[0]
        cdef float mass[LEVELS]
        cdef float pending[KNOTS]
        cdef float fresh[LANES]
        cdef int64_t i, j, k
        cdef vec one = splat(1), zero = splat(0), r = splat(rate)
        cdef vec a, b, p, left, part, logs, used, share, responses, failures, waited
        cdef float trials, depth, top, slab, absent, exists, chance, caused, trust

        for i in range(count):
            rivals[i] = total[event[i]] - sent[i]
        for i from 0 <= i < count by LANES:
            left = decay(rate, load(delay + i))
            store(decays + i, left)
            a = at_most(r * left / at_least(load(rivals + i), 1e-20), STRONGEST)
            store(pulls + i, first_lanes(count - i) * (a + left - one))

        # Silences of several lengths act as `trials` of one `depth`, to second order in p.
        a = b = zero
        for k from 0 <= k < KNOTS by LANES:
            left = decay(rate, load(&self.knots[k]))
            store(pending + k, left)
            part = load(&self.silent[arc, k]) * (one - left)
            a += part
            b += part * (one - left)
        trials = lane_sum(a) + <float>1e-12
        depth = min(<float>1, lane_sum(b) / trials + <float>1e-12)
        trials /= depth

        for k from 0 <= k < LEVELS by LANES:
            p = load(level + k)
            logs = load(log_prior + k) + splat(trials) * log_complement(p * splat(depth))
            for i from 0 <= i < count by RUN:
                a = one
                for j in range(RUN):
                    a *= one + p * splat(pulls[i + j])
                logs += vlog(a)
            store(mass + k, logs)
        top = mass[0]
        for k in range(1, LEVELS):
            top = max(top, mass[k])
        a = b = zero
        for k from 0 <= k < LEVELS by LANES:
            part = vexp(at_least(load(mass + k) - splat(top), -30))
            store(mass + k, part)
            a += part
            b += part * load(level + k)
        slab = lane_sum(a)
        chance = lane_sum(b) / slab
        belief.evidence = top + logf(slab)
        absent = expf(min(<float>30, max(<float>-50, -top))) / odds
        exists = slab / (slab + absent)
        for k from 0 <= k < LEVELS by LANES:
            store(at_level + k, load(at_level + k) + load(mass + k) * splat(exists / slab))

        responses = failures = waited = zero
        p = splat(chance)
        for i from 0 <= i < count by LANES:
            # What a response hears of the arc leaves out what that response said of it.
            left, used = load(decays + i), first_lanes(count - i)
            logs, b = splat(absent), zero
            for k in range(LEVELS):
                part = splat(mass[k]) / (one + splat(level[k]) * load(pulls + i))
                logs += part
                b += part * splat(level[k])
            store(fresh, r * b * left / (logs - b + b * left))
            for j in range(min(<int64_t>LANES, count - i)):
                total[event[i + j]] += <double>fresh[j] - sent[i + j]
                sent[i + j] = fresh[j]
            b = one / (one - p + p * left)
            part = p * left * b
            share = r * part / (r * part + at_least(load(rivals + i), 1e-20))
            responses += used * share
            failures += used * (one - share) * (one - left) * b
            waited += used * (share + (one - share) * part) * load(delay + i)
        for k from 0 <= k < KNOTS by LANES:
            left = load(pending + k)
            b = load(&self.silent[arc, k]) / (one - p + p * left)
            failures += b * (one - left)
            waited += b * p * left * load(&self.knots[k])
        caused = lane_sum(responses)
        trust = caused * caused / (caused * caused + OUTGROWN * OUTGROWN)
        belief.trials = caused + (1 - chance) * lane_sum(failures)
        top = caused / (belief.trials + <float>1e-12)
        belief.chance = min(level[LEVELS - 1], chance + trust * (top - chance))
        belief.mean = exists * belief.chance
        belief.responses, belief.waited = caused, lane_sum(waited)


cdef struct tally_t:
    float gain
    float responses
    float spared  # of those expected, because the target had been reached
    int32_t target  # one more than the last that met this source


def screen(const int64_t[::1] offset, const int64_t[::1] row, const int32_t[::1] cascade,
           const float[::1] hazard, const int64_t[::1] start, const int32_t[::1] earlier,
           const int32_t[::1] member, const float[::1] time, const float[::1] due, int64_t span,
           int64_t often, float explained, float chance, float rate, const float[::1] expected,
           const float[::1] favour, const float[::1] bar, const int64_t[::1] arc_offset,
           const int32_t[::1] source, const int64_t[::1] room, int32_t[::1] found):
    """The new sources that would most raise each target's likelihood, in found[room[v]:…].

    Event i is `row[i]` of `earlier`, `member`, `time` and `due`, in a cascade whose rows begin at
    `start`. It meets the `span` rows before it, unless its hazard is `explained` already. Those
    of a target that is reached `often` always do, and meet as many after it.

    Along an arc of this `chance` and `rate`, each row is `due` to cause some responses, and each
    source `expected` to. An arc's gain, plus its source's `favour`, must pass the target's `bar`.
    """
    cdef tally_t[::1] tallies = np.zeros(expected.shape[0], "f4,f4,f4,i4")
    cdef int32_t[::1] touched = np.empty(expected.shape[0] + 1, np.int32)
    cdef float[::1] best = np.empty(np.diff(room).max(initial=0) + 1, np.float32)
    cdef float gains[LANES]
    cdef float shares[LANES]
    cdef float spared[LANES]
    cdef tally_t* tally
    cdef int64_t v, i, j, k, met, kept, limit, count, now
    cdef float lowest, score, caused, left
    cdef vec fading, ratio, orders
    cdef uint32_t new
    cdef int32_t u
    cdef bint frequent
    with nogil:
        for v in range(offset.shape[0] - 1):
            met, kept, limit, lowest = 0, 0, room[v + 1] - room[v], bar[v]
            if not limit:
                continue
            # A rare target is taken to precede a source as often as it follows it.
            frequent = offset[v + 1] - offset[v] >= often
            orders = splat(1 if frequent else 2)
            for i in range(offset[v], offset[v + 1]):
                if i + 2 < row.shape[0]:
                    prefetch_row(<const float*>&earlier[row[i + 2]], 1)
                    if hazard[i + 1] < explained:
                        count = min(span, <int64_t>earlier[row[i + 1]]) + 1
                        j = row[i + 1] + 1 - count
                        prefetch_row(&time[j], count)
                        prefetch_row(&due[j], count)
                        prefetch_row(<const float*>&member[j], count)
                if hazard[i] >= explained and not frequent:
                    continue
                now = start[cascade[i]] + earlier[row[i]]
                for j from max(start[cascade[i]], now - span) <= j < now by LANES:
                    fading = decay(rate, at_least(splat(time[row[i]]) - load(&time[j]), 0))
                    ratio = splat(1) + fading * splat(chance * rate / (hazard[i] + <float>1e-20))
                    store(gains, vlog(ratio))
                    store(shares, splat(1) - splat(1) / ratio)
                    store(spared, load(&due[j]) * orders - splat(chance) * (splat(1) - fading))
                    count, new = min(<int64_t>LANES, now - j), 0
                    # No store's address waits for a load here, which would stall what follows.
                    u = member[j]
                    for k in range(count):
                        tally, u = &tallies[u], member[j + k + 1]
                        new |= <uint32_t>(tally.target != v + 1) << k
                        tally.target = v + 1
                        tally.gain += gains[k]
                        tally.responses += shares[k]
                        tally.spared += spared[k]
                    while new:
                        touched[met] = member[j + lowest_bit(new)]
                        met, new = met + 1, new & (new - 1)
            for i in range(offset[v], offset[v + 1] if frequent else 0):
                now = start[cascade[i]] + earlier[row[i]]
                for j in range(now, min(now + span, start[cascade[i] + 1])):
                    tally = &tallies[member[j]]
                    tally.spared += due[j] * (tally.target == v + 1)
            for i in range(arc_offset[v], arc_offset[v + 1]):
                tally = &tallies[source[i]]
                tally.gain -= <float>1e30 * (tally.target == v + 1)
            for i in range(met):
                tally = &tallies[touched[i]]
                score, caused = tally.gain + favour[touched[i]], tally.responses
                left = max(<float>0, expected[touched[i]] - tally.spared)
                tally.gain = tally.responses = tally.spared = 0
                score -= min(caused, left)
                if score > lowest and caused < left:  # A weaker arc would do better.
                    score += caused * logf(caused / left + <float>1e-20)
                if score > lowest:
                    kept = min(kept + 1, limit)
                    j = kept - 1
                    while j and best[j - 1] < score:
                        best[j], found[room[v] + j] = best[j - 1], found[room[v] + j - 1]
                        j -= 1
                    best[j], found[room[v] + j] = score, touched[i]
                    if kept == limit:
                        lowest = best[kept - 1]
