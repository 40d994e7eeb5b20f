"""Who tweeted each topic in each time bin (a cell), and the graphs that they induce."""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) nogil


def gather_cells(const int32_t[:] user, const int32_t[:] topic, const int64_t[::1] bin_offset,
                 int64_t users, int64_t topics):
    """Group tweets, which come bin by bin, into cells in order of topic and then bin.

    Returns each topic's first cell; a row for each cell of its bin, tweets, distinct users and
    first-time users; and the distinct users of all cells in turn.
    """
    cdef int64_t[::1] next_cell = np.zeros(topics + 1, np.int64)
    cdef int64_t[::1] next_place = np.zeros(topics + 1, np.int64)
    cdef int64_t[::1] last_bin = np.full(topics, -1)
    cdef int64_t bins = bin_offset.shape[0] - 1, b, i, t, cell, kept = 0, read = 0, begin, new
    with nogil:
        for b in range(bins):
            for i in range(bin_offset[b], bin_offset[b + 1]):
                t = topic[i]
                next_place[t + 1] += 1
                if last_bin[t] != b:
                    last_bin[t] = b
                    next_cell[t + 1] += 1
    cell_offset = np.cumsum(next_cell)
    cdef const int64_t[::1] first_cell = cell_offset
    next_cell, next_place = cell_offset.copy(), np.cumsum(next_place)
    rows, grouped = np.zeros((first_cell[topics], 4), np.int64), np.empty(user.shape[0], np.int32)
    cdef int64_t[:, ::1] cells = rows
    cdef int32_t[::1] member = grouped, last_cell = np.full(users, -1, np.int32)
    cdef int32_t who
    with nogil:
        last_bin[:] = -1
        for b in range(bins):
            for i in range(bin_offset[b], bin_offset[b + 1]):
                t = topic[i]
                if last_bin[t] != b:
                    last_bin[t] = cells[next_cell[t], 0] = b
                    cells[next_cell[t], 1] = next_place[t]
                    next_cell[t] += 1
                member[next_place[t]] = user[i]
                next_place[t] += 1
        for t in range(topics):
            for cell in range(first_cell[t], first_cell[t + 1]):
                b = cells[cell + 1, 1] if cell + 1 < cells.shape[0] else member.shape[0]
                begin, new = kept, 0
                for i in range(read, b):
                    who = member[kept] = member[i]
                    kept += last_cell[who] != cell
                    new += last_cell[who] < first_cell[t]
                    last_cell[who] = cell
                cells[cell, 1], cells[cell, 2], cells[cell, 3] = b - read, kept - begin, new
                read = b
    return cell_offset, rows, grouped[:kept]


cdef inline int32_t find(int32_t* parent, int32_t node) noexcept nogil:
    """A root's parent is itself."""
    cdef int32_t above = parent[node]
    while parent[above] != above:
        parent[node] = parent[above]
        node = parent[above]
        above = parent[node]
    return above


cdef struct forest_t:
    int32_t* parent
    int32_t* size
    int64_t clusters, largest


cdef inline void plant(forest_t* forest, int32_t user) noexcept nogil:
    forest.parent[user], forest.size[user] = user, 1
    forest.clusters += 1
    forest.largest = max(forest.largest, 1)


# What is written for a graph. Arcs run from a follower to whom they follow.
COLUMNS = "clusters", "largest", "second", "third", "arcs_inside", "arcs"


