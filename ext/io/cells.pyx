"""Splitting delimited text into columns, while keeping each row's line number."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    LF = 10
    CR = 13
    SPACE = 32
    TAB = 9
    QUOTE = 34
    # What a byte can do
    BLANK = 1
    ENDS_CELL = 2
    ENDS_ROW = 4

cpdef enum Comments:  # Which lines that start with # or % are comments
    NONE
    AMONG_TEXT  # those with a blank after the mark, or with one cell: ids may be hashtags
    AMONG_NUMBERS  # also those unlike the rows, or with a digit after the mark
    ALL

cpdef enum Fault:
    NO_FAULT
    WRONG_WIDTH
    OPEN_QUOTE
    SWALLOWED_ROW
    MAYBE_COMMENT

ctypedef struct outline_t:  # A line as if it had no quotes
    int cells, filled
    bint valued  # the probed cell, if it is there, may be a number or a date


cdef inline bint is_plain(const uint8_t* text, uint8_t separator) noexcept nogil:
    """Whether 8 bytes hold no separator and nothing as low as a tab or a line end."""
    cdef uint64_t word, other, ones = 0x0101010101010101ULL
    memcpy(&word, text, 8)
    other = word ^ (ones * separator)
    return ((((word - ones * (CR + 1)) & ~word) | ((other - ones) & ~other)) & (ones << 7)) == 0


cdef class Splitter:
    """Splits one file, block by block. Column c goes to output slots[c], or nowhere if that is -1.

    A space as the separator means any run of spaces and tabs. Rows need at least `fewest`
    cells, and nothing beyond the slots. Cells lose their outer blanks, unless quoted. If `quotes`
    is None, a quoted cell may not span lines that are rows by their width and column `probe`.
    """

    cdef uint8_t role[256]
    cdef uint8_t separator
    cdef const int32_t[::1] slots
    cdef int outputs, fewest, probe
    cdef bint spaced, quoted, wary
    cdef Comments comments
    cdef int64_t skipped_lines
    cdef readonly int64_t line  # of the next row, or of the faulty one
    cdef readonly int cells  # in the faulty row
    cdef readonly Fault fault

    def __init__(self, uint8_t separator, slots, int fewest, Comments comments, quotes, int probe,
                 int64_t line):
        self.slots, self.outputs, self.fewest = slots, slots.max() + 1, fewest
        self.spaced, self.quoted, self.wary = separator == SPACE, quotes is not False, not quotes
        self.separator, self.comments, self.probe, self.line = separator, comments, probe, line
        self.role[SPACE] = self.role[TAB] = BLANK | ENDS_CELL if self.spaced else BLANK
        self.role[CR] = self.role[SPACE]
        self.role[LF] = ENDS_CELL | ENDS_ROW
        if not self.spaced:
            self.role[separator] = ENDS_CELL

    def split(self, const uint8_t[::1] block):
        """The bytes used, each row's line, the outputs' offsets and bytes, and the lines skipped.

        The block must end with a line end. A row that is still inside quotes there is left.
        """
        cdef int64_t size = block.shape[0], most = size // max(2, self.fewest) + 2
        cdef int64_t[:, ::1] offsets = np.empty((self.outputs + 1, most), np.int64)
        cdef uint8_t[:, ::1] data = np.empty((self.outputs + 1, size), np.uint8)
        cdef int64_t[::1] lines = np.empty(most, np.int64)
        cdef const uint8_t* at = &block[0]
        cdef int64_t rows
        offsets[:, 0] = 0
        self.skipped_lines = 0
        with nogil:
            rows = self.split_rows(&at, size, &offsets[0, 0], most, &data[0, 0], &lines[0])
        return (at - &block[0], np.asarray(lines)[:rows], np.asarray(offsets)[:, :rows + 1],
                np.asarray(data), self.skipped_lines)

    cdef int64_t split_rows(self, const uint8_t** start, int64_t size, int64_t* offsets,
                            int64_t most, uint8_t* data, int64_t* lines) noexcept nogil:
        cdef const uint8_t* role = self.role
        cdef const int32_t* slots = &self.slots[0]
        cdef const uint8_t* at = start[0]
        cdef const uint8_t* end = at + size
        cdef const uint8_t* opening
        cdef uint8_t* cell
        cdef uint8_t* out
        cdef uint8_t* kept
        cdef int64_t* offset
        cdef int64_t rows = 0, line = self.line, breaks, slot
        cdef int cells, filled, width = self.slots.shape[0], spare = self.outputs
        cdef bint spaced = self.spaced, quoted = self.quoted
        cdef uint8_t byte, separator = self.separator
        while at < end:
            cells = filled = breaks = 0
            while role[at[0]] & BLANK:
                at += 1
            if at[0] in b"#%" and self.is_comment(at):
                while not role[at[0]] & ENDS_ROW:
                    at += 1
            if self.fault:
                return rows
            while True:
                slot = slots[cells] if cells < width and slots[cells] >= 0 else spare
                offset = offsets + slot * most + rows
                cell = out = kept = data + slot * size + (offset[0] if slot != spare else 0)
                if at[0] == QUOTE and quoted:
                    opening = at
                    at += 1
                    while at < end and (at[0] != QUOTE or at[1] == QUOTE):
                        if at[0] == LF:
                            breaks += 1
                            if self.wary and opening and not self.is_row(opening, cells):
                                opening = NULL
                            if self.wary and opening and at + 1 < end and self.is_row(at + 1, 0):
                                self.fault = SWALLOWED_ROW
                                return rows
                        out[0] = at[0]
                        out += 1
                        at += 1 + (at[0] == QUOTE)
                    if at == end:
                        return rows
                    at += 1
                    kept = out
                while at + 8 <= end and is_plain(at, separator):
                    memcpy(out, at, 8)
                    out, at = out + 8, at + 8
                byte = at[0]
                while not role[byte] & ENDS_CELL:
                    out[0] = byte
                    out += 1
                    at += 1
                    byte = at[0]
                while out > kept and role[(out - 1)[0]] & BLANK:
                    out -= 1
                if cell < kept < out and breaks:  # That last quote opened some other text.
                    self.fault = OPEN_QUOTE
                    return rows
                offset[1] = out - (data + slot * size)
                cells += 1
                if out > cell:
                    filled = cells
                if role[byte] & ENDS_ROW:
                    break
                at += 1
                while role[at[0]] & BLANK:
                    at += 1
                if spaced and role[at[0]] & ENDS_ROW:
                    break
            if not filled:
                self.skipped_lines += 1
            elif cells < self.fewest or filled > width:
                self.fault, self.cells = WRONG_WIDTH, cells
                return rows
            else:
                lines[rows] = line
                rows += 1
            at += 1
            line += 1 + breaks
            start[0], self.line = at, line
        return rows

    cdef outline_t outline(self, const uint8_t* at, int column) noexcept nogil:
        """Of the line from `at`, where this column starts."""
        cdef outline_t found = outline_t(column, 0, True)
        cdef int64_t length, digits
        while True:
            length = digits = 0
            while self.role[at[0]] & BLANK:
                at += 1
            if self.spaced and at[0] == LF:
                return found
            while not self.role[at[0]] & ENDS_CELL:
                length, digits = length + (at[0] > SPACE), digits + (c"0" <= at[0] <= c"9")
                at += 1
            if found.cells == self.probe:
                found.valued = 0 < length <= 3 * digits
            found.cells += 1
            if length:
                found.filled = found.cells
            if at[0] == LF:
                return found
            at += 1

    cdef bint is_row(self, const uint8_t* at, int column) noexcept nogil:
        cdef outline_t found = self.outline(at, column)
        return found.valued and 1 < found.cells == self.slots.shape[0]

    cdef bint is_comment(self, const uint8_t* line) noexcept nogil:
        if self.comments == NONE:
            return False
        if self.comments == ALL or self.role[line[1]] & (BLANK | ENDS_ROW):
            return True
        cdef outline_t found = self.outline(line, 0)
        if self.comments == AMONG_TEXT:
            return found.filled == 1 < self.fewest
        if found.cells != self.slots.shape[0] or found.filled == 1 or c"0" <= line[1] <= c"9":
            return True
        if self.spaced:
            self.fault = MAYBE_COMMENT
        return False


def whole_numbers(const int64_t[::1] offsets, const uint8_t[::1] data):
    """The cells as floats if each is 1 to 18 digits, the commonest times; otherwise None."""
    cdef double[::1] values = np.empty(offsets.shape[0] - 1)
    cdef int64_t row, i
    cdef uint64_t value
    cdef uint8_t digit
    cdef bint plain = True
    with nogil:
        for row in range(values.shape[0]):
            value, plain = 0, 0 < offsets[row + 1] - offsets[row] <= 18
            for i in range(offsets[row], offsets[row + 1] if plain else 0):
                digit = data[i] - 48
                value, plain = value * 10 + digit, plain & (digit < 10)
            if not plain:
                break
            values[row] = <int64_t>value
    return np.asarray(values) if plain else None
