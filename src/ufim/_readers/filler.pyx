"""Find the lines that hold no data: blank ones, comments and rows of bare separators."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memchr, memset

from ufim._base.runtime cimport Buffer, append, release
from ufim._data.text_table cimport TextSpan, is_blank, text, trimmed

import numpy as np


def next_content(bytes block, Py_ssize_t start, bytes separators, bint keeps_marked):
    """Return where the first line from `start` on that holds data begins, or the block's end."""
    cdef text at = <text>block + start
    cdef text end = <text>block + len(block)
    cdef text stop
    cdef TextSpan line
    while at < end:
        stop = end_of_line(at, end)
        line = trimmed(at, stop)
        if not is_bare(line, separators, len(separators)):
            if keeps_marked or not is_comment(line, False):
                return at - <text>block
        at = stop + 1
    return len(block)


@cython.final
cdef class RowScanner:
    """Prepares a table's text for a CSV parser, which knows neither comments nor line numbers.

    A line that starts as a comment does, but has a row's `width`, is what `comments` says.
    """

    cdef bytes header
    cdef unsigned char separator
    cdef readonly int64_t n_rows
    cdef readonly int64_t open_quote_line  # of a row whose quoted cell goes on; otherwise 0
    cdef readonly int64_t marked_line  # the first such line, if `comments` is None; otherwise 0
    cdef int64_t width, n_lines
    cdef bint has_header, drops_marked, keeps_marked
    cdef Buffer gaps  # a (row, line) for each row that is not on the line after the one before
    cdef Buffer bare  # for each row of bare separators, the number of rows above it
    cdef int64_t expected_line

    def __cinit__(self, bytes separator, bytes header, int64_t width, comments):
        self.separator, self.header, self.width = separator[0], header, width
        self.has_header = len(header) > 0
        self.drops_marked, self.keeps_marked = comments is True, comments is False

    def __dealloc__(self):
        release(&self.gaps)
        release(&self.bare)

    def scan(self, unsigned char[::1] block):
        """Take the next whole lines, and overwrite those that hold no data with line feeds."""
        cdef text at = &block[0]
        cdef text end = at + block.shape[0]
        cdef text stop
        cdef TextSpan header = TextSpan(<text>self.header, <text>self.header + len(self.header))
        cdef TextSpan line
        cdef bint has_quotes
        with nogil:
            has_quotes = memchr(at, c'"', end - at) != NULL
            while at < end:
                stop = end_of_line(at, end)
                self.n_lines += 1
                line = trimmed(at, stop)
                if self.open_quote_line:
                    self.follow_quotes(at, stop)
                elif is_bare(line, <const char*>&self.separator, 1):
                    if memchr(at, self.separator, stop - at) or line.start < line.stop:
                        append(&self.bare, &self.n_rows, sizeof(int64_t))
                    memset(<void*>at, c"\n", stop - at)
                elif self.is_remark(line) or repeats_header(line, header):
                    memset(<void*>at, c"\n", stop - at)
                else:
                    self.start_row()
                    if has_quotes:
                        self.follow_quotes(at, stop)
                at = stop + 1

    def line_of(self, int64_t row):
        """Return the number of the line on which a row starts."""
        rows, lines = integers(&self.gaps).reshape(-1, 2).T
        gap = rows.searchsorted(row, "right") - 1
        return int(lines[gap] + row - rows[gap])

    def bare_rows(self):
        """Return, for each row of bare separators, how many other rows are above it."""
        return integers(&self.bare)

    cdef inline bint is_remark(self, TextSpan line) noexcept nogil:
        """A row may start with "% fat" or "@ home", so only # marks a line that has cells."""
        cdef int64_t n_cells = 1
        cdef text at = line.start
        if not is_comment(line, False):
            return False
        while at < line.stop:
            n_cells += at[0] == self.separator
            at += 1
        if line.start[0] != c"#":
            return n_cells == 1
        if self.drops_marked or n_cells < self.width:
            return True
        cdef bint is_in_table = self.n_rows or self.has_header
        if n_cells == self.width > 1 and is_in_table and not self.keeps_marked:
            self.marked_line = self.marked_line or self.n_lines
        return not self.keeps_marked

    cdef inline int start_row(self) except -1 nogil:
        if self.n_lines != self.expected_line:
            append(&self.gaps, &self.n_rows, sizeof(int64_t))
            append(&self.gaps, &self.n_lines, sizeof(int64_t))
        self.expected_line = self.n_lines + 1
        self.n_rows += 1
        return 0

    cdef void follow_quotes(self, text start, text stop) noexcept nogil:
        """A quote opens a cell only at its start, and a doubled one does not close it.

        One that follows spaces is moved in front of them, where the parser expects it.
        """
        cdef text at = start
        cdef unsigned char* cell
        while (at := <text>memchr(at, c'"', stop - at)) != NULL:
            if not self.open_quote_line:
                cell = <unsigned char*>at
                while cell > start and (cell - 1)[0] == c" " != self.separator:
                    cell -= 1
                if cell == start or (cell - 1)[0] == self.separator:
                    (<unsigned char*>at)[0] = c" "
                    cell[0] = c'"'
                    self.open_quote_line = self.n_lines
            elif at + 1 < stop and at[1] == c'"':
                at += 1
            else:
                self.open_quote_line = 0
            at += 1


cdef inline text end_of_line(text at, text end) noexcept nogil:
    cdef text stop = <text>memchr(at, c"\n", end - at)
    return end if stop == NULL else stop


cdef inline bint is_bare(TextSpan line, const char* separators, int n_separators) noexcept nogil:
    """Whether a line has nothing but separators, blanks and empty quotes."""
    cdef text at = line.start
    cdef int i
    while at < line.stop:
        if at[0] == c'"' and at + 1 < line.stop and at[1] == c'"':
            at += 1
        elif not is_blank(at[0]):
            for i in range(n_separators):
                if at[0] == separators[i]:
                    break
            else:
                return False
        at += 1
    return True


cdef object integers(const Buffer* buffer):
    return np.frombuffer(buffer.data[:buffer.size] if buffer.size else b"", np.int64)
