"""The parser of every format that has one transaction on each line."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, strtod
from libc.string cimport memchr, memcmp, strlen

from ufim._data.builder cimport Builder
from ufim._data.key_table cimport resize_table
from ufim._data.text_table cimport (
    Span, Store, TextTable, append, append_text, code_of_text, free_table, is_blank, last_before,
    stored, text, trimmed,
)

from ufim._data.tables.cells import NotANumber, number

cdef enum Style:
    BASKETS  # a b
    PAIRS  # a:0.5 b:0.2
    SPMF  # a(0.5) b(0.2)
    PAMI  # a b:0.5 0.2, or a b:total:0.5 0.2

cdef enum:
    MAX_DIGITS = 19  # as many as always fit in 64 bits

cdef double[23] POWERS_OF_TEN = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
]


class BadLine(ValueError):
    """Its arguments are the line's number, the kind of fault, and the text at fault."""


@cython.final
cdef class LineParser(Builder):
    """Encodes labels in order of first appearance, and leaves the checks of values to `tidy`.

    An empty `separator` means runs of blanks. `any_comment` makes a comment of every line that
    starts with #, % or @; otherwise a blank or the same mark must follow, so #tag is an item.
    """

    cdef Style style
    cdef bint timestamps, any_comment, blank_separated
    cdef bint[256] ends_field
    cdef TextTable table
    cdef Store stamp_store, line_store
    cdef int64_t line

    def __cinit__(self, *_sizes):
        resize_table(&self.table.keys, 256)

    def __dealloc__(self):
        free_table(&self.table)
        free(self.stamp_store.content)
        free(self.line_store.content)

    def configure(self, str style, bytes separator, bint timestamps, bint any_comment):
        """Set the dialect, before the first block."""
        self.style = <Style><int>("baskets", "pairs", "spmf", "pami").index(style)
        self.timestamps, self.any_comment = timestamps, any_comment
        self.blank_separated = not separator
        for byte in separator or b" \t":
            self.ends_field[byte] = True

    def feed(self, bytes block):
        """Parse whole lines, each ended by a line feed or by the end of the block."""
        cdef text at = block
        cdef text end = at + len(block)
        cdef text stop
        cdef int64_t most
        with nogil:
            while at < end:
                stop = <text>memchr(at, c"\n", end - at)
                stop = end if stop == NULL else stop
                most = (stop - at) // 2 + 1  # an entry takes a byte and a separator
                if self.n_rows >= self.row_capacity or self.n_entries + most > self.entry_capacity:
                    with gil:
                        self.reserve(1, most)
                self.line += 1
                self.parse_line(trimmed(at, stop))
                at = stop + 1

    @property
    def n_labels(self):
        return self.table.keys.n_keys

    def labels(self):
        """Return the labels as they were written, in order of their codes, packed."""
        return stored(&self.table.texts)

    def stamps(self):
        """Return each transaction's first field, packed, if timestamps were asked for."""
        return stored(&self.stamp_store)

    def line_of(self, int64_t row):
        """Return the number of the line that holds a transaction."""
        if not 0 <= row < self.n_rows:
            raise IndexError(row)
        return (<int64_t*>self.line_store.content)[row]

    cdef int parse_line(self, Span line) except -1 nogil:
        cdef Span field
        cdef int64_t first = self.n_entries
        if line.start == line.stop or is_comment(line, self.any_comment):
            return 0
        if self.timestamps:
            if not self.next_field(&line, &field):
                return 0
            append_text(&self.stamp_store, field)
        if self.style == PAMI:
            self.parse_pami(line)
        else:
            while self.next_field(&line, &field):
                if self.style == BASKETS:
                    self.add(field, 1)
                else:
                    self.parse_entry(field, &line)
        if self.n_entries > first or self.timestamps:
            append(&self.line_store, &self.line, sizeof(int64_t))
            self.n_rows += 1
            self.indptr[self.n_rows] = self.n_entries
        return 0

    cdef inline int next_field(self, Span* line, Span* field) except -1 nogil:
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
                    self.fail(b"quote", Span(field.start, line.stop))
            while at < line.stop and not self.ends_field[at[0]]:
                at += 1
            line.start = at
            field.stop = at
            while is_blank(last_before(field.stop)):
                field.stop -= 1
            if not (field.start[0] == c'"' and field.stop - field.start == 2):
                return True

    cdef inline int parse_entry(self, Span field, Span* line) except -1 nogil:
        cdef Span value, following
        cdef unsigned char mark = c":" if self.style == PAIRS else c"("
        if field.start[0] == c'"' and after_quotes(field.start, field.stop) == field.stop:
            field = Span(field.start + 1, field.stop - 1)
        value = Span(field.stop, field.stop)
        while value.start > field.start and last_before(value.start) != mark:
            value.start -= 1
        if value.start <= field.start + 1:
            self.fail(b"entry", field)
        cdef Span label = trimmed(field.start, value.start - 1)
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

    cdef int parse_pami(self, Span line) except -1 nogil:
        cdef Span items, values, label, value
        cdef text colon = find(line, c":")
        if colon == NULL:
            values = line
            return self.fail(b"entry", line) if self.next_field(&values, &value) else 0
        items, values = Span(line.start, colon), Span(colon + 1, line.stop)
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

    cdef inline double probability(self, Span value, Span label) except? -1 nogil:
        cdef double p
        if parse_decimal(value, &p):
            return p
        with gil:
            try:
                return number(decoded(value))
            except NotANumber:
                raise BadLine(self.line, "number", decoded(label), decoded(value)) from None

    cdef inline int add(self, Span label, double p) except -1 nogil:
        self.indices[self.n_entries] = code_of_text(&self.table, label)
        self.data[self.n_entries] = p
        self.n_entries += 1
        return 0

    cdef int fail(self, const char* kind, Span culprit) except -1 nogil:
        with gil:
            raise BadLine(self.line, kind.decode("ascii"), decoded(culprit))


