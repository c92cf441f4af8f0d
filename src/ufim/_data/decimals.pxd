# Text to numbers: the one way in which files and cells spell a probability.

from libc.math cimport fma
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t
from libc.stdio cimport snprintf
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
    MAX_EXACT_POWER = 22  # of ten, in a double
    MAX_DIGITS = 1100  # which are enough to write out any double exactly
    MAX_EXPONENT = 99999  # any higher one gives the same: zero or infinity


cdef inline bint parse_decimal(TextSpan span, double* result) noexcept nogil:
    """Convert a decimal with a point or a comma, correctly rounded. Return whether it is one."""
    cdef uint64_t digits = 0, exponent = 0
    cdef text first = after_sign(span.start, span.stop)
    cdef text point = read_digits(first, span.stop, &digits)
    cdef text last = point
    if point < span.stop and (point[0] == c"." or point[0] == c","):
        last = read_digits(point + 1, span.stop, &digits)
    cdef int64_t places = max(last - point - 1, 0)  # the number is digits / 10**places
    if not 0 < point - first + places <= MAX_DIGITS:
        return False
    if last < span.stop:
        power = after_sign(last + 1, span.stop)
        if last[0] not in b"eE" or power == span.stop:
            return False
        if read_digits(power, span.stop, &exponent) < span.stop:
            return False
        places += <int64_t>min(exponent, <uint64_t>MAX_EXPONENT) * (1 if last[1] == c"-" else -1)
    if not divide_exactly(digits, places, result):
        result[0] = by_strtod(TextSpan(first, last), places)
    if span.start[0] == c"-":
        result[0] = -result[0]
    return True


cdef inline text after_sign(text at, text stop) noexcept nogil:
    return at + (at < stop and (at[0] == c"-" or at[0] == c"+"))


cdef inline text read_digits(text at, text stop, uint64_t* value) noexcept nogil:
    """Append the digits that follow to `value`, which becomes UINT64_MAX if it has over 19."""
    cdef uint64_t digits = value[0]
    while at < stop and <unsigned char>(at[0] - c"0") < 10:
        digits = digits * 10 + (at[0] - c"0") if digits < 1000000000000000000ULL else UINT64_MAX
        at += 1
    value[0] = digits
    return at


cdef inline bint divide_exactly(uint64_t digits, int64_t places, double* result) noexcept nogil:
    """Compute digits / 10**places, and return whether it is sure to be correctly rounded."""
    if digits == UINT64_MAX or not 0 <= places <= MAX_EXACT_POWER:
        return False
    cdef double high = <double>digits, power = POWERS_OF_TEN[places]
    cdef double quotient = high / power, rest = 0
    # Up to 2**53 both operands are exact, and so one division is enough (Clinger 1990). Beyond it,
    # the exact remainder gives quotient + rest some 100 correct bits, which settle all but ties.
    if digits > 1ULL << 53:
        rest = (fma(-quotient, power, high) + <int64_t>(digits - <uint64_t>high)) / power
    result[0] = quotient + rest
    return rest == 0 or quotient + rest * 0.999999 == quotient + rest * 1.000001


cdef inline double by_strtod(TextSpan digits, int64_t places) noexcept nogil:
    """Convert slowly. The point is left out, since strtod would read it by the locale."""
    cdef char[MAX_DIGITS + 16] spelled
    cdef int i, size = 0
    for i in range(digits.stop - digits.start):
        spelled[size] = digits.start[i]
        size += digits.start[i] >= c"0"
    snprintf(&spelled[size], 16, "e%d", <int>-places)
    return strtod(spelled, NULL)
