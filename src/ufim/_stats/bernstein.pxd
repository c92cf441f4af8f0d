# Bernstein's inequality: a sum of independent terms of range 1 strays d or more from its mean, on
# one side, with a probability of at most exp(-d^2 / (2 variance + 2d / 3)).

from libc.math cimport sqrt

from ufim._base.tolerances cimport NEGLIGIBLE_EXPONENT


cdef inline double bernstein_exponent(double distance, double variance) noexcept nogil:
    """Return minus the logarithm of that bound."""
    return distance * distance / (2 * variance + 2 * distance / 3) if distance > 0 else 0


cdef inline double bernstein_radius(double variance, double exponent) noexcept nogil:
    """Return the distance at which the bound is e^-exponent."""
    return exponent / 3 + sqrt(exponent * (exponent / 9 + 2 * variance))


cdef inline bint negligible_beyond(double distance, double variance) noexcept nogil:
    """Return whether the tail beyond this distance is surely under NEGLIGIBLE_TAIL."""
    return bernstein_exponent(distance, variance) > NEGLIGIBLE_EXPONENT
