"""T-BaSIC's loops over users' histories and over follow arcs."""

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t, uint8_t
from pairs cimport prefetch
from rising cimport SEARCH_COST, holds

import numpy as np


cpdef enum:
    SLOTS = 6  # of four hours, in a day
    LOPSIDED = 4  # Ties that were left for the reverse pair.

cdef enum:
    AHEAD = 12  # Rows whose memory is fetched early.
    LOPSIDED_BY = 128  # members


cdef class Timelines:
    """Each user's dated values, in order of time. Methods look at [begin[i], end[i]) of who[i]."""

    cdef readonly object arrays
    cdef const int64_t[::1] offset
    cdef const double[::1] time
    cdef const int32_t[::1] value

    def __init__(self, offset, time, value):
        self.offset, self.time, self.value = self.arrays = offset, time, value

    def __reduce__(self):
        return Timelines, self.arrays

    cdef inline int64_t first_from(self, int32_t user, double time) noexcept nogil:
        cdef int64_t low = self.offset[user], count = self.offset[user + 1] - low, half
        if not count:
            return low
        while count > 1:
            half = count >> 1
            low += half * (self.time[low + half - 1] < time)
            count -= half
        return low + (self.time[low] < time)

    def tally(self, const int32_t[::1] who, const double[:] begin, const double[:] end,
              int32_t values):
        """How often each value occurs, as [row, value]."""
        cdef int32_t[:, ::1] counts = np.zeros((who.shape[0], values), np.int32)
        cdef int64_t i, j
        with nogil:
            for i in range(who.shape[0]):
                for j in range(self.first_from(who[i], begin[i]), self.first_from(who[i], end[i])):
                    counts[i, self.value[j]] += 1
        return np.asarray(counts)

    def distinct(self, const int32_t[::1] who, const double[:] begin, const double[:] end,
                 int32_t values):
        """The offsets and members of each row's set of values."""
        cdef int64_t[::1] offset = np.zeros(who.shape[0] + 1, np.int64)
        cdef int64_t[::1] last_row = np.zeros(values, np.int64)
        cdef int64_t i, j, used = 0
        with nogil:
            for i in range(who.shape[0]):
                used += min(values, self.first_from(who[i], end[i])
                            - self.first_from(who[i], begin[i]))
        cdef int32_t[::1] member = np.empty(used + 1, np.int32)
        used = 0
        with nogil:
            for i in range(who.shape[0]):
                for j in range(self.first_from(who[i], begin[i]), self.first_from(who[i], end[i])):
                    member[used] = self.value[j]
                    used += last_row[self.value[j]] != i + 1
                    last_row[self.value[j]] = i + 1
                offset[i + 1] = used
        return np.asarray(offset), np.asarray(member)

    def has_any(self, const int32_t[::1] who, const double[:] begin, const double[:] end,
                const int32_t[:] group, const int64_t[::1] group_offset,
                const int32_t[::1] group_value):
        """Whether each row has one of the values of its group."""
        cdef uint8_t[::1] found = np.zeros(who.shape[0], np.uint8)
        cdef int64_t i, j, k
        with nogil:
            for i in range(who.shape[0]):
                for j in range(self.first_from(who[i], begin[i]), self.first_from(who[i], end[i])):
                    for k in range(group_offset[group[i]], group_offset[group[i] + 1]):
                        found[i] |= self.value[j] == group_value[k]
                    if found[i]:
                        break
        return np.asarray(found)


def compare_pairs(const int32_t[::1] who, const int64_t[::1] set_offset,
                  const int32_t[::1] member, int32_t values, const int64_t[::1] pair_offset,
                  const int32_t[::1] receiver):
    """For row u and each row receiver[pair_offset[u]:pair_offset[u + 1]], the Jaccard index of
    their sets, and the ties: 1 if u's set holds the receiver, plus 2 for the reverse.

    A pair costs the size of the receiver's set. Where that is far the larger, the ties are
    LOPSIDED and the pair is left out.
    """
    cdef int64_t pairs = receiver.shape[0], u, i, j, own, shared, size
    cdef double[::1] jaccard = np.zeros(pairs)
    cdef uint8_t[::1] ties = np.zeros(pairs, np.uint8)
    cdef uint8_t[::1] held = np.zeros(values, np.uint8)
    cdef int32_t v
    cdef uint8_t back
    with nogil:
        for u in range(who.shape[0]):
            own = set_offset[u + 1] - set_offset[u]
            for j in range(set_offset[u], set_offset[u + 1]):
                held[member[j]] = 1
            for i in range(pair_offset[u], pair_offset[u + 1]):
                if i + 2 * AHEAD < pairs:
                    prefetch(&set_offset[receiver[i + 2 * AHEAD]])
                    prefetch(&who[receiver[i + 2 * AHEAD]])
                    prefetch(&member[set_offset[receiver[i + AHEAD]]])
                v, shared, back = receiver[i], 0, 0
                size = set_offset[v + 1] - set_offset[v]
                if size > own + LOPSIDED_BY:
                    ties[i] = LOPSIDED
                    continue
                for j in range(set_offset[v], set_offset[v + 1]):
                    shared += held[member[j]]
                    back |= member[j] == who[u]
                if shared:
                    jaccard[i] = <double>shared / (own + size - shared)
                ties[i] = held[who[v]] + 2 * back
            for j in range(set_offset[u], set_offset[u + 1]):
                held[member[j]] = 0
    return np.asarray(jaccard), np.asarray(ties)


