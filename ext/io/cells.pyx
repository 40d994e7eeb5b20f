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

cpdef enum Comments:
    NONE  # no line is a comment
    SPACED  # those that start with # or % and then a blank
    MARKED  # all that start with # or %

cpdef enum Fault:
    NO_FAULT
    WRONG_WIDTH
    OPEN_QUOTE


cdef inline bint is_plain(const uint8_t* text, uint8_t separator) noexcept nogil:
    """Whether 8 bytes hold no separator and nothing as low as a tab or a line end."""
    cdef uint64_t word, other, ones = 0x0101010101010101ULL
    memcpy(&word, text, 8)
    other = word ^ (ones * separator)
    return ((((word - ones * (CR + 1)) & ~word) | ((other - ones) & ~other)) & (ones << 7)) == 0


cpdef bint is_error_value(const uint8_t* text) noexcept nogil:
    """Whether text starts as a spreadsheet's #N/A, #REF! or #DIV/0!, and so is no comment."""
    cdef int end = 1
    if text[0] != c"#":
        return False
    while c"A" <= text[end] <= c"Z" or text[end] in b"/0":
        end += 1
    return end > 3 and (text[end] in b"!?" or (end == 4 and text[2] == c"/"))


cdef class Splitter:
    """Splits one file, block by block. Column c goes to output slots[c], or nowhere if that is -1.

    A space as the separator means any run of spaces and tabs. Rows need at least `fewest`
    cells, and nothing beyond the slots. Cells lose their outer blanks, unless quoted.
    """

    cdef uint8_t role[256]
    cdef uint8_t separator
    cdef const int32_t[::1] slots
    cdef int outputs, fewest
    cdef bint spaced, quoted
    cdef Comments comments
    cdef readonly int64_t line  # of the next row, or of the faulty one
    cdef readonly int64_t skipped_lines
    cdef readonly int cells  # in the faulty row
    cdef readonly Fault fault

    def __init__(self, uint8_t separator, slots, int fewest, Comments comments, bint quoted,
                 int64_t line):
        self.slots, self.outputs, self.fewest = slots, slots.max() + 1, fewest
        self.spaced, self.quoted = separator == SPACE, quoted
        self.separator, self.comments, self.line = separator, comments, line
        self.role[SPACE] = self.role[TAB] = BLANK | ENDS_CELL if self.spaced else BLANK
        self.role[LF] = self.role[CR] = ENDS_CELL | ENDS_ROW
        if not self.spaced:
            self.role[separator] = ENDS_CELL

    def split(self, const uint8_t[::1] block):
        """The bytes used, each row's line, and the outputs' offsets and bytes.

        The block must end with a line end. A row that is still inside quotes there is left.
        """
        cdef int64_t size = block.shape[0], most = size // max(2, self.fewest) + 2
        cdef int64_t[:, ::1] offsets = np.empty((self.outputs + 1, most), np.int64)
        cdef uint8_t[:, ::1] data = np.empty((self.outputs + 1, size), np.uint8)
        cdef int64_t[::1] lines = np.empty(most, np.int64)
        cdef const uint8_t* at = &block[0]
        cdef int64_t rows
        offsets[:, 0] = 0
        with nogil:
            rows = self.split_rows(&at, size, &offsets[0, 0], most, &data[0, 0], &lines[0])
        return (at - &block[0], np.asarray(lines)[:rows], np.asarray(offsets)[:, :rows + 1],
                np.asarray(data))

    cdef int64_t split_rows(self, const uint8_t** start, int64_t size, int64_t* offsets,
                            int64_t most, uint8_t* data, int64_t* lines) noexcept nogil:
        cdef const uint8_t* role = self.role
        cdef const int32_t* slots = &self.slots[0]
        cdef const uint8_t* at = start[0]
        cdef const uint8_t* end = at + size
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
            while True:
                slot = slots[cells] if cells < width and slots[cells] >= 0 else spare
                offset = offsets + slot * most + rows
                cell = out = kept = data + slot * size + (offset[0] if slot != spare else 0)
                if at[0] == QUOTE and quoted:
                    at += 1
                    while at < end and (at[0] != QUOTE or at[1] == QUOTE):
                        breaks += at[0] == LF or (at[0] == CR and at + 1 < end and at[1] != LF)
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
            at += 1 + (at[0] == CR and at + 1 < end and at[1] == LF)
            line += 1 + breaks
            start[0], self.line = at, line
        return rows

    cdef inline bint is_comment(self, const uint8_t* line) noexcept nogil:
        if self.comments == MARKED:
            return not is_error_value(line)
        return self.comments == SPACED and self.role[line[1]]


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
