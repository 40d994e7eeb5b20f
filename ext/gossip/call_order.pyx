"""Ordering calls: one pass deals them into spans of time, each of which is sorted in cache."""
from calls cimport call_t
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset
from pairs cimport leading_zeros, pair_t, prefetch, sort_pairs, time_key

import numpy as np

cdef enum:
    CELLS = 32768
    CALLER_BITS = 11


cdef class Spans:
    """Span s holds the times from cuts[s - 1] up to, but without, cuts[s].

    Two further spans stand for the rows that are dropped: self-calls, then missed calls.
    """

    cdef double[::1] ends
    cdef int32_t[::1] first_span  # by equal cells of time, so that few searches are needed
    cdef double origin, scale
    cdef int32_t count
    cdef bint keep_missed

    def __init__(self, const double[::1] cuts, bint keep_missed):
        cdef int32_t span
        self.count, self.keep_missed = cuts.shape[0] + 1, keep_missed
        self.ends = np.append(cuts, INFINITY)
        self.origin, self.scale = self.ends[0], 0
        if self.count > 2:
            self.scale = min((CELLS - 2) / (cuts[self.count - 2] - cuts[0]), 1e300)
        cells = [self.cell(cuts[span]) for span in range(self.count - 1)]
        self.first_span = np.searchsorted(cells, np.arange(CELLS + 1)).astype(np.int32)

    cdef inline int32_t cell(self, double time) noexcept nogil:
        cdef double place = (time - self.origin) * self.scale + 1
        return <int32_t>(min(place, CELLS - 1) if place > 0 else 0)

    cdef inline int32_t find(self, int32_t caller, int32_t callee, double start,
                             double duration) noexcept nogil:
        cdef int32_t cell = self.cell(start), low = self.first_span[cell], high, middle
        low += start >= self.ends[low]
        if start >= self.ends[low]:
            high = self.first_span[cell + 1]
            while low < high:
                middle = (low + high) // 2
                if start >= self.ends[middle]:
                    low = middle + 1
                else:
                    high = middle
        if duration < 0 and not self.keep_missed:
            low = self.count + 1
        return self.count if caller == callee else low

    def tally(self, const int32_t[:] caller, const int32_t[:] callee, const double[:] start,
              const double[:] duration):
        """The rows in each span, the missed calls, and the rows that start before the one above."""
        cdef int64_t[::1] counts = np.zeros(self.count + 2, np.int64)
        cdef int64_t i, unsorted = 0, missed = 0
        cdef double before = -INFINITY
        with nogil:
            for i in range(start.shape[0]):
                counts[self.find(caller[i], callee[i], start[i], duration[i])] += 1
                missed += (duration[i] < 0) & (caller[i] != callee[i])
                unsorted += start[i] < before
                before = start[i]
        return np.asarray(counts), missed, unsorted

    def deal(self, const int32_t[:] caller, const int32_t[:] callee, const double[:] start,
             const double[:] duration, uint64_t[::1] address):
        """Write each row as a call at its span's address, which moves on."""
        cdef int64_t i
        cdef int32_t span
        cdef call_t* call
        with nogil:
            for i in range(start.shape[0]):
                span = self.find(caller[i], callee[i], start[i], duration[i])
                if span < self.count:
                    call = <call_t*>address[span]
                    address[span] += sizeof(call_t)
                    prefetch(call + 4)
                    call.start, call.end = start[i], start[i] + max(duration[i], 0.0)
                    call.caller, call.callee = caller[i], callee[i]


def place(const call_t[::1] arrived, const int64_t[::1] counts, uint64_t[::1] address):
    """Copy consecutive runs of `counts` calls to their spans' addresses, which move on."""
    cdef int64_t span, done = 0
    with nogil:
        for span in range(counts.shape[0]):
            if counts[span]:
                memcpy(<void*>address[span], &arrived[done], counts[span] * sizeof(call_t))
                address[span] += counts[span] * sizeof(call_t)
                done += counts[span]


def sort_spans(call_t[::1] calls, const int64_t[::1] counts, int64_t subscribers):
    """Order by (start, caller, callee), and keep the longest of calls that agree in all three.

    Returns how many calls are left at the front, how many of them share a start with the one
    before, and the longest duration.
    """
    cdef int64_t largest = np.max(counts, initial=1), span, i, run, size
    cdef int64_t done = 0, kept = 0, starts = 0
    cdef uint8_t[::1] room = np.empty(largest * (sizeof(call_t) + 2 * sizeof(pair_t)), np.uint8)
    cdef call_t* copy = <call_t*>&room[0]
    cdef pair_t* pairs = <pair_t*>(copy + largest)
    cdef double longest = 0
    with nogil:
        for span in range(counts.shape[0]):
            size = counts[span]
            if not size:
                continue
            copy_by_caller(&calls[done], size, subscribers, copy)
            for i in range(size):
                pairs[i].key, pairs[i].value = time_key(copy[i].start), i
                longest = max(longest, copy[i].end - copy[i].start)
            sort_pairs(pairs, pairs + largest, size)
            run = 0
            for i in range(1, size + 1):
                if i == size or pairs[i].key != pairs[run].key:
                    starts += 1
                    if i - run == 1:
                        calls[kept] = copy[pairs[run].value]
                        kept += 1
                    else:
                        kept += write_tie(copy, pairs + run, pairs + largest, i - run, &calls[kept])
                    run = i
            done += size
    return kept, kept - starts, longest


cdef inline void copy_by_caller(const call_t* calls, int64_t size, int64_t subscribers,
                                call_t* copy) noexcept nogil:
    """Roughly by caller: the stable sort by time then leaves most ties in order already."""
    cdef int32_t cursor[(1 << CALLER_BITS) + 1]
    cdef int shift = max(0, 64 - leading_zeros(subscribers) - CALLER_BITS)
    cdef int64_t i
    memset(cursor, 0, sizeof(cursor))
    for i in range(size):
        cursor[(calls[i].caller >> shift) + 1] += 1
    for i in range(1 << CALLER_BITS):
        cursor[i + 1] += cursor[i]
    for i in range(size):
        copy[cursor[calls[i].caller >> shift]] = calls[i]
        cursor[calls[i].caller >> shift] += 1


cdef inline int64_t write_tie(const call_t* calls, pair_t* pairs, pair_t* scratch, int64_t size,
                              call_t* out) noexcept nogil:
    cdef int64_t i, kept = 0
    cdef const call_t* call
    for i in range(size):
        call = calls + pairs[i].value
        pairs[i].key = <uint64_t>call.caller << 32 | <uint64_t>call.callee
    sort_pairs(pairs, scratch, size)
    for i in range(size):
        if i and pairs[i].key == pairs[i - 1].key:
            out[kept - 1].end = max(out[kept - 1].end, calls[pairs[i].value].end)
        else:
            out[kept] = calls[pairs[i].value]
            kept += 1
    return kept
