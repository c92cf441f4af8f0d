"""Find the lines that hold no data: blank ones, comments and rows of bare separators."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memchr, memset

from ufim._data.text_table cimport TextSpan, end_of_line, is_blank, span_of, text, trimmed


def is_marked(bytes line):
    """Return whether a line, which is trimmed and not empty, starts as a comment does."""
    return is_comment(span_of(line), False)


@cython.final
cdef class RowScanner:
    """Prepares a table's text for a CSV parser, which knows neither comments nor line numbers.

    A line that starts as a comment does, but has a row's `width`, is what `comments` says.
    """

    cdef bytes header
    cdef object comments
    cdef unsigned char separator
    cdef int64_t width, n_lines
    cdef dict next_lines  # for each row that follows a line without a row, its own line
    cdef readonly int64_t n_rows
    cdef readonly int64_t open_quote_line  # of a row whose quoted cell goes on; otherwise 0
    cdef readonly int64_t marked_line  # the first such line, if `comments` is None; otherwise 0
    cdef readonly list bare_rows  # for each row of bare separators, the number of rows above it

    def __cinit__(self, dialect):
        self.separator = ord(dialect.layout.separator or ",")
        self.header, self.width = dialect.header_line.encode(), len(dialect.names)
        self.comments, self.next_lines, self.bare_rows = dialect.layout.comments, {0: 1}, []

    def scan(self, unsigned char[::1] block):
        """Take the next whole lines, and overwrite those that hold no data with line feeds."""
        cdef text at = &block[0]
        cdef text end = at + block.shape[0]
        cdef bint has_quotes = memchr(at, c'"', end - at) != NULL
        while at < end:
            stop = end_of_line(at, end)
            self.n_lines += 1
            if self.open_quote_line or self.is_filler(at, stop):
                self.next_lines[self.n_rows] = self.n_lines + 1
                if not self.open_quote_line:
                    memset(<void*>at, c"\n", stop - at)
            else:
                self.n_rows += 1
            if has_quotes:
                self.follow_quotes(at, stop)
            at = stop + 1

    def line_of(self, row):
        """Return the number of the line on which a row starts."""
        known = max([start for start in self.next_lines if start <= row])
        return self.next_lines[known] + row - known

    cdef inline bint is_filler(self, text start, text stop) except -1:
        cdef TextSpan line = trimmed(start, stop)
        if is_bare(line, self.separator):
            if line.start < line.stop or memchr(start, self.separator, stop - start):
                self.bare_rows.append(self.n_rows)
            return True
        if is_comment(line, False):
            return self.is_remark(line.start[: line.stop - line.start])
        return repeats_header(line, span_of(self.header))

    cdef bint is_remark(self, bytes line) except -1:
        """A row may start with "% fat" or "@ home", so only # marks a line that has cells."""
        n_cells = line.count(self.separator) + 1
        if not line.startswith(b"#"):
            return n_cells == 1
        if self.comments is None and n_cells == self.width > 1 and (self.n_rows or self.header):
            self.marked_line = self.marked_line or self.n_lines
        return self.comments is not False or n_cells < self.width or line == self.header

    cdef void follow_quotes(self, text start, text stop) noexcept:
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


cdef inline bint is_bare(TextSpan line, unsigned char separator) noexcept:
    """Return whether a line has nothing but separators, blanks and empty quotes."""
    cdef text at = line.start
    while at < line.stop:
        if at[0] == c'"' and at + 1 < line.stop and at[1] == c'"':
            at += 1
        elif at[0] != separator and not is_blank(at[0]):
            return False
        at += 1
    return True
