"""The competing-topics model, sampled exactly.

A tweet made at t is stored with the weight exp(decay (t - epoch)), so stored weights keep their
ratios and need no decaying. The epoch moves on before they could overflow.
"""

cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from rng cimport rng_below, rng_exponential, rng_stream, rng_t, rng_uniform

import numpy as np


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) nogil

cpdef enum:
    GROUP = 8  # Rows of the graph are padded to a multiple of this, with the user count.

cdef enum:
    AHEAD = 6

cdef double LONGEST_EPOCH = 200, FAINT = 1e-200, NEGLIGIBLE = 1e-250
cdef double SMALL = 1.0 / 256, LARGEST_EXPONENTIAL = 37  # that rng_exponential returns


cdef struct entry_t:
    int32_t topic  # until it is resolved: the newest entry of the list chosen, or -1 if global
    int32_t previous  # the same user's tweet before
    float older  # the share of the list's weight that was there before this entry


cdef inline double small_exp(double x) noexcept nogil:
    """Exact to rounding while |x| <= SMALL."""
    cdef double square = x * x
    return 1 + x + square * (1.0 / 2 + x * (1.0 / 6) + square * (1.0 / 24 + x * (1.0 / 120)))


cdef inline double group_weight(const double* weight, const int32_t* user) noexcept nogil:
    return (((weight[user[0]] + weight[user[1]]) + (weight[user[2]] + weight[user[3]]))
            + ((weight[user[4]] + weight[user[5]]) + (weight[user[6]] + weight[user[7]])))


cdef inline int64_t first_above(const double* rising, int64_t count, double x) noexcept nogil:
    """The last place if none is above x."""
    cdef int64_t low = 0, half
    while count > 1:
        half = count >> 1
        low += half & -<int64_t>(rising[low + half - 1] <= x)
        count -= half
    return low


