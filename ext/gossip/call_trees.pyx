"""From labelled calls to cascade trees."""
from calls cimport INITIAL_CALL_STAR, STAR_NODE, call_t, topology_of
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libc.string cimport memset
from pairs cimport leading_zeros, prefetch

import numpy as np

cdef enum:
    AHEAD = 24  # Calls between a prefetch and its use.


def count_labels(const int32_t[::1] labels, int32_t[::1] counts):
    """Negative labels belong to others."""
    cdef int64_t i
    with nogil:
        for i in range(labels.shape[0]):
            if labels[i] >= 0:
                counts[labels[i]] += 1


def plan_groups(int32_t[::1] counts, int64_t least):
    """Return the sizes of the labels with enough calls. Counts become their places, or else -1."""
    cdef int32_t[::1] sizes = np.empty(counts.shape[0] + 1, np.int32)
    cdef int64_t label, groups = 0
    cdef int32_t size, enough, total = 0
    with nogil:
        for label in range(counts.shape[0]):
            size = counts[label]
            enough = size >= least
            sizes[groups] = size
            counts[label] = total | (enough - 1)
            groups += enough
            total += size & -enough
    return np.array(sizes[:groups])


def fill_groups(const int32_t[::1] labels, int32_t first_row, int32_t[::1] cursor,
                int32_t[::1] grouped):
    cdef int64_t i
    with nogil:
        for i in range(labels.shape[0]):
            if labels[i] >= 0 and cursor[labels[i]] >= 0:
                grouped[cursor[labels[i]]] = first_row + i
                cursor[labels[i]] += 1


cdef inline int32_t* slot_of(int32_t* table, int bits, const int32_t* members,
                             int32_t subscriber) noexcept nogil:
    """Where the subscriber's node is kept in an open hash table; -1 marks a free slot."""
    cdef uint64_t at = <uint64_t>subscriber * 0x9E3779B97F4A7C15ULL >> (64 - bits)
    while table[at] >= 0 and members[table[at]] != subscriber:
        at = (at + 1) & ((1ULL << bits) - 1)
    return table + at


def grow_trees(const call_t[::1] own, const call_t[::1] late, int32_t[::1] grouped,
               const int32_t[::1] sizes, int64_t least, int64_t codes):
    """The trees with at least `least` nodes, as columns by tree and by node.

    `grouped` holds rows of `own` followed by `late`; the trees' rows move to its front. Parents
    count from their tree's first node.
    """
    cdef int64_t groups = sizes.shape[0], most = min(np.max(sizes, initial=1), codes)
    cdef int32_t[::1] table = np.empty(8 * most, np.int32), children = np.empty(most + 1, np.int32)
    cdef int32_t[::1] subscriber, parent, calls, size, leader
    subscriber, parent = np.empty((2, grouped.shape[0] + groups), np.int32)
    calls, size, leader = np.empty((3, groups), np.int32)
    cdef double[::1] time = np.empty(grouped.shape[0] + groups), end = np.empty(groups)
    cdef int8_t[::1] topology = np.empty(groups, np.int8)
    cdef int64_t group, i, done = 0, kept = 0, trees = 0, root = 0
    cdef int32_t nodes, informer, row
    cdef int32_t* informed
    cdef int32_t* other
    cdef int bits, kind
    cdef call_t call
    with nogil:
        for group in range(groups):
            bits = 66 - leading_zeros(min(sizes[group], most))
            memset(&table[0], 255, sizeof(int32_t) << bits)
            call = own[grouped[done]]
            subscriber[root], parent[root], time[root] = call.caller, -1, call.start
            slot_of(&table[0], bits, &subscriber[root], call.caller)[0] = 0
            children[0], nodes, end[trees] = 0, 1, call.end
            for i in range(sizes[group]):
                if done + i + AHEAD < grouped.shape[0]:
                    prefetch(&own[0] + grouped[done + i + AHEAD])
                grouped[kept + i] = row = grouped[done + i]
                call = own[row] if row < own.shape[0] else late[row - own.shape[0]]
                end[trees] = max(end[trees], call.end)
                informed = slot_of(&table[0], bits, &subscriber[root], call.caller)
                other = slot_of(&table[0], bits, &subscriber[root], call.callee)
                subscriber[root + nodes] = call.callee
                if informed[0] < 0:
                    informed, other, subscriber[root + nodes] = other, informed, call.caller
                if other[0] < 0:
                    informer, other[0] = informed[0], nodes
                    parent[root + nodes], time[root + nodes] = informer, call.start
                    children[informer] += 1
                    children[nodes] = 0
                    nodes += 1
            done += sizes[group]
            if nodes >= least:
                topology[trees] = kind = topology_of(&children[0], nodes)
                leader[trees] = -1
                if kind <= STAR_NODE:
                    leader[trees] = subscriber[root + (kind == INITIAL_CALL_STAR)]
                calls[trees], size[trees] = sizes[group], nodes
                trees, root, kept = trees + 1, root + nodes, kept + sizes[group]
    by_tree = dict(calls=calls, subscribers=size, topology=topology, leader=leader, end=end)
    by_node = dict(subscriber=subscriber, parent=parent, time=time)
    return (
        {name: np.asarray(column)[:trees] for name, column in by_tree.items()},
        {name: np.asarray(column)[:root] for name, column in by_node.items()},
    )


def shapes(const int32_t[::1] sizes, const int32_t[::1] parent):
    """Each node's depth and number of children. Parents come before their children."""
    cdef int32_t[::1] depth, children
    depth, children = np.zeros((2, parent.shape[0]), np.int32)
    cdef int64_t tree, node, root = 0
    with nogil:
        for tree in range(sizes.shape[0]):
            for node in range(root + 1, root + sizes[tree]):
                depth[node] = depth[root + parent[node]] + 1
                children[root + parent[node]] += 1
            root += sizes[tree]
    return np.asarray(depth), np.asarray(children)
