from libc.math cimport floor

from ufim._base.runtime cimport Buffer, WorkMeter
from ufim._base.tolerances cimport TIE
from ufim._stats.band cimport BandStack

# One stratum's table: its transactions, and those with each of two properties.
cdef struct Margins:
    double total
    double first
    double second

# Logarithms between which a p-value lies.
cdef struct Bracket:
    double low
    double high

# One thread's working memory. All zeros is an empty one, but for `meter`.
cdef struct Fisher:
    Buffer stratum
    BandStack bands
    WorkMeter meter


cdef void release_fisher(Fisher* fisher) noexcept nogil
cdef double log_choose(double n, double k) noexcept nogil
cdef Bracket bracket_p(double count, const Margins* strata, Py_ssize_t n_strata) noexcept nogil
cdef double log_p(
    Fisher* fisher, double count, const Margins* strata, Py_ssize_t n_strata
) except 1 nogil
cdef double least_log_p(const Margins* strata, Py_ssize_t n_strata) noexcept nogil


cdef inline double whole(double expected_count) noexcept nogil:
    """Round down, unless only rounding keeps the count under the next whole number."""
    return floor(expected_count * (1 + TIE))
