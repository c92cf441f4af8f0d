"""Read texts as numbers: decimals with a point or a comma, and words such as yes and NA."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport strchr

from ufim._base.runtime cimport WorkMeter, count_work, new_meter
from ufim._data.decimals cimport parse_decimal
from ufim._data.text_table cimport TextSpan, last_before, span_of, text

import numpy as np

MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None")
_WORDS = {"false": 0, "true": 1, "no": 0, "yes": 1, "-inf": -INFINITY}
_WORDS |= dict.fromkeys(("inf", "+inf", "infinity"), INFINITY)
_WORDS |= dict.fromkeys(map(str.lower, MISSING_WORDS), NAN)

ctypedef fused offset:
    int32_t
    int64_t

cdef enum:
    CYCLES_PER_CELL = 30

# No word has over eight bytes, so each is compared as one integer.
cdef uint64_t[::1] word_keys = np.array([int.from_bytes(w.encode()) for w in _WORDS], np.uint64)
cdef double[::1] word_values = np.array(list(_WORDS.values()))
cdef const char* PADDING = b" \t\xc2\xa0"  # with the bytes of a no-break space
cdef const char* DECORATION = b" \t\xc2\xa0<>~%\xe2\x88\x92"  # and of a minus sign


def number_in(str cell):
    """Return a text's value: NaN if it says that it is missing, and None if it is no number."""
    cdef bytes encoded = cell.encode(errors="replace")
    cdef double value
    return value if parse_cell(span_of(encoded), &value) else None


def is_meant_as_number(str cell):
    """Return whether a text is written with digits as a number is, or as 50% and <0.01 are."""
    cdef bytes encoded = cell.encode(errors="replace")
    return is_like_number(span_of(encoded))


def parse_numbers(const offset[::1] offsets, const unsigned char[::1] content):
    """Return the value of each text of an Arrow string array; NaN if it is missing or no number.

    Also returns the position of the first that is no number, or -1; and whether any such looks
    like one, as 50% does.
    """
    cdef double[::1] values = np.empty(offsets.shape[0] - 1)
    cdef text base = &content[0] if content.shape[0] else <text>b""
    cdef Py_ssize_t i, first_word = -1
    cdef bint has_near_miss = False
    cdef WorkMeter meter = new_meter()
    with nogil:
        for i in range(values.shape[0]):
            count_work(&meter, CYCLES_PER_CELL)
            if not 0 <= offsets[i] <= offsets[i + 1] <= content.shape[0]:
                raise ValueError("an Arrow column of text is damaged: its offsets are out of order")
            cell = TextSpan(base + offsets[i], base + offsets[i + 1])
            if not parse_decimal(cell, &values[i]) and not parse_cell(cell, &values[i]):
                values[i] = NAN
                first_word = i if first_word < 0 else first_word
                has_near_miss = has_near_miss or is_like_number(cell)
    return np.asarray(values), first_word, has_near_miss


cdef bint parse_cell(TextSpan cell, double* value) noexcept nogil:
    """Convert a word or a decimal, with any padding. Return whether it is one."""
    cdef uint64_t key = 0
    cdef Py_ssize_t i
    cell = stripped(cell, PADDING)
    if cell.stop - cell.start <= 8:
        for i in range(cell.stop - cell.start):
            key = key << 8 | cell.start[i] | (0x20 if c"A" <= cell.start[i] <= c"Z" else 0)
        for i in range(word_keys.shape[0]):
            if word_keys[i] == key:
                value[0] = word_values[i]
                return True
    return parse_decimal(cell, value)


cdef bint is_like_number(TextSpan cell) noexcept nogil:
    cdef double value
    return parse_decimal(stripped(cell, DECORATION), &value)


cdef inline TextSpan stripped(TextSpan cell, const char* unwanted) noexcept nogil:
    """Leave out these bytes, which are no letters, at both ends."""
    while cell.start < cell.stop and is_among(cell.start[0], unwanted):
        cell.start += 1
    while cell.start < cell.stop and is_among(last_before(cell.stop), unwanted):
        cell.stop -= 1
    return cell


cdef inline bint is_among(unsigned char byte, const char* unwanted) noexcept nogil:
    return not c"A" <= byte <= c"z" and strchr(unwanted, byte) != NULL
