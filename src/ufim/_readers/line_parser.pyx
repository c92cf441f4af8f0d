"""The native passes over a text's lines.

`LineParser` reads every format that has one transaction on each line, and `RowScanner` prepares a
table for Arrow's parser. Both pass over blank lines, comments and a header that comes again.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcmp, memset, strlen

from ufim._base.runtime cimport Buffer, append, release
from ufim._data.csr cimport Builder
from ufim._data.decimals cimport parse_decimal
from ufim._data.key_table cimport FIRST_SLOTS, resize_table
from ufim._data.text_table cimport (
    TextSpan, TextTable, append_text, code_of_text, end_of_line, free_table, is_blank, last_before,
    span_of, stored, text, trimmed,
)

from ufim._data.labels import unquoted
from ufim._data.layout import Reading, UnclearLayout
from ufim._data.tables.cell_parser import number_in

cdef enum Style:
    BASKETS  # a b
    PAIRS  # a:0.5 b:0.2
    SPMF  # a(0.5) b(0.2)
    PAMI  # a b:0.5 0.2, or a b:total:0.5 0.2


class BadLine(ValueError):
    """Its arguments are the line's number, the kind of fault, and the text at fault."""


@cython.final
cdef class LineParser(Builder):
    """Encodes labels in order of first appearance, and leaves the checks of values to `tidy`."""

    cdef Style style
    cdef bint any_comment, blank_separated, has_ids, ids_come_last  # 1001 a b, or else a b|1001
    cdef bint[256] ends_field
    cdef bytes heading  # which `header` points into
    cdef TextSpan header
    cdef TextTable table
    cdef Buffer id_texts, row_lines
    cdef int64_t line, n_ignored  # of each line's first cells

    def __cinit__(self):
        resize_table(&self.table.keys, FIRST_SLOTS)

    def __dealloc__(self):
        free_table(&self.table)
        release(&self.id_texts)
        release(&self.row_lines)

    def start_file(self, dialect, bytes separator):
        """Set the dialect of the blocks that follow, and count their lines from 1.

        A space as `separator` means runs of blanks.
        """
        self.style = <Style><int>("baskets", "pairs", "spmf", "pami").index(dialect.layout.format)
        self.has_ids, self.ids_come_last = dialect.layout.timestamps, dialect.ids_come_last
        self.any_comment, self.blank_separated = dialect.any_comment, separator == b" "
        self.heading, self.n_ignored = dialect.header_line.encode(), len(dialect.layout.ignore)
        self.header, self.line = span_of(self.heading), 0
        for byte in range(256):
            self.ends_field[byte] = byte in (b" \t" if self.blank_separated else separator)

    def feed(self, bytes block):
        """Parse whole lines, and return the number of distinct labels so far."""
        cdef text at = block
        cdef text end = at + len(block)
        cdef int64_t most
        if self.n_rows == 0:  # for a large file, this is enough room to be laid on huge pages
            self.reserve(len(block) // 2, len(block))
        with nogil:
            while at < end:
                stop = end_of_line(at, end)
                most = (stop - at) // 2 + 1  # an entry takes a byte and a separator
                if self.n_rows >= self.row_capacity or self.n_entries + most > self.entry_capacity:
                    with gil:
                        self.reserve(1, most)
                self.line += 1
                self.parse_line(trimmed(at, stop))
                at = stop + 1
        return self.table.keys.n_keys

    def labels(self):
        """Return the labels as they were written, in order of their codes, packed."""
        return stored(&self.table.texts)

    def ids(self):
        """Return each transaction's id as it was written, packed."""
        return stored(&self.id_texts)

    def line_of(self, int64_t row):
        """Return the number of the line that holds a transaction."""
        if not 0 <= row < self.n_rows:
            raise IndexError(row)
        return (<int64_t*>self.row_lines.data)[row]

    cdef int parse_line(self, TextSpan line) except -1 nogil:
        cdef TextSpan field
        cdef int64_t first = self.n_entries
        if is_comment(line, self.any_comment) or repeats_header(line, self.header):
            return 0
        for _ in range(self.n_ignored):
            self.next_field(&line, &field)
        if self.has_ids and not self.ids_come_last:
            start = line.start
            if not self.next_field(&line, &field):
                return 0
            if field.start != start:
                self.fail(b"id", TextSpan(start, line.stop))
            append_text(&self.id_texts, field)
        elif self.has_ids:
            if (bar := find(line, c"|")) == NULL:
                self.fail(b"id", line)
            append_text(&self.id_texts, trimmed(bar + 1, line.stop))
            line.stop = bar
        if self.style == PAMI:
            self.parse_pami(line)
        while self.style != PAMI and self.next_field(&line, &field):
            if self.style == BASKETS:
                self.add(field, 1)
            else:
                self.parse_entry(field, &line)
        if self.n_entries > first or self.has_ids or self.n_ignored:
            append(&self.row_lines, &self.line, sizeof(int64_t))
            self.n_rows += 1
            self.indptr[self.n_rows] = self.n_entries
        return 0

    cdef inline int next_field(self, TextSpan* line, TextSpan* field) except -1 nogil:
        """Take the next field that is not empty off the line, and return whether there was one."""
        cdef text at = line.start
        while True:
            while at < line.stop and (self.ends_field[at[0]] or is_blank(at[0])):
                at += 1
            if at == line.stop:
                line.start = at
                return False
            field.start = at
            if at[0] == c'"' and (at := after_quotes(at, line.stop)) == NULL:
                self.fail(b"quote", TextSpan(field.start, line.stop))
            while at < line.stop and not self.ends_field[at[0]]:
                at += 1
            line.start, field[0] = at, trimmed(field.start, at)
            if not (field.start[0] == c'"' and field.stop - field.start == 2):
                return True

    cdef inline int parse_entry(self, TextSpan field, TextSpan* line) except -1 nogil:
        cdef TextSpan value, following, rest
        cdef unsigned char mark = c":" if self.style == PAIRS else c"("
        if field.start[0] == c'"' and after_quotes(field.start, field.stop) == field.stop:
            field = TextSpan(field.start + 1, field.stop - 1)
        value = TextSpan(field.stop, field.stop)
        while value.start > field.start and last_before(value.start) != mark:
            value.start -= 1
        if value.start <= field.start + 1 or (mark == c"(" and last_before(value.stop) != c")"):
            self.fail(b"entry", field)
        cdef TextSpan label = trimmed(field.start, value.start - 1)
        if self.style == SPMF:
            value.stop -= 1
        elif value.start == value.stop and self.blank_separated:
            # "a: 0.5" has a blank after the colon; in "a: b:0.5" the probability is missing.
            rest = line[0]
            if self.next_field(&rest, &following) and not find(following, c":"):
                line[0], value = rest, following
        return self.add(label, self.probability(trimmed(value.start, value.stop), label))

    cdef int parse_pami(self, TextSpan line) except -1 nogil:
        cdef TextSpan items, values, label, value
        cdef text colon = find(line, c":")
        if colon == NULL:
            values = line
            return self.fail(b"entry", line) if self.next_field(&values, &value) else 0
        items, values = TextSpan(line.start, colon), TextSpan(colon + 1, line.stop)
        if (colon := find(values, c":")) != NULL:
            self.probability(trimmed(values.start, colon), items)  # the total, which we only check
            values.start = colon + 1
        while self.next_field(&items, &label):
            if not self.next_field(&values, &value):
                self.fail(b"count", line)
            self.add(label, self.probability(value, label))
        return self.fail(b"count", line) if self.next_field(&values, &value) else 0

    cdef inline double probability(self, TextSpan value, TextSpan label) except? -1 nogil:
        cdef double p
        return p if parse_decimal(value, &p) else self.word_value(value, label)

    cdef double word_value(self, TextSpan value, TextSpan label) except? -1 with gil:
        """This is apart, since a function with Python's objects takes the GIL at every call."""
        number = number_in(unquoted(decoded(value)))
        if number is None:
            raise BadLine(self.line, "number", decoded(label), decoded(value))
        return number

    cdef inline int add(self, TextSpan label, double p) except -1 nogil:
        self.indices[self.n_entries] = code_of_text(&self.table, label)
        self.data[self.n_entries] = p
        self.n_entries += 1
        return 0

    cdef int fail(self, const char* kind, TextSpan culprit) except -1 nogil:
        with gil:
            raise BadLine(self.line, kind.decode("ascii"), decoded(culprit))


cdef inline text find(TextSpan span, unsigned char byte) noexcept nogil:
    return <text>memchr(span.start, byte, span.stop - span.start)


cdef text after_quotes(text at, text stop) noexcept nogil:
    """Step over a quoted text, in which a doubled quote stands for one; NULL if it is open."""
    while at < stop and at[0] == c'"':
        if (at := find(TextSpan(at + 1, stop), c'"')) == NULL:
            break
        at += 1
    return at


cdef str decoded(TextSpan span):
    return (<const char*>span.start)[:span.stop - span.start].decode("utf-8", "replace")


def is_marked(bytes line):
    """Return whether a trimmed line starts as a comment does."""
    return is_comment(span_of(line), False)


@cython.final
cdef class RowScanner:
    """Prepares a table's text for a CSV parser, which knows neither comments nor line numbers.

    A line that starts as a comment does, but has a row's `width`, is what `comments` says.
    """

    cdef object heading, comments  # `header` points into `heading`
    cdef TextSpan header
    cdef unsigned char separator
    cdef int64_t width, n_lines
    cdef dict next_lines  # for each row that follows a line without a row, its own line
    cdef readonly int64_t n_rows
    cdef readonly int64_t open_quote_line  # of a row whose quoted cell goes on; otherwise 0
    cdef readonly list bare_rows  # for each row of bare separators, the number of rows above it

    def __cinit__(self, dialect):
        self.heading, self.width = dialect.header_line.encode(), len(dialect.names)
        self.header = span_of(self.heading)
        self.separator = ord(dialect.layout.separator or ",")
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
        return repeats_header(line, self.header)

    cdef bint is_remark(self, bytes line) except -1:
        """A row may start with "% fat" or "@ home", so only # marks a line that has cells."""
        n_cells = line.count(self.separator) + 1
        if not line.startswith(b"#"):
            return n_cells == 1
        if self.comments is None and n_cells == self.width > 1 and (self.n_rows or self.heading):
            readings = [Reading("such lines are rows", {"comments": False})]
            readings.append(Reading("they are comments", {"comments": True}))
            raise UnclearLayout(f"line {self.n_lines} may be a comment or a row", readings)
        return self.comments is not False or n_cells < self.width or line == self.heading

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


cdef inline bint is_comment(TextSpan line, bint any_comment) noexcept nogil:
    """Whether a trimmed line is a comment, or empty. Without `any_comment`, #tag is an item."""
    cdef TextSpan rest = TextSpan(line.start + 1, line.stop)
    if line.start == line.stop or line.start[0] not in b"#%@":
        return line.start == line.stop or (line.start[0] == c"`" and starts_with(line, b"```"))
    if any_comment or rest.start == rest.stop or starts_with(rest, b"\xc2\xa0"):  # a no-break space
        return True
    if is_blank(rest.start[0]) or rest.start[0] == line.start[0]:
        return True
    return starts_with(line, b"@ITEM=") or starts_with(line, b"@CONVERTED_")


cdef inline bint repeats_header(TextSpan line, TextSpan header) noexcept nogil:
    """Files that were joined leave their headers behind, each perhaps with a byte-order mark."""
    if line.start[0] == 0xEF and starts_with(line, b"\xef\xbb\xbf"):
        line.start += 3
    cdef bint is_as_long = line.stop - line.start == header.stop - header.start > 0
    return is_as_long and memcmp(line.start, header.start, line.stop - line.start) == 0


cdef inline bint starts_with(TextSpan line, const char* prefix) noexcept nogil:
    cdef Py_ssize_t size = strlen(prefix)
    return line.stop - line.start >= size and memcmp(line.start, prefix, size) == 0
