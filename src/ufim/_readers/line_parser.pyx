"""The parser of every format that has one transaction on each line."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memchr

from ufim._base.runtime cimport Buffer, append, release
from ufim._data.csr cimport Builder
from ufim._data.decimals cimport parse_decimal
from ufim._data.key_table cimport FIRST_SLOTS, resize_table
from ufim._data.text_table cimport (
    TextSpan, TextTable, append_text, code_of_text, end_of_line, free_table, is_blank, last_before,
    span_of, stored, text, trimmed,
)
from ufim._readers.filler cimport is_comment, repeats_header

from ufim._data.labels import unquoted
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
    cdef bytes header_text
    cdef TextSpan header
    cdef TextTable table
    cdef Buffer id_texts, row_lines
    cdef int64_t line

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
        self.header_text = dialect.header_line.encode()
        self.header, self.line = span_of(self.header_text), 0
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
        if line.start == line.stop or is_comment(line, self.any_comment):
            return 0
        if repeats_header(line, self.header):
            return 0
        if self.has_ids and not self.ids_come_last:
            start = line.start
            if not self.next_field(&line, &field):
                return 0
            if field.start != start:
                self.fail(b"id", TextSpan(start, line.stop))
            append_text(&self.id_texts, field)
        elif self.has_ids:
            bar = find(line, c"|")
            if bar == NULL:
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
        if self.n_entries > first or self.has_ids:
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
            if at[0] == c'"':
                at = after_quotes(at, line.stop)
                if at == NULL:
                    self.fail(b"quote", TextSpan(field.start, line.stop))
            while at < line.stop and not self.ends_field[at[0]]:
                at += 1
            line.start = at
            field.stop = at
            while is_blank(last_before(field.stop)):
                field.stop -= 1
            if not (field.start[0] == c'"' and field.stop - field.start == 2):
                return True

    cdef inline int parse_entry(self, TextSpan field, TextSpan* line) except -1 nogil:
        cdef TextSpan value, following
        cdef unsigned char mark = c":" if self.style == PAIRS else c"("
        if field.start[0] == c'"' and after_quotes(field.start, field.stop) == field.stop:
            field = TextSpan(field.start + 1, field.stop - 1)
        value = TextSpan(field.stop, field.stop)
        while value.start > field.start and last_before(value.start) != mark:
            value.start -= 1
        if value.start <= field.start + 1:
            self.fail(b"entry", field)
        cdef TextSpan label = trimmed(field.start, value.start - 1)
        if self.style == SPMF:
            if last_before(value.stop) != c")":
                self.fail(b"entry", field)
            value.stop -= 1
        elif value.start == value.stop and self.blank_separated:
            # "a: 0.5" has a blank after the colon; in "a: b:0.5" the probability is missing.
            following = line[0]
            if self.next_field(&following, &value) and not find(value, c":"):
                line[0] = following
            else:
                value.start = value.stop
        return self.add(label, self.probability(trimmed(value.start, value.stop), label))

    cdef int parse_pami(self, TextSpan line) except -1 nogil:
        cdef TextSpan items, values, label, value
        cdef text colon = find(line, c":")
        if colon == NULL:
            values = line
            return self.fail(b"entry", line) if self.next_field(&values, &value) else 0
        items, values = TextSpan(line.start, colon), TextSpan(colon + 1, line.stop)
        colon = find(values, c":")
        if colon != NULL:
            self.probability(trimmed(values.start, colon), items)  # the total, which we only check
            values.start = colon + 1
        while self.next_field(&items, &label):
            if not self.next_field(&values, &value):
                self.fail(b"count", line)
            self.add(label, self.probability(value, label))
        if self.next_field(&values, &value):
            self.fail(b"count", line)
        return 0

    cdef inline double probability(self, TextSpan value, TextSpan label) except? -1 nogil:
        cdef double p
        if parse_decimal(value, &p):
            return p
        with gil:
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
        at = find(TextSpan(at + 1, stop), c'"')
        if at == NULL:
            break
        at += 1
    return at


cdef str decoded(TextSpan span):
    return (<const char*>span.start)[:span.stop - span.start].decode("utf-8", "replace")