@cython.final
cdef class Timeline:
    """One run. Row u of the graph lists the users whose tweets u reads."""

    cdef const int64_t[::1] offset
    cdef const int32_t[::1] followed
    cdef const double[::1] birth, log_global
    cdef double global_decay, local_decay, epoch
    cdef double[::1] weight, last_time, sums
    cdef int32_t[::1] newest, weighty  # each user's last tweet; the users whose weight is not 0
    cdef int64_t users, weighty_count
    cdef readonly int64_t global_picks
    cdef readonly double weight_seen

    def __init__(self, offset, followed, birth, log_global, global_decay, local_decay):
        """Topic i is born at birth[i], and birth ends with infinity. The topics up to i weigh
        exp(log_global[i] - global_decay t) at time t, in units of a fresh tweet.
        """
        self.offset, self.followed = offset, followed
        self.birth, self.log_global = birth, log_global
        self.global_decay, self.local_decay, self.users = global_decay, local_decay, len(offset) - 1
        self.weight, self.last_time = np.zeros(self.users + 1), np.zeros(self.users + 1)
        self.newest = np.full(self.users + 1, -1, np.int32)
        self.weighty = np.empty(self.users + 1, np.int32)
        self.sums = np.empty(np.diff(offset).max() + 2)

    cdef void move_epoch(self, double now) noexcept nogil:
        cdef double shrink = exp(self.local_decay * (self.epoch - now))
        cdef int64_t kept = 0, i
        cdef int32_t user
        for i in range(self.weighty_count):
            user = self.weighty[i]
            self.weight[user] *= shrink
            if self.weight[user] < NEGLIGIBLE:
                self.weight[user] = 0
            else:
                self.weighty[kept] = user
                kept += 1
        self.epoch, self.weighty_count = now, kept

    cdef int64_t choose_faint(self, const entry_t* entries, int32_t reader, double now,
                              double log_global, double draw) noexcept nogil:
        """Choose by logarithms when all that the reader sees has underflowed. The global list
        has the number after the last user's.
        """
        cdef const int32_t* row = &self.followed[self.offset[reader]]
        cdef int64_t count = self.offset[reader + 1] - self.offset[reader], i
        cdef double* sums = &self.sums[0]
        cdef double highest = log_global
        for i in range(count):
            sums[i + 1] = -INFINITY
            if self.newest[row[i]] >= 0:
                sums[i + 1] = (self.local_decay * (self.last_time[row[i]] - now)
                               - log(1 - <double>entries[self.newest[row[i]]].older))
            highest = max(highest, sums[i + 1])
        sums[0] = exp(log_global - highest)
        for i in range(count):
            sums[i + 1] = sums[i] + exp(sums[i + 1] - highest)
        i = first_above(sums, count + 1, draw * sums[count])
        return row[i - 1] if i else self.users

    cdef void choose_lists(self, rng_t rng, const double* time, const int32_t* user,
                           entry_t* entries, int64_t count, double warm_up) noexcept nogil:
        cdef const int64_t* offset = &self.offset[0]
        cdef const int32_t* followed = &self.followed[0]
        cdef const int32_t* row
        cdef double* weight = &self.weight[0]
        cdef double* sums = &self.sums[0]
        cdef int32_t* newest = &self.newest[0]
        cdef int64_t born = 0, tweet, groups, i, place, source, picks = 0
        cdef int32_t reader
        cdef double alpha = self.global_decay, beta = self.local_decay, seen = 0
        cdef double now, fresh, total, x, left
        # Exponentials are computed at an anchor, and extended from there by a short series.
        cdef double anchor = 0, next_anchor = 0, anchor_fresh = 0, anchor_global = 0
        for tweet in range(count):
            if tweet + 2 * AHEAD < count:
                prefetch(&offset[user[tweet + 2 * AHEAD]])
                reader = user[tweet + AHEAD]
                prefetch(&followed[offset[reader]])
                prefetch(&followed[offset[reader] + 16])
                prefetch(&weight[reader])
                prefetch(&newest[reader])
            reader, now = user[tweet], time[tweet]
            if now >= next_anchor:
                while self.birth[born + 1] <= now:
                    born += 1
                if beta * (now - self.epoch) > LONGEST_EPOCH:
                    self.move_epoch(now)
                anchor, x = now, beta * (now - self.epoch)
                anchor_fresh, anchor_global = exp(x), exp(x + self.log_global[born] - alpha * now)
                next_anchor = min(self.birth[born + 1], now + SMALL / max(alpha, beta))
            fresh = anchor_fresh * small_exp(beta * (now - anchor))
            total = sums[0] = anchor_global * small_exp((beta - alpha) * (now - anchor))
            row = &followed[offset[reader]]
            groups = (offset[reader + 1] - offset[reader]) // GROUP
            for i in range(groups):
                total += group_weight(weight, row + GROUP * i)
                sums[i + 1] = total
            x = rng_uniform(&rng) * total
            if total < FAINT:
                x = self.log_global[born] - alpha * now
                source = self.choose_faint(entries, reader, now, x, rng_uniform(&rng))
            elif x < sums[0]:
                source = self.users
            else:
                place = first_above(sums + 1, groups, x)
                row, x, left, place = row + GROUP * place, x - sums[place], 0, 0
                for i in range(GROUP - 1):
                    left += weight[row[i]]
                    place += left <= x
                while weight[row[place]] == 0:  # Rounding carried x past the last weight.
                    place -= 1
                source = row[place]
            if now >= warm_up:
                seen += total / fresh
                picks += source == self.users
            if weight[reader] == 0:
                self.weighty[self.weighty_count] = reader
                self.weighty_count += 1
            entries[tweet].topic, entries[tweet].previous = newest[source], newest[reader]
            entries[tweet].older = weight[reader] / (weight[reader] + fresh)
            weight[reader] += fresh
            newest[reader], self.last_time[reader] = tweet, now
        self.weight_seen, self.global_picks = seen, picks

    cdef void choose_entries(self, rng_t rng, const double* time, entry_t* entries,
                             int64_t count) noexcept nogil:
        cdef const double* log_global = &self.log_global[0]
        cdef int64_t tweet, at, born = 0, oldest = 0
        cdef double x, left
        for tweet in range(count):
            at = entries[tweet].topic
            if at >= 0:
                x, left = rng_uniform(&rng), entries[at].older
                while x < left:
                    at = entries[at].previous
                    left *= entries[at].older
                entries[tweet].topic = entries[at].topic
            else:
                while self.birth[born + 1] <= time[tweet]:
                    born += 1
                    while log_global[oldest] < log_global[born] - LARGEST_EXPONENTIAL:
                        oldest += 1
                x = log_global[born] - rng_exponential(&rng)
                at = first_above(log_global + oldest, born + 1 - oldest, x)
                entries[tweet].topic = oldest + at

    def run(self, uint64_t key, const double[::1] time, double warm_up, int32_t[::1] user,
            int32_t[:, ::1] entry_rows):
        """Give each tweet its user, and its topic as the first of three numbers in a row.

        `weight_seen` and `global_picks` are summed over the tweets after the warm-up.
        """
        cdef entry_t* entries = <entry_t*>&entry_rows[0, 0]
        cdef rng_t rng = rng_stream(key, 0)
        cdef int64_t count = time.shape[0], tweet
        with nogil:
            for tweet in range(count):
                user[tweet] = rng_below(&rng, self.users)
            self.choose_lists(rng_stream(key, 1), &time[0], &user[0], entries, count, warm_up)
            self.choose_entries(rng_stream(key, 2), &time[0], entries, count)
