"""Covering sets by nodes. A chunk holds members as set << 32 | node."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

cdef double TIE = 1e-7  # Nodes in no set are still told apart by their value.


def tally(const int64_t[::1] members, int32_t[::1] count):
    cdef int64_t i
    with nogil:
        for i in range(members.shape[0]):
            count[<int32_t>members[i]] += 1


def without(const int64_t[::1] members, int64_t sets, const uint8_t[::1] chosen):
    """The members of the sets that hold no chosen node, and the number of other sets."""
    cdef uint8_t[::1] covered = np.zeros(sets, np.uint8)
    cdef int64_t[::1] rest = np.empty(members.shape[0], np.int64)
    cdef int64_t kept = 0, i
    with nogil:
        for i in range(members.shape[0]):
            if chosen[<int32_t>members[i]]:
                covered[members[i] >> 32] = 1
        for i in range(members.shape[0]):
            rest[kept] = members[i]
            kept += 1 - covered[members[i] >> 32]
    return rest.base[:kept].copy(), np.count_nonzero(covered.base)


cdef struct link_t:
    int32_t slot, set
    int32_t next_of_slot, next_of_set  # 0 ends a list


@cython.final
cdef class Shortlist:
    """Which of this rank's sets hold which of a few nodes. A node's slot is its place there.

    `count` has each slot's number of sets, and loses those that are covered.
    """

    cdef int32_t[::1] count, first_of_slot, first_of_set
    cdef int32_t[:, ::1] links

    def __init__(self, chunks, const int32_t[::1] slot_of, int32_t[::1] count):
        """`chunks` are pairs of members and a number of sets. `slot_of` is -1 for other nodes."""
        cdef const int64_t[::1] members
        cdef const uint8_t[::1] listed = np.packbits(slot_of.base >= 0, bitorder="little")
        cdef int64_t found[1024]
        cdef int64_t used = 1, base = 0, start, hits, i
        cdef int32_t slot, owner
        self.count, self.first_of_slot = count, np.zeros(count.shape[0], np.int32)
        self.first_of_set = np.zeros(sum([chunk[1] for chunk in chunks]), np.int32)
        self.links = np.empty((count.base.sum() + 1, 4), np.int32)
        cdef link_t* link = <link_t*>&self.links[0, 0]
        for members, sets in chunks:
            with nogil:
                for start in range(0, members.shape[0], 1024):
                    hits = 0
                    for i in range(start, min(start + 1024, members.shape[0])):
                        found[hits] = members[i]
                        hits += listed[<int32_t>members[i] >> 3] >> (members[i] & 7) & 1
                    for i in range(hits):
                        slot, owner = slot_of[<int32_t>found[i]], base + (found[i] >> 32)
                        link[used] = link_t(
                            slot, owner, self.first_of_slot[slot], self.first_of_set[owner])
                        self.first_of_slot[slot] = self.first_of_set[owner] = used
                        used += 1
            base += sets

    def pick(self, total, double[::1] value, const double[::1] cost, double left, double rival):
        """Take the slots of most sets times `value`, until the money `left` is spent or the next
        has fewer sets for its cost than `rival`. `total` sums counts over the ranks.

        Returns the slots, their gains, and all the counts after some numbers of picks.
        """
        cdef const int32_t[::1] count
        cdef int32_t slot, best, done = 0
        cdef double score, most
        own, slots, gains, counts = self.count.base, [], [], {}
        while True:
            count = summed = total(own)
            best, most = -1, 0
            for slot in range(count.shape[0]):
                score = (count[slot] + TIE) * value[slot]
                if score > most and cost[slot] <= left:
                    best, most = slot, score
            if best < 0 or (done and count[best] < rival * cost[best]):
                counts[done] = summed.copy()
                return slots, gains, counts
            if done % max(1, done // 3) == 0:
                counts[done] = summed.copy()
            slots.append(best)
            gains.append(count[best])
            value[best], left, done = 0, left - cost[best], done + 1
            self.cover(best)

    cdef void cover(self, int32_t slot) noexcept:
        cdef const link_t* link = <link_t*>&self.links[0, 0]
        cdef int32_t held = self.first_of_slot[slot], member
        while held:
            member = self.first_of_set[link[held].set]
            self.first_of_set[link[held].set] = 0
            while member:
                self.count[link[member].slot] -= 1
                member = link[member].next_of_set
            held = link[held].next_of_slot