cdef inline text find(Span span, unsigned char byte) noexcept nogil:
    return <text>memchr(span.start, byte, span.stop - span.start)


cdef inline bint is_comment(Span line, bint any_comment) noexcept nogil:
    cdef unsigned char mark = line.start[0]
    if mark != c"#" and mark != c"%" and mark != c"@":
        return mark == c"`" and starts_with(line, b"```")
    return (
        any_comment
        or line.stop - line.start == 1
        or is_blank(line.start[1])
        or line.start[1] == mark
        or starts_with(line, b"@ITEM=")
        or starts_with(line, b"@CONVERTED_")
    )


cdef inline bint starts_with(Span line, const char* prefix) noexcept nogil:
    cdef Py_ssize_t size = strlen(prefix)
    return line.stop - line.start >= size and memcmp(line.start, prefix, size) == 0


cdef text after_quotes(text at, text stop) noexcept nogil:
    """Step over a quoted text, in which a doubled quote stands for one; NULL if it is open."""
    while at < stop and at[0] == c'"':
        at = find(Span(at + 1, stop), c'"')
        if at == NULL:
            break
        at += 1
    return at


cdef inline bint parse_decimal(Span span, double* result) noexcept nogil:
    """Convert an unsigned decimal, correctly rounded; leave rarer spellings to the caller."""
    cdef text at = span.start, first
    cdef uint64_t digits = 0
    cdef int64_t n_digits = 0, scale = 0, exponent = 0
    cdef bint after_point = False, negative = False
    while at < span.stop:
        if c"0" <= at[0] <= c"9":
            digits = digits * 10 + (at[0] - c"0")
            n_digits += n_digits > 0 or digits > 0
            scale -= after_point
        elif (at[0] == c"." or at[0] == c",") and not after_point:
            after_point = True
        else:
            break
        at += 1
    if at - span.start == after_point or n_digits > MAX_DIGITS:
        return False
    if at < span.stop:
        if at[0] != c"e" and at[0] != c"E":
            return False
        at += 1
        if at < span.stop and (at[0] == c"-" or at[0] == c"+"):
            negative = at[0] == c"-"
            at += 1
        first = at
        while at < span.stop and c"0" <= at[0] <= c"9" and at - first < 4:
            exponent = exponent * 10 + (at[0] - c"0")
            at += 1
        if at == first or at < span.stop:
            return False
        scale += -exponent if negative else exponent
    if digits <= 1ULL << 53 and -22 <= scale <= 0:
        # Both operands are exact, so the one division rounds correctly (Clinger 1990).
        result[0] = <double><int64_t>digits / POWERS_OF_TEN[-scale]
    elif scale <= 0:
        result[0] = scaled_down(digits, -scale)
    else:
        return False
    return True


cdef double scaled_down(uint64_t digits, uint64_t places) noexcept nogil:
    # Spelled without a decimal point, which strtod would read by the locale.
    cdef char[48] spelled
    spelled[47] = 0
    cdef char* at = spell_backwards(&spelled[47], places) - 2
    at[0], at[1] = c"e", c"-"
    return strtod(spell_backwards(at, digits), NULL)


cdef inline char* spell_backwards(char* at, uint64_t value) noexcept nogil:
    while True:
        at -= 1
        at[0] = c"0" + <char>(value % 10)
        value //= 10
        if value == 0:
            return at


cdef str decoded(Span span):
    return (<const char*>span.start)[:span.stop - span.start].decode("utf-8", "replace")