def arc_probabilities(const int64_t[::1] offset, const int32_t[::1] target,
                      const double[:, ::1] sender, const double[:, ::1] receiver,
                      const double[::1] jaccard, double jaccard_weight, const uint8_t[::1] ties,
                      const double[::1] by_ties):
    """1 / (1 + the product of the odds against that each part gives), as [slot, arc]."""
    cdef int64_t arcs = target.shape[0], u, i, slot
    cdef float[:, ::1] probability = np.empty((SLOTS, arcs), np.float32)
    cdef double pair
    with nogil:
        for u in range(offset.shape[0] - 1):
            for i in range(offset[u], offset[u + 1]):
                if i + AHEAD < arcs:
                    prefetch(&receiver[target[i + AHEAD], 0])
                    prefetch(&receiver[target[i + AHEAD], SLOTS - 1])
                pair = by_ties[ties[i]]
                if jaccard[i]:
                    pair *= exp(-jaccard_weight * jaccard[i])
                for slot in range(SLOTS):
                    probability[slot, i] = 1 / (
                        1 + pair * sender[u, slot] * receiver[target[i], slot])
    return np.asarray(probability)


def first_posts(const int64_t[::1] topic_offset, const int32_t[::1] user, int64_t users):
    """Whether each post is its user's first in its topic."""
    cdef uint8_t[::1] first = np.empty(user.shape[0], np.uint8)
    cdef int32_t[::1] last_topic = np.zeros(users, np.int32)
    cdef int64_t topic, i
    with nogil:
        for topic in range(topic_offset.shape[0] - 1):
            for i in range(topic_offset[topic], topic_offset[topic + 1]):
                first[i] = last_topic[user[i]] != topic + 1
                last_topic[user[i]] = topic + 1
    return np.asarray(first).view(bool)


def find_parents(const int64_t[::1] offset, const int32_t[::1] followee,
                 const int64_t[::1] topic_offset, const int32_t[::1] user,
                 const double[::1] time):
    """For adoptions in order of topic and time, the latest earlier one by a followee, or -1.

    Also counts the follows between two adopters of a topic. Followees are scanned, not
    followers, since nobody follows millions. A long list is searched for the few adopters.
    """
    cdef int32_t[::1] parent = np.empty(user.shape[0], np.int32)
    cdef int32_t[::1] adoption = np.full(offset.shape[0] - 1, -1, np.int32)
    cdef int64_t topic, i, arc, begin, end, first, degree, moment = 0, between = 0
    cdef int32_t other, latest
    with nogil:
        for topic in range(topic_offset.shape[0] - 1):
            begin, end = topic_offset[topic], topic_offset[topic + 1]
            for i in range(begin, end):
                adoption[user[i]] = i
            for i in range(begin, end):
                if i + 2 * AHEAD < end and followee.shape[0]:
                    prefetch(&offset[user[i + 2 * AHEAD]])
                    prefetch(&followee[0] + offset[user[i + AHEAD]])
                if i == begin or time[i] > time[i - 1]:
                    moment = i
                latest, first, degree = -1, offset[user[i]], offset[user[i] + 1] - offset[user[i]]
                if degree > SEARCH_COST * (end - begin):
                    for other in range(begin, end):
                        if holds(&followee[first], degree, user[other]):
                            between += 1
                            latest = other if other < moment else latest
                else:
                    for arc in range(first, first + degree):
                        other = adoption[followee[arc]]
                        between += other >= begin
                        latest = max(latest, other if other < moment else -1)
                parent[i] = latest if latest >= begin else -1
    return np.asarray(parent), between


def count_in_bins(const int64_t[::1] size, const double[::1] time, double origin, double width,
                  int64_t bins):
    """[run, bin] for runs whose `size` times follow one another."""
    cdef int64_t[:, ::1] counts = np.zeros((size.shape[0], bins), np.int64)
    cdef int64_t run, i, begin = 0
    cdef double place
    with nogil:
        for run in range(size.shape[0]):
            for i in range(begin, begin + size[run]):
                place = (time[i] - origin) / width
                if 0 <= place < bins:
                    counts[run, <int64_t>place] += 1
            begin += size[run]
    return np.asarray(counts)
