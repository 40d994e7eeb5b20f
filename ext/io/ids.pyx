"""Text ids to integer codes. Texts come as in Arrow: bytes, and the offset of each text."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from pairs cimport pair_t, prefetch, sort_pairs
from rng cimport rng_mix

import numpy as np

cdef enum:
    BLOCK = 64  # Texts whose table slots are fetched together.
    SHORT = 7  # Texts up to this length are their own key.
    LARGE = 1 << 20  # With this many slots, memory matters more than probes and growth.

ctypedef struct slot_t:
    uint64_t key  # 0 while free
    uint64_t place  # the code of a short text; where a long one's record starts

ctypedef packed struct record_t:  # The text follows.
    int32_t code
    uint32_t length


cdef inline uint64_t word_at(const uint8_t* text, int64_t length) noexcept nogil:
    """Up to 8 bytes as a number that sorts as they do among texts of one length."""
    cdef uint64_t word = 0
    cdef int64_t i
    for i in range(min(length, 8)):
        word = word << 8 | text[i]
    return word


cdef inline uint64_t key_of(const uint8_t* text, int64_t length) noexcept nogil:
    cdef uint64_t word, state = length
    cdef uint32_t head, tail
    cdef int64_t i
    if length > SHORT:
        for i in range(0, length - 8, 8):
            memcpy(&word, text + i, 8)
            state = (state ^ word) * 0x9E3779B97F4A7C15ULL
            state ^= state >> 29
        memcpy(&word, text + length - 8, 8)
        return rng_mix(state ^ word) | 1ULL << 63
    if length >= 4:
        memcpy(&head, text, 4)
        word = text[length - 1] | text[length - 2] << 8 | text[length - 3] << 16
        return head | word << 32 | (state + 1) << 56
    tail = text[0] | text[length >> 1] << 8 | text[length - 1] << 16 if length else 0
    return tail | (state + 1) << 56


cdef class Encoder:
    """Numbers texts in order of first appearance, across any number of calls."""

    cdef uint64_t[:, ::1] slots
    cdef uint8_t[::1] records
    cdef int64_t used
    cdef readonly int64_t count

    def __init__(self):
        self.slots = np.zeros((1024, 2), np.uint64)
        self.records = np.empty(1024, np.uint8)

    cdef void grow_slots(self):
        cdef int64_t growth = 4 if self.slots.shape[0] < LARGE else 2
        cdef uint64_t[:, ::1] grown = np.zeros((growth * self.slots.shape[0], 2), np.uint64)
        cdef uint64_t at, mask = grown.shape[0] - 1
        cdef int64_t i
        with nogil:
            for i in range(self.slots.shape[0]):
                if self.slots[i, 0]:
                    at = rng_mix(self.slots[i, 0]) & mask
                    while grown[at, 0]:
                        at = (at + 1) & mask
                    grown[at, 0], grown[at, 1] = self.slots[i, 0], self.slots[i, 1]
        self.slots = grown

    def encode(self, const int64_t[::1] offsets, const uint8_t[::1] data):
        if self.slots is None:
            raise ValueError("the texts were taken")
        cdef int64_t done = 0, total = offsets.shape[0] - 1
        cdef int64_t room = self.used + offsets[total] - offsets[0] + total * sizeof(record_t)
        codes = np.empty(total, np.int32)
        cdef int32_t[::1] out = codes
        if room > self.records.shape[0]:
            grown = np.empty(2 * room, np.uint8)
            grown[:self.used] = self.records[:self.used]
            self.records = grown
        while done < total:
            if self.count + total - done > 0x7FFFFFFF:
                raise OverflowError("too many distinct ids")
            if not self.has_room():
                self.grow_slots()
            with nogil:
                while done < total and self.has_room():
                    self.encode_block(&offsets[done], &data[0], &out[done],
                                      min(<int64_t>BLOCK, total - done))
                    done += BLOCK
        return codes

    cdef inline bint has_room(self) noexcept nogil:
        cdef int64_t quarters = 2 if self.slots.shape[0] < LARGE else 3
        return 4 * (self.count + BLOCK) <= quarters * self.slots.shape[0]

    cdef void encode_block(self, const int64_t* offsets, const uint8_t* data, int32_t* codes,
                           int64_t count) noexcept nogil:
        cdef slot_t* slots = <slot_t*>&self.slots[0, 0]
        cdef uint8_t* records = &self.records[0]
        cdef record_t* record
        cdef uint64_t keys[BLOCK]
        cdef uint64_t homes[BLOCK]
        cdef uint64_t at, mask = self.slots.shape[0] - 1
        cdef int64_t i, length
        for i in range(count):
            keys[i] = key_of(data + offsets[i], offsets[i + 1] - offsets[i])
            homes[i] = rng_mix(keys[i]) & mask
            prefetch(slots + homes[i])
            prefetch(slots + ((homes[i] + 2) & mask))
        for i in range(count):
            if keys[i] >> 63:
                at = homes[i] if slots[homes[i]].key == keys[i] else (homes[i] + 1) & mask
                prefetch(records + slots[at].place)
                prefetch(records + slots[at].place + 7 + offsets[i + 1] - offsets[i])
        for i in range(count):
            at, length = homes[i], offsets[i + 1] - offsets[i]
            while slots[at].key:
                if slots[at].key == keys[i]:
                    if length <= SHORT:
                        codes[i] = slots[at].place
                        break
                    record = <record_t*>(records + slots[at].place)
                    if record.length == length and not memcmp(record + 1, data + offsets[i],
                                                              length):
                        codes[i] = record.code
                        break
                at = (at + 1) & mask
            else:
                record = <record_t*>(records + self.used)
                record.code = codes[i] = self.count
                record.length = length
                memcpy(record + 1, data + offsets[i], length)
                slots[at].key = keys[i]
                slots[at].place = self.count if length <= SHORT else self.used
                self.used += sizeof(record_t) + length
                self.count += 1

    def texts(self):
        """The offsets and bytes of the distinct texts, by code. This ends the encoding."""
        self.slots = None
        cdef int64_t[::1] offsets = np.zeros(self.count + 1, np.int64)
        cdef uint8_t[::1] data = np.empty(self.used - self.count * sizeof(record_t) + 1, np.uint8)
        cdef record_t* record
        cdef int64_t code
        with nogil:
            for code in range(self.count):
                record = <record_t*>&self.records[offsets[code] + code * sizeof(record_t)]
                memcpy(&data[offsets[code]], record + 1, record.length)
                offsets[code + 1] = offsets[code] + record.length
        return np.asarray(offsets), np.asarray(data)


def rank_texts(const int64_t[::1] offsets, const uint8_t[::1] data):
    """Each text's rank by length and then by bytes, equal for equal texts, without gaps."""
    cdef int64_t total = offsets.shape[0] - 1
    cdef uint8_t[:, ::1] memory = np.empty((2, (total + 1) * sizeof(pair_t)), np.uint8)
    cdef pair_t* pairs = <pair_t*>&memory[0, 0]
    cdef pair_t* scratch = <pair_t*>&memory[1, 0]
    # Runs of texts that are equal so far: at a run's start, its end and the bytes compared.
    cdef int32_t[::1] run_end = np.full(total + 1, total, np.int32)
    cdef int32_t[::1] compared = np.full(total + 1, -8, np.int32)
    cdef int32_t[::1] ranks = np.empty(total, np.int32)
    cdef int64_t i, end, depth, length, head, start = 0
    cdef int32_t rank = 0
    with nogil:
        for i in range(total):
            pairs[i].value = i
        while start < total:
            end, depth = run_end[start], compared[start]
            length = 0
            if end - start > 1:
                length = offsets[pairs[start].value + 1] - offsets[pairs[start].value]
            if end - start == 1 or depth >= length:
                for i in range(start, end):
                    ranks[pairs[i].value] = rank
                rank, start = rank + 1, end
                continue
            for i in range(start, end):
                head = offsets[pairs[i].value]
                if depth < 0:
                    pairs[i].key = offsets[pairs[i].value + 1] - head
                else:
                    pairs[i].key = word_at(&data[head + depth], length - depth)
            sort_pairs(pairs + start, scratch, end - start)
            head = start
            for i in range(start + 1, end + 1):
                if i == end or pairs[i].key != pairs[head].key:
                    run_end[head], compared[head] = i, depth + 8
                    head = i
    return np.asarray(ranks)
