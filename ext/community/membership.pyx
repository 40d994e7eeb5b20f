"""Which community explains a node's responses best. A community is a distribution over cascades."""

from libc.math cimport log1pf
from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef struct presence_t:
    int32_t community
    float gain


cdef class Presence:
    """The communities present in each cascade, with the log-likelihood that each gives it.

    The gain is ln(1 + count / (shrinkage * expected count)). It is 0 for a community that
    makes up less than one part in `most_rivals` of the cascade, which bounds the work.
    """

    cdef const int32_t[::1] label
    cdef const int64_t[::1] cascade_offset
    cdef const double[::1] total
    cdef int64_t[::1] start
    cdef presence_t[::1] present
    cdef int32_t[::1] count
    cdef double scale
    cdef int64_t most_rivals

    def __init__(self, const int64_t[::1] offset, const int32_t[::1] node, label, total,
                 double shrinkage, int64_t most_rivals):
        """Cascade c reached node[offset[c]:offset[c + 1]]; `total` counts communities' events."""
        cdef int64_t cascades = offset.shape[0] - 1, used = 0, c, i, size
        cdef int32_t community
        cdef int32_t[::1] tally = np.zeros(len(total), np.int32)
        self.label, self.total, self.cascade_offset = label, total, offset
        self.scale, self.most_rivals = node.shape[0] / shrinkage, most_rivals
        room = np.minimum(np.diff(offset), min(most_rivals, len(total))).sum()
        self.present = np.empty(room, [("community", np.int32), ("gain", np.float32)])
        self.count, self.start = np.empty(room, np.int32), np.zeros(cascades + 1, np.int64)
        with nogil:
            for c in range(cascades):
                size = offset[c + 1] - offset[c]
                for i in range(offset[c], offset[c + 1]):
                    tally[self.label[node[i]]] += 1
                for i in range(offset[c], offset[c + 1]):
                    community = self.label[node[i]]
                    if tally[community] * most_rivals >= size:
                        self.count[used], self.present[used].community = tally[community], community
                        self.present[used].gain = self.gain(
                            tally[community], size, self.total[community]
                        )
                        used += 1
                    tally[community] = 0
                self.start[c + 1] = used

    cdef inline float gain(self, int64_t count, int64_t size, double total) noexcept nogil:
        if count * self.most_rivals < size:
            return 0
        return log1pf(count * self.scale / (size * total))

    def rivals(self, const int64_t[::1] offset, const int32_t[::1] cascade, int64_t first,
               int64_t stop, int32_t[::1] rival, float[::1] advantage):
        """For nodes first:stop, the best other community and the nats gained by joining it.

        A node's own responses are left out of its community, or they would hold it there.
        """
        cdef float[::1] scores = np.zeros(self.total.shape[0], np.float32)
        cdef int32_t[::1] touched = np.empty(self.total.shape[0] + 1, np.int32)
        cdef float* score = &scores[0]
        cdef int64_t u, i, j, c, met, size, own_count
        cdef int32_t own, community
        cdef float staying, best
        cdef double others
        with nogil:
            for u in range(first, stop):
                own, met, staying, best = self.label[u], 0, 0, 0
                others = self.total[own] - (offset[u + 1] - offset[u])
                for i in range(offset[u], offset[u + 1]):
                    c, own_count = cascade[i], 0
                    for j in range(self.start[c], self.start[c + 1]):
                        community = self.present[j].community
                        if community == own:
                            own_count = self.count[j]
                        else:
                            touched[met] = community
                            met += score[community] == 0
                            score[community] += self.present[j].gain
                    size = self.cascade_offset[c + 1] - self.cascade_offset[c]
                    staying += self.gain(own_count - 1, size, others)
                rival[u] = own
                for j in range(met):
                    if score[touched[j]] > best:
                        best, rival[u] = score[touched[j]], touched[j]
                    score[touched[j]] = 0
                advantage[u] = best - staying
