"""Label propagation on a bipartite graph, and the graph between its clusters."""
from libc.stdint cimport int32_t, int64_t, uint32_t
from pairs cimport prefetch

import numpy as np

cdef enum:
    VOTERS = 64
    BALLOTS = 2048  # fetched together, so that their cache misses overlap
    SLOT_BITS = 11  # of the table that tallies one row's votes


def vote(const int64_t[::1] offset, const int32_t[::1] partner, const int32_t[::1] partner_label,
         const float[::1] share, int32_t[::1] label):
    """Give each row the label that its partners hold most often beyond that label's share.

    Of a long row, 64 to 128 evenly spaced partners vote.
    """
    cdef int32_t[:, ::1] tally = np.zeros((1 << SLOT_BITS, 2), np.int32)
    cdef int32_t held[BALLOTS + 2 * VOTERS]
    cdef int32_t ends[BALLOTS + 1]
    cdef float shares[BALLOTS + 2 * VOTERS]
    cdef int64_t row, i, step, votes, count, first = 0, rows = offset.shape[0] - 1
    with nogil:
        ends[0] = 0
        while first < rows:
            votes = count = 0
            while first + count < rows and max(votes, count) < BALLOTS:
                row = first + count
                i, step = offset[row], max(1, (offset[row + 1] - offset[row]) // VOTERS)
                while i < offset[row + 1]:
                    held[votes] = partner[i]
                    prefetch(&partner_label[partner[i]])
                    votes, i = votes + 1, i + step
                count += 1
                ends[count] = votes
            for i in range(votes):
                held[i] = partner_label[held[i]]
            for i in range(votes):
                shares[i] = share[held[i]]
            for i in range(count):
                label[first + i] = winner(&held[ends[i]], &shares[ends[i]], ends[i + 1] - ends[i],
                                          &tally[0, 0])
            first += count


cdef inline int32_t winner(int32_t* held, const float* share, int64_t votes,
                           int32_t* tally) noexcept nogil:
    """`tally` is an empty hash table of (label, count), and is left so. Spoils `held`."""
    cdef int32_t best = 0, candidate
    cdef float score, best_score = -1e30
    cdef uint32_t slot
    cdef int64_t i
    for i in range(votes):
        candidate = held[i]
        slot = <uint32_t>(<uint32_t>candidate * 0x9E3779B1U) >> (32 - SLOT_BITS)
        while (tally[2 * slot + 1] != 0) & (tally[2 * slot] != candidate):
            slot = (slot + 1) & ((1 << SLOT_BITS) - 1)
        tally[2 * slot], held[i] = candidate, slot
        tally[2 * slot + 1] += 1
        score = tally[2 * slot + 1] - votes * share[i]
        best = candidate if score > best_score else best
        best_score = max(score, best_score)
    for i in range(votes):
        tally[2 * held[i] + 1] = 0
    return best


def volumes(const int64_t[::1] offset, const int32_t[::1] label, int64_t labels):
    """The events of the rows that hold each label."""
    cdef double[::1] volume = np.zeros(labels)
    cdef int64_t row
    with nogil:
        for row in range(label.shape[0]):
            volume[label[row]] += offset[row + 1] - offset[row]
    return np.asarray(volume)


def stretches(const int64_t[::1] offset, const int32_t[::1] order, int64_t count):
    """Each row's part when the rows, in this order, are cut into parts of equal events."""
    cdef int32_t[::1] part = np.empty(order.shape[0], np.int32)
    cdef int64_t i, size, passed = 0
    cdef double scale = <double>count / offset[offset.shape[0] - 1]
    with nogil:
        for i in range(order.shape[0]):
            size = offset[order[i] + 1] - offset[order[i]]
            passed += size
            part[order[i]] = <int32_t>min((passed - 0.5 * size) * scale, count - 1)
    return np.asarray(part)


def copy_heads(const int64_t[::1] offset, const int32_t[::1] partner,
               const int64_t[::1] head_offset, int32_t[::1] head):
    """As many of each row's first partners as `head_offset` has room for."""
    cdef int64_t row, i
    with nogil:
        for row in range(offset.shape[0] - 1):
            for i in range(head_offset[row + 1] - head_offset[row]):
                head[head_offset[row] + i] = partner[offset[row] + i]


def contract(const int64_t[::1] offset, const int32_t[::1] partner, const float[::1] weight,
             const int32_t[::1] members, const int64_t[::1] first_member,
             const int32_t[::1] partner_label, int64_t most):
    """Join the rows members[first_member[c]:first_member[c + 1]] into cluster c.

    Returns the offsets, neighbours and weights of the links between different clusters, from
    the first `most` entries of each row. A `weight` of None means ones.
    """
    cdef int64_t clusters = first_member.shape[0] - 1, room = np.diff(offset).clip(0, most).sum()
    cdef int64_t[::1] out_offset = np.zeros(clusters + 1, np.int64)
    cdef int32_t[::1] neighbour = np.empty(room + 1, np.int32)
    cdef float[::1] out_weight = np.empty(room + 1, np.float32)
    cdef float[::1] total = np.zeros(clusters, np.float32)
    cdef bint weighted = weight is not None
    cdef int64_t cluster, member, row, i, links = 0
    cdef int32_t other
    with nogil:
        for cluster in range(clusters):
            for member in range(first_member[cluster], first_member[cluster + 1]):
                if member + 3 < members.shape[0]:
                    prefetch(&offset[members[member + 3]])
                    prefetch(&partner[0] + offset[members[member + 2]])
                    row = members[member + 1]
                    for i in range(offset[row], min(offset[row + 1], offset[row] + most)):
                        prefetch(&partner_label[partner[i]])
                row = members[member]
                for i in range(offset[row], min(offset[row + 1], offset[row] + most)):
                    other = partner_label[partner[i]]
                    neighbour[links] = other
                    links += (total[other] == 0) & (other != cluster)
                    total[other] += weight[i] if weighted else 1
            for i in range(out_offset[cluster], links):
                out_weight[i], total[neighbour[i]] = total[neighbour[i]], 0
            out_offset[cluster + 1], total[cluster] = links, 0
    return np.asarray(out_offset), np.asarray(neighbour)[:links], np.asarray(out_weight)[:links]


def closest(const int64_t[::1] offset, const int32_t[::1] neighbour, const float[::1] weight,
            const float[::1] scale):
    """Each row's neighbour of greatest weight * scale, or the row itself if it has none."""
    cdef int64_t[::1] best = np.arange(offset.shape[0] - 1, dtype=np.int64)
    cdef int64_t row, i
    cdef float best_score
    with nogil:
        for row in range(offset.shape[0] - 1):
            best_score = 0
            for i in range(offset[row], offset[row + 1]):
                if weight[i] * scale[neighbour[i]] > best_score:
                    best[row], best_score = neighbour[i], weight[i] * scale[neighbour[i]]
    return np.asarray(best)


def join_trees(const int64_t[::1] target, const double[::1] volume, double limit):
    """Join each row to its target, lightest first, while their groups stay within `limit`.

    Returns each row's group, and the rows in an order that keeps what was joined together.
    """
    cdef int64_t size = target.shape[0], i, row, group = 0, placed = 0
    cdef const int64_t[::1] turns = np.argsort(volume, kind="stable")
    cdef int64_t[::1] head = np.arange(size, dtype=np.int64)
    cdef int64_t[::1] tail = np.arange(size, dtype=np.int64)
    cdef int64_t[::1] following = np.full(size, -1, np.int64)
    cdef double[::1] load = np.array(volume)
    cdef int32_t[::1] groups = np.empty(size, np.int32)
    cdef int32_t[::1] order = np.empty(size, np.int32)
    cdef int64_t small, large
    with nogil:
        for i in range(size):
            small, large = find_head(&head[0], turns[i]), find_head(&head[0], target[turns[i]])
            if small != large and load[small] + load[large] <= limit:
                following[tail[large]], tail[large], head[small] = small, tail[small], large
                load[large] += load[small]
        for i in range(size):
            if head[i] == i:
                row = i
                while row >= 0:
                    groups[row], order[placed] = group, row
                    row, placed = following[row], placed + 1
                group += 1
    return np.asarray(groups), np.asarray(order)


cdef inline int64_t find_head(int64_t* head, int64_t row) noexcept nogil:
    while head[row] != row:
        head[row] = head[head[row]]
        row = head[row]
    return row
