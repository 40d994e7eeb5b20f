"""Who tweeted each topic in each time bin (a cell), and the graphs that they induce."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from rising cimport SEARCH_COST, holds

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


cdef struct forest_t:
    int32_t* parent  # A root's parent is itself.
    int32_t* size
    int64_t clusters, largest

cdef struct rows_t:
    const int64_t* offset
    const int32_t* followed

cdef struct arc_t:
    int32_t follower, followed


cdef inline void plant(forest_t* forest, int32_t user) noexcept nogil:
    forest.parent[user], forest.size[user] = user, 1
    forest.clusters += 1
    forest.largest = max(forest.largest, 1)


cdef inline int32_t find(int32_t* parent, int32_t node) noexcept nogil:
    cdef int32_t root = parent[parent[node]]
    while parent[root] != root:
        parent[root] = parent[parent[root]]
        root = parent[root]
    parent[node] = root
    return root


cdef void join(forest_t* forest, arc_t* arcs, int64_t count) noexcept nogil:
    """Few branches: which way one would go here cannot be predicted."""
    cdef int32_t* parent = forest.parent
    cdef int32_t* size = forest.size
    cdef int64_t apart = 0, i, merged = 0, largest = forest.largest
    cdef int32_t one, other, swap, differ
    for i in range(count):
        one, other = arcs[i].follower, arcs[i].followed
        arcs[apart].follower, arcs[apart].followed = one, other
        apart += parent[parent[one]] != parent[parent[other]]
    for i in range(apart):
        one, other = find(parent, arcs[i].follower), find(parent, arcs[i].followed)
        swap, differ = (one ^ other) & -<int32_t>(size[other] > size[one]), one != other
        one, other = one ^ swap, other ^ swap
        parent[other] = one
        size[one] += size[other] & -differ
        largest = max(largest, size[one])
        merged += differ
    forest.clusters, forest.largest = forest.clusters - merged, largest


# What is written for a graph. Arcs run from a follower to whom they follow.
COLUMNS = "clusters", "largest", "second", "third", "edges", "arcs_from_members"

cpdef enum:
    GROUP = 4  # Rows are padded to a multiple of this, with the user count.

cdef enum:
    WIDTH = 6
    EDGES = 4
    ARCS_FROM_MEMBERS = 5
    ARCS_AT_ONCE = 256


@cython.final
cdef class TopicGraphs:
    """Row u lists the users whom u follows. `once` is the same with every edge in just one row."""

    cdef rows_t every, once
    cdef const int64_t[::1] degree
    cdef int32_t[::1] first_cell, last_cell, adopters
    cdef int32_t[:, ::1] trees, arcs
    cdef tuple arrays

    def __init__(self, degree, every, once):
        users, self.degree, self.arrays = len(degree), degree, (every, once)
        self.every, self.once = pointers(every[0], every[1]), pointers(once[0], once[1])
        self.first_cell, self.last_cell, self.adopters = np.full((3, users + 1), -1, np.int32)
        self.trees = np.empty((4, users), np.int32)
        self.arcs = np.empty((ARCS_AT_ONCE + degree.max() + GROUP, 2), np.int32)

    cdef int64_t link(self, forest_t* forest, rows_t rows, const int32_t* member, int64_t count,
                      const int32_t* earlier, int64_t earlier_count, int32_t since,
                      int64_t* cell_rows) noexcept nogil:
        """Join members to those they follow who tweeted in a cell from `since` on; count these.

        All such users are among `earlier`, so the long row of a hub is searched for those few.
        Each edge is also counted in `cell_rows`, if given, when its later end first tweeted.
        """
        cdef const int32_t* last_cell = &self.last_cell[0]
        cdef const int32_t* group
        cdef arc_t* arcs = <arc_t*>&self.arcs[0, 0]
        cdef arc_t arc
        cdef int64_t edges = 0, found = 0, i, j, length
        for i in range(count):
            if i + 12 < count:
                prefetch(&rows.offset[member[i + 12]])
                prefetch(&rows.followed[rows.offset[member[i + 6]]])
                prefetch(&rows.followed[rows.offset[member[i + 6]] + 11])
            arc.follower = member[i]
            group = rows.followed + rows.offset[arc.follower]
            length = rows.offset[arc.follower + 1] - rows.offset[arc.follower]
            if length > SEARCH_COST * earlier_count:
                for j in range(earlier_count):
                    arc.followed = earlier[j]
                    arcs[found] = arc
                    found += last_cell[arc.followed] >= since and holds(group, length, arc.followed)
            else:
                while length:
                    for j in range(GROUP):
                        arc.followed = group[j]
                        arcs[found] = arc
                        found += last_cell[arc.followed] >= since
                    group += GROUP
                    length -= GROUP
            if found >= ARCS_AT_ONCE or i == count - 1:
                for arc in arcs[:found if cell_rows else 0]:
                    j = max(self.first_cell[arc.follower], self.first_cell[arc.followed])
                    cell_rows[WIDTH * j + EDGES] += 1
                join(forest, arcs, found)
                edges, found = edges + found, 0
        return edges

    cdef void induce(self, const int32_t* member, int64_t count, int32_t since, int64_t* row,
                     int64_t* cell_rows) noexcept nogil:
        """Fill a row of COLUMNS, which is zero, for all who tweeted in cells from `since` on."""
        cdef forest_t forest = forest_t(&self.trees[0, 0], &self.trees[1, 0], 0, 0)
        cdef int64_t size, rank, arcs = 0
        cdef int32_t user
        for user in member[:count]:
            plant(&forest, user)
            arcs += self.degree[user]
        row[EDGES] = self.link(&forest, self.once, member, count, member, count, since, cell_rows)
        row[0], row[ARCS_FROM_MEMBERS] = forest.clusters, arcs
        for user in member[:count]:
            size = forest.size[user] & -<int32_t>(forest.parent[user] == user)
            if size > row[3]:
                for rank in range(1, 4):
                    row[rank], size = max(row[rank], size), min(row[rank], size)

    def measure(self, const int64_t[::1] cell_offset, const int64_t[::1] cell_bin,
                const int64_t[::1] member_offset, const int32_t[::1] members, bint next_bin_only,
                int64_t[:, ::1] lifetime, int64_t[:, ::1] evolving, int64_t[:, ::1] cumulative):
        """Fill zeroed rows of COLUMNS for each topic and each cell.

        A cumulative row has no second and third cluster, and counts what its cell adds to the
        graph that all adopters induce.
        """
        cdef forest_t forest = forest_t(&self.trees[2, 0], &self.trees[3, 0], 0, 0)
        cdef const int32_t* member
        cdef int64_t topic, first, cell, count, adopted, before
        cdef int32_t user
        with nogil:
            for topic in range(lifetime.shape[0]):
                first = cell_offset[topic]
                forest.clusters = forest.largest = adopted = 0
                for cell in range(first, cell_offset[topic + 1]):
                    member, before = &members[member_offset[cell]], adopted
                    count = member_offset[cell + 1] - member_offset[cell]
                    for user in member[:count]:
                        self.adopters[adopted] = user
                        adopted += self.last_cell[user] < first
                    for user in (&self.adopters[0])[before:adopted]:
                        plant(&forest, user)
                        self.first_cell[user] = cell
                        cumulative[cell, ARCS_FROM_MEMBERS] += self.degree[user]
                    if cell > first and forest.clusters > 1:
                        if not next_bin_only or cell_bin[cell] == cell_bin[cell - 1] + 1:
                            self.link(&forest, self.every, member, count, &self.adopters[0], before,
                                      cell - 1 if next_bin_only else first, NULL)
                    cumulative[cell, 0], cumulative[cell, 1] = forest.clusters, forest.largest
                    for user in member[:count]:
                        self.last_cell[user] = cell
                    self.induce(member, count, cell, &evolving[cell, 0], NULL)
                member = &self.adopters[0]
                self.induce(member, adopted, first, &lifetime[topic, 0], &cumulative[0, 0])


cdef rows_t pointers(const int64_t[::1] offset, const int32_t[::1] followed):
    return rows_t(&offset[0], &followed[0])