@cython.final
cdef class TopicGraphs:
    """Row u of the graph lists the users whom u follows."""

    cdef const int64_t[::1] offset
    cdef const int32_t[::1] followed
    cdef int32_t[::1] first_cell, last_cell, adopters, linked
    cdef int32_t[:, ::1] trees

    def __init__(self, offset, followed):
        users = len(offset) - 1
        self.offset, self.followed = offset, followed
        self.first_cell, self.last_cell = np.full((2, users), -1, np.int32)
        self.adopters, self.linked = np.empty((2, users), np.int32)
        self.trees = np.empty((4, users), np.int32)

    cdef int64_t link(self, forest_t* forest, const int32_t* member, int64_t count,
                      int32_t since) noexcept nogil:
        """Join members to those they follow who tweeted in a cell from `since` on; count these."""
        cdef const int64_t* offset = &self.offset[0]
        cdef const int32_t* followed = &self.followed[0]
        cdef const int32_t* last_cell = &self.last_cell[0]
        cdef int32_t* linked = &self.linked[0]
        cdef int32_t* parent = forest.parent
        cdef int32_t* size = forest.size
        cdef int64_t arcs = 0, i, arc, found, apart
        cdef int32_t root, other
        for i in range(count):
            if i + 8 < count:
                prefetch(&offset[member[i + 8]])
                prefetch(&followed[offset[member[i + 4]]])
                prefetch(&followed[offset[member[i + 4]] + 16])
            found = apart = 0
            for arc in range(offset[member[i]], offset[member[i] + 1]):
                other = linked[found] = followed[arc]
                found += last_cell[other] >= since
            arcs += found
            if not found:
                continue
            root = find(parent, member[i])
            for arc in range(found):  # Most are seen to be in the cluster without any branch.
                other = linked[apart] = linked[arc]
                apart += parent[parent[other]] != root
            for arc in range(apart):
                other = find(parent, linked[arc])
                if other != root:
                    if size[other] > size[root]:
                        root, other = other, root
                    parent[other] = root
                    size[root] += size[other]
                    forest.clusters -= 1
            forest.largest = max(forest.largest, size[root])
        return arcs

    cdef void induce(self, const int32_t* member, int64_t count, int32_t since,
                     int64_t* row) noexcept nogil:
        """Fill a row of COLUMNS, which is zero, for all who tweeted in cells from `since` on."""
        cdef forest_t forest = forest_t(&self.trees[0, 0], &self.trees[1, 0], 0, 0)
        cdef int64_t i, size, rank
        for i in range(count):
            plant(&forest, member[i])
            row[5] += self.offset[member[i] + 1] - self.offset[member[i]]
        row[4] = self.link(&forest, member, count, since)
        row[0] = forest.clusters
        for i in range(count):
            size = forest.size[member[i]] * (forest.parent[member[i]] == member[i])
            if size > row[3]:
                for rank in range(1, 4):
                    row[rank], size = max(row[rank], size), min(row[rank], size)

    def measure(self, const int64_t[::1] cell_offset, const int64_t[::1] cell_bin,
                const int64_t[::1] member_offset, const int32_t[::1] members, bint next_bin_only,
                int64_t[:, ::1] lifetime, int64_t[:, ::1] evolving, int64_t[:, ::1] cumulative):
        """Fill zeroed rows of COLUMNS for each topic and each cell. Topics must come in order.

        A cumulative row has no second and third cluster, and holds the arcs that its cell adds.
        """
        cdef forest_t forest = forest_t(&self.trees[2, 0], &self.trees[3, 0], 0, 0)
        cdef const int32_t* member
        cdef int64_t topic, first, cell, count, adopted, i, arc, joined
        cdef int32_t user
        with nogil:
            for topic in range(lifetime.shape[0]):
                first = cell_offset[topic]
                forest.clusters = forest.largest = adopted = 0
                for cell in range(first, cell_offset[topic + 1]):
                    member = &members[member_offset[cell]]
                    count = member_offset[cell + 1] - member_offset[cell]
                    for i in range(count):
                        user = member[i]
                        if self.last_cell[user] < first:
                            plant(&forest, user)
                            self.first_cell[user], self.adopters[adopted] = cell, user
                            adopted += 1
                            cumulative[cell, 5] += self.offset[user + 1] - self.offset[user]
                    if cell > first and forest.clusters > 1:
                        if not next_bin_only:
                            self.link(&forest, member, count, first)
                        elif cell_bin[cell] == cell_bin[cell - 1] + 1:
                            self.link(&forest, member, count, cell - 1)
                    cumulative[cell, 0], cumulative[cell, 1] = forest.clusters, forest.largest
                    for i in range(count):
                        self.last_cell[member[i]] = cell
                    self.induce(member, count, cell, &evolving[cell, 0])
                self.induce(&self.adopters[0], adopted, first, &lifetime[topic, 0])
                for i in range(adopted):
                    user = self.adopters[i]
                    for arc in range(self.offset[user], self.offset[user + 1]):
                        joined = self.first_cell[self.followed[arc]]
                        cumulative[max(joined, self.first_cell[user]), 4] += joined >= first
