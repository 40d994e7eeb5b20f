"""Words and mentions in UTF-8 texts, which come as in Arrow: bytes, and each text's offset.

The caller describes each code point: its kind, and the factor and term by which it changes a
word's hash. Spellings that should match, such as two letter cases, then have one hash.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy
from rng cimport rng_mix

import numpy as np


cpdef enum Kind:
    GAP = 0
    LETTER = 1
    MARK = 2  # belongs to the word before it
    ALONE = 3  # a word by itself, as in scripts without spaces

cpdef enum:
    LONGEST_PHRASE = 64  # words


cdef inline uint32_t next_point(const uint8_t* text, int64_t* at) noexcept nogil:
    cdef uint32_t point = text[at[0]]
    cdef int more
    at[0] += 1
    if point < 0x80:
        return point
    more = 1 + (point >= 0xE0) + (point >= 0xF0)
    point &= 0x3F >> more
    while more:
        point = point << 6 | text[at[0]] & 0x3F
        at[0] += 1
        more -= 1
    return point


def mark_points(const int64_t[::1] offsets, const uint8_t[::1] data, uint8_t[::1] present):
    """Set `present` for the code points beyond ASCII that the texts use."""
    cdef int64_t at = offsets[0], end = offsets[offsets.shape[0] - 1]
    cdef uint64_t eight
    with nogil:
        while at < end:
            if at + 8 <= end:
                memcpy(&eight, &data[at], 8)
                if not eight & 0x8080808080808080ULL:
                    at += 8
                    continue
            present[next_point(&data[0], &at)] = 1


cdef inline uint64_t extended(uint64_t phrase, uint64_t word) noexcept nogil:
    return rng_mix(phrase * 0x9E3779B97F4A7C15ULL + word) | 1


cdef class Scanner:
    cdef const uint8_t[::1] kind
    cdef const uint64_t[:, ::1] step

    def __init__(self, kind, step):
        self.kind, self.step = kind, step

    cdef inline bint next_word(self, const uint8_t* text, int64_t* at, int64_t end,
                               uint64_t* word) noexcept nogil:
        cdef const uint8_t* kind = &self.kind[0]
        cdef const uint64_t* step = &self.step[0, 0]
        cdef int64_t here = at[0], after
        cdef uint32_t point = 0
        cdef uint64_t state
        cdef uint8_t first = GAP
        while first == GAP or first == MARK:
            if here >= end:
                return False
            point = next_point(text, &here)
            first = kind[point]
        state = step[2 * point + 1]
        while here < end:
            after = here
            point = next_point(text, &after)
            if not (kind[point] == LETTER == first or kind[point] == MARK):
                break
            state, here = state * step[2 * point] + step[2 * point + 1], after
        at[0], word[0] = here, state
        return True

    def prefixes(self, const uint8_t[::1] text):
        """The keys of a phrase's first word, first two words, and so on."""
        cdef int64_t at = 0
        cdef uint64_t word = 0, key = 0
        keys = []
        while text.shape[0] and self.next_word(&text[0], &at, text.shape[0], &word):
            key = extended(key, word)
            keys.append(key)
        return keys

    def find_phrases(self, const int64_t[::1] offsets, const uint8_t[::1] data,
                     const uint64_t[::1] keys, const int32_t[::1] phrase):
        """The (row, phrase) of each occurrence.

        `keys` is an open-addressed table of all prefixes, whose home is (key >> 1) mod its
        length, a power of two. `phrase` is -1 where a prefix is not a whole phrase.
        """
        cdef int64_t rows = offsets.shape[0] - 1, row = 0, found = 0, at, needed, i, count, kept
        cdef uint64_t mask = keys.shape[0] - 1, word = 0, key, slot
        cdef uint64_t begun[LONGEST_PHRASE + 2]
        cdef int32_t[:, ::1] hits = np.empty((1024, 2), np.int32)
        while row < rows:
            with nogil:
                while row < rows:
                    at, count, needed = offsets[row], 0, found
                    while self.next_word(&data[0], &at, offsets[row + 1], &word):
                        begun[count], kept = 0, 0
                        for i in range(count + 1):
                            key = extended(begun[i], word)
                            slot = key >> 1 & mask
                            while keys[slot] and keys[slot] != key:
                                slot = slot + 1 & mask
                            if not keys[slot]:
                                continue
                            begun[kept] = key
                            kept += kept < LONGEST_PHRASE
                            if phrase[slot] >= 0:
                                if needed < hits.shape[0]:
                                    hits[needed, 0], hits[needed, 1] = row, phrase[slot]
                                needed += 1
                        count = kept
                    if needed > hits.shape[0]:
                        break
                    found, row = needed, row + 1
            if row < rows:
                grown = np.empty((2 * needed, 2), np.int32)
                grown[:found] = hits[:found]
                hits = grown
        return np.asarray(hits[:found])

    def find_mentions(self, const int64_t[::1] offsets, const uint8_t[::1] data):
        """The row of each @name, and the names' offsets and bytes. An address is no mention."""
        cdef int64_t last = offsets[offsets.shape[0] - 1], signs = 0, at, end, before
        cdef int64_t row = 0, found = 0
        cdef const uint8_t* text = &data[0]
        cdef const uint8_t* sign
        with nogil:
            for at in range(offsets[0], last):
                signs += text[at] == c"@"
        cdef int32_t[::1] rows = np.empty(signs, np.int32)
        cdef int64_t[::1] name_offsets = np.zeros(signs + 1, np.int64)
        cdef uint8_t[::1] names = np.empty(last - offsets[0] + 1, np.uint8)
        at = offsets[0]
        with nogil:
            while (sign := <const uint8_t*>memchr(text + at, c"@", last - at)) != NULL:
                before = sign - text - 1
                at = before + 2
                while offsets[row + 1] < at:
                    row += 1
                if before >= offsets[row]:
                    while text[before] & 0xC0 == 0x80:
                        before -= 1
                    if self.kind[next_point(text, &before)] == LETTER:
                        continue
                end = self.name_end(text, at, offsets[row + 1])
                if end > at:
                    memcpy(&names[name_offsets[found]], text + at, end - at)
                    rows[found], name_offsets[found + 1] = row, name_offsets[found] + end - at
                    found += 1
        return np.asarray(rows[:found]), np.asarray(name_offsets[:found + 1]), np.asarray(names)

    cdef inline int64_t name_end(self, const uint8_t* text, int64_t at, int64_t end) noexcept nogil:
        """A name is a word, or a run of characters of a script without spaces."""
        cdef int64_t after = at
        cdef uint32_t point
        cdef uint8_t first = GAP
        while at < end:
            point = next_point(text, &after)
            if first == GAP:
                first = self.kind[point]
            if first == GAP or first == MARK or self.kind[point] not in (first, MARK):
                break
            at = after
        return at
