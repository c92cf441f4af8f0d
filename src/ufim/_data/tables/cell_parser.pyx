"""Read texts as numbers: decimals with a point or a comma, and words such as yes and NA."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memchr, memcmp

from ufim._base.runtime cimport WorkMeter, count_work, new_meter
from ufim._data.decimals cimport DECIMAL, LONG_DECIMAL, NO_DECIMAL, Spelling, parse_decimal
from ufim._data.text_table cimport TextSpan, last_before, text, trimmed

MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None")
_WORDS = {
    **dict.fromkeys(map(str.lower, MISSING_WORDS), NAN),
    **dict.fromkeys(("true", "yes"), 1.0),
    **dict.fromkeys(("false", "no"), 0.0),
    **dict.fromkeys(("inf", "+inf", "infinity"), INFINITY),
    "-inf": -INFINITY,
}

ctypedef fused offset:
    int32_t
    int64_t

cdef enum:
    MOST_WORDS = 32
    LONGEST_WORD = 8
    CYCLES_PER_CELL = 30

# The words that stand for a number, such as "yes" and "NA", each as the key that `key_of` gives.
cdef int64_t[MOST_WORDS] word_keys
cdef double[MOST_WORDS] word_values
cdef int n_words = len(_WORDS)


cdef inline int64_t key_of(TextSpan cell) noexcept nogil:
    """Pack a text of up to LONGEST_WORD bytes, in lower case."""
    cdef unsigned long long key = 0
    cdef text at = cell.start
    while at < cell.stop:
        key = key << 8 | (at[0] | 0x20 if c"A" <= at[0] <= c"Z" else at[0])
        at += 1
    return <int64_t>key


cdef learn_words():
    cdef bytes word
    for at, (spelled, value) in enumerate(_WORDS.items()):
        word = spelled.encode()
        word_keys[at] = key_of(TextSpan(<text>word, <text>word + len(word)))
        word_values[at] = value


learn_words()


def number_in(str cell):
    """Return a text's value: NaN if it says that it is missing, and None if it is no number."""
    cdef bytes encoded = cell.encode(errors="replace")
    cdef double value
    return value if parse_rarer(unpadded(encoded, len(encoded)), &value) else None


def is_meant_as_number(str cell):
    """Return whether a text is written with digits as a number is, or as 50% and <0.01 are."""
    cdef bytes encoded = cell.encode(errors="replace")
    return is_near_miss(unpadded(encoded, len(encoded)))


def parse_numbers(const offset[::1] offsets, const unsigned char[::1] content, double[::1] values):
    """Write the value of each text of an Arrow string array; NaN if it is missing or no number.

    Returns the position of the first that is no number, or -1; and whether any such looks like
    one, as 50% does.
    """
    cdef text base = &content[0] if content.shape[0] else <text>b""
    cdef Py_ssize_t i, first_word = -1
    cdef bint has_near_miss = False
    cdef TextSpan cell
    cdef WorkMeter meter = new_meter()
    with nogil:
        for i in range(min(offsets.shape[0] - 1, values.shape[0])):
            count_work(&meter, CYCLES_PER_CELL)
            if not 0 <= offsets[i] <= offsets[i + 1] <= content.shape[0]:
                with gil:
                    raise ValueError("an Arrow string array has invalid offsets")
            cell = TextSpan(base + offsets[i], base + offsets[i + 1])
            if parse_decimal(cell, &values[i]) == DECIMAL:
                continue
            cell = unpadded(cell.start, cell.stop - cell.start)
            if not parse_rarer(cell, &values[i]):
                values[i] = NAN
                first_word = i if first_word < 0 else first_word
                has_near_miss = has_near_miss or is_near_miss(cell)
    return first_word, has_near_miss


cdef int parse_rarer(TextSpan cell, double* value) except -1 nogil:
    """Convert a word, or a number that is signed or long; return whether it was one."""
    cdef Py_ssize_t size = cell.stop - cell.start
    cdef int64_t key
    cdef int word
    if size <= LONGEST_WORD:
        key = key_of(cell)
        for word in range(n_words):
            if word_keys[word] == key:
                value[0] = word_values[word]
                return True
    cdef bint is_signed = cell.start[0] == c"-" or cell.start[0] == c"+"
    cdef Spelling spelling = parse_decimal(TextSpan(cell.start + is_signed, cell.stop), value)
    if spelling == LONG_DECIMAL:
        with gil:
            value[0] = float((<const char*>cell.start)[:size].replace(b",", b"."))
    elif spelling == DECIMAL and cell.start[0] == c"-":
        value[0] = -value[0]
    return spelling != NO_DECIMAL


cdef inline TextSpan unpadded(text start, Py_ssize_t size) noexcept nogil:
    """Leave out the blanks and no-break spaces round a text."""
    cdef TextSpan cell = trimmed(start, start + size)
    while cell.stop - cell.start >= 2 and memcmp(cell.start, b"\xc2\xa0", 2) == 0:
        cell = trimmed(cell.start + 2, cell.stop)
    while cell.stop - cell.start >= 2 and memcmp(cell.stop - 2, b"\xc2\xa0", 2) == 0:
        cell = trimmed(cell.start, cell.stop - 2)
    return cell


cdef bint is_near_miss(TextSpan cell) noexcept nogil:
    cdef double value
    if cell.stop - cell.start > 3 and memcmp(cell.start, b"\xe2\x88\x92", 3) == 0:  # a minus sign
        cell.start += 3
    if cell.start < cell.stop and memchr(b"<>~", cell.start[0], 3):
        cell = trimmed(cell.start + 1, cell.stop)
    if cell.start < cell.stop and memchr(b"+-", cell.start[0], 2):
        cell.start += 1
    if cell.start < cell.stop and last_before(cell.stop) == c"%":
        cell.stop -= 1
    return parse_decimal(trimmed(cell.start, cell.stop), &value) != NO_DECIMAL
