"""The label sweep: a call takes the smallest label among the calls that it follows.

Each subscriber has a skew heap of calls that may still be going on, by end, and a ring of ended
calls whose labels rise with their ends. The ring's front is the smallest label within the gap,
so a call's cost grows only with the logarithm of the calls going on at once.
"""
from calls cimport call_t
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from pairs cimport prefetch

import numpy as np

cdef enum:
    AHEAD = 24  # Calls between a prefetch and its use.

# Entry 0 stands for none.
cdef struct entry_t:
    double end
    int32_t label
    int32_t left  # in a ring, the entry before
    int32_t right  # in a ring, the entry after

cdef struct subscriber_t:
    double last_end
    int32_t heap
    int32_t back

SUBSCRIBER_BYTES = sizeof(subscriber_t)
CALL_BYTES = 2 * sizeof(entry_t)


cdef inline int32_t meld(entry_t* entries, int32_t a, int32_t b) noexcept nogil:
    cdef int32_t root
    cdef int32_t* slot = &root
    while a and b:
        if entries[b].end < entries[a].end:
            a, b = b, a
        slot[0] = a
        slot = &entries[a].left
        entries[a].right, a = entries[a].left, entries[a].right
    slot[0] = a | b
    return root


cdef inline void unlink(entry_t* entries, subscriber_t* who, int32_t entry) noexcept nogil:
    cdef int32_t before = entries[entry].left, after = entries[entry].right
    entries[before].right, entries[after].left = after, before
    if entry == who.back:
        who.back = 0 if before == entry else before


cdef inline int32_t smallest_label(entry_t* entries, subscriber_t* who, double now,
                                   double gap) noexcept nogil:
    cdef int32_t entry
    while who.heap and entries[who.heap].end <= now:
        entry = who.heap
        who.heap = meld(entries, entries[entry].left, entries[entry].right)
        while who.back and entries[who.back].label >= entries[entry].label:
            unlink(entries, who, who.back)
        if who.back:
            entries[entry].left, entries[entry].right = who.back, entries[who.back].right
            entries[entries[entry].right].left = entry
            entries[who.back].right = entry
        else:
            entries[entry].left = entries[entry].right = entry
        who.back = entry
    while who.back:
        entry = entries[who.back].right
        if now - entries[entry].end < gap:
            return entries[entry].label
        unlink(entries, who, entry)
    return INT32_MAX


cdef inline bint is_quiet(const subscriber_t* who, double now, double gap) noexcept nogil:
    return (who.heap == 0) | (now - who.last_end >= gap)


cdef inline void remember(entry_t* entries, int32_t entry, subscriber_t* who, bint quiet,
                          double end, int32_t label) noexcept nogil:
    entries[entry] = entry_t(end, label, 0, 0)
    if quiet:
        who[0] = subscriber_t(end, entry, 0)
    else:
        who.last_end = max(who.last_end, end)
        who.heap = meld(entries, who.heap, entry)


def sweep(const call_t[::1] earlier, const int32_t[::1] earlier_labels, const call_t[::1] calls,
          int32_t first_label, double gap, bint push, uint8_t[::1] state, uint8_t[::1] room,
          int32_t[::1] labels):
    """Label `calls`, which come after `earlier`. Call i's own label is first_label + i.

    `state` starts as zeros and may serve again if `earlier` holds every call that is still open.
    `room` takes CALL_BYTES for each call of either kind, and for one more.
    """
    cdef subscriber_t* everyone = <subscriber_t*>&state[0]
    cdef entry_t* entries = <entry_t*>&room[0]
    cdef subscriber_t* caller
    cdef subscriber_t* callee
    cdef int64_t i, count = calls.shape[0]
    cdef int32_t label, entry = 1
    cdef bint caller_quiet, callee_quiet
    cdef double now
    with nogil:
        for i in range(earlier.shape[0]):
            if i + AHEAD < earlier.shape[0]:
                prefetch(everyone + earlier[i + AHEAD].caller)
                prefetch(everyone + earlier[i + AHEAD].callee)
            everyone[earlier[i].caller].heap = everyone[earlier[i].callee].heap = 0
        for i in range(earlier.shape[0]):
            caller, callee = everyone + earlier[i].caller, everyone + earlier[i].callee
            label = earlier_labels[i]
            remember(entries, entry, caller, not caller.heap, earlier[i].end, label)
            remember(entries, entry + 1, callee, not callee.heap, earlier[i].end, label)
            entry += 2
        for i in range(count):
            if i + AHEAD < count:
                prefetch(everyone + calls[i + AHEAD].caller)
                prefetch(everyone + calls[i + AHEAD].callee)
            caller, callee = everyone + calls[i].caller, everyone + calls[i].callee
            now, label = calls[i].start, first_label + i
            caller_quiet, callee_quiet = is_quiet(caller, now, gap), is_quiet(callee, now, gap)
            if not caller_quiet:
                label = min(label, smallest_label(entries, caller, now, gap))
            if not (callee_quiet or push):
                label = min(label, smallest_label(entries, callee, now, gap))
            labels[i] = label
            remember(entries, entry, caller, caller_quiet, calls[i].end, label)
            remember(entries, entry + 1, callee, callee_quiet, calls[i].end, label)
            entry += 2


def still_open(const call_t[::1] calls, double now, double gap):
    """The rows of the calls that a call starting at `now` or later might follow."""
    cdef int64_t[::1] rows = np.empty(calls.shape[0] + 1, np.int64)
    cdef int64_t i, count = 0
    with nogil:
        for i in range(calls.shape[0]):
            rows[count] = i
            count += now - calls[i].end < gap
    return np.asarray(rows)[:count]
