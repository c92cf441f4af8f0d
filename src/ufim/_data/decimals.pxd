# Text to numbers: the one way in which files and cells spell a probability.

from libc.math cimport fma
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport strtod

from ufim._data.text_table cimport TextSpan, text

cdef extern from *:
    """
    static const double ufim_powers_of_ten[] = {
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
    };
    """
    const double* POWERS_OF_TEN "ufim_powers_of_ten"

cdef enum:
    MAX_DIGITS = 19  # as many as always fit in 64 bits
    MAX_EXACT_POWER = 22  # of ten, in a double

cdef enum Spelling:
    DECIMAL  # and converted
    LONG_DECIMAL  # with too many digits, or too large: left to Python
    NO_DECIMAL


cdef inline Spelling parse_decimal(TextSpan span, double* result) noexcept nogil:
    """Convert an unsigned decimal with a point or a comma, correctly rounded."""
    cdef text at = span.start, first
    cdef uint64_t digits = 0
    cdef int64_t n_digits, places = 0, exponent = 0
    cdef bint negative = False
    at = read_digits(at, span.stop, &digits)
    n_digits = at - span.start
    if at < span.stop and (at[0] == c"." or at[0] == c","):
        first = at + 1
        at = read_digits(first, span.stop, &digits)
        places = at - first
        n_digits += places
    if n_digits == 0:
        return NO_DECIMAL
    if n_digits > MAX_DIGITS:
        first = span.start
        while first < at and first[0] <= c"0":  # leading zeros, and the point among them
            n_digits -= first[0] == c"0"
            first += 1
    if at < span.stop:
        if at[0] != c"e" and at[0] != c"E":
            return NO_DECIMAL
        at += 1
        if at < span.stop and (at[0] == c"-" or at[0] == c"+"):
            negative = at[0] == c"-"
            at += 1
        first = at
        at = read_digits(first, span.stop, <uint64_t*>&exponent)
        if at == first or at < span.stop:
            return NO_DECIMAL
        if at - first > 4:
            return LONG_DECIMAL
        places += exponent if negative else -exponent
    if n_digits > MAX_DIGITS or places < 0:
        return LONG_DECIMAL
    if digits <= 1ULL << 53 and places <= MAX_EXACT_POWER:
        # Both operands are exact, so the one division rounds correctly (Clinger 1990).
        result[0] = <double><int64_t>digits / POWERS_OF_TEN[places]
    else:
        result[0] = scaled_down(digits, places)
    return DECIMAL


cdef inline text read_digits(text at, text stop, uint64_t* value) noexcept nogil:
    cdef uint64_t digits = value[0]
    while at < stop and <unsigned char>(at[0] - c"0") < 10:
        digits = digits * 10 + (at[0] - c"0")
        at += 1
    value[0] = digits
    return at


cdef inline double scaled_down(uint64_t digits, uint64_t places) noexcept nogil:
    """Return digits / 10**places, where either may be more than a double holds exactly."""
    cdef double high, power, quotient, rest
    if places <= MAX_EXACT_POWER:
        # The remainder of a division is exact, so quotient + rest has some 100 correct bits.
        high, power = <double>digits, POWERS_OF_TEN[places]
        quotient = high / power
        rest = (fma(-quotient, power, high) + <int64_t>(digits - <uint64_t>high)) / power
        if quotient + rest * 0.999999 == quotient + rest * 1.000001:  # and is not near a tie
            return quotient + rest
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
