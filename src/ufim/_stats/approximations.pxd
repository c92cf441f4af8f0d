# Support and frequentness under the normal and the Poisson approximation.
#
# Both read only the mean and the variance in `stats`, and write the rest.

from libc.math cimport M_SQRT1_2, erfc, floor, sqrt
from libc.stdint cimport int64_t

from ufim._kernels.types cimport Stats
from ufim._stats.criterion cimport EVERYTHING, FREQUENTNESS, Threshold, Want, reaches
from ufim._stats.poisson cimport poisson_tails

cdef extern from * nogil:
    const double SIGMAS_TO_ROUND_TO_ONE "8.3"  # the normal tail beyond is under 2^-54


cdef inline bint needs_frequentness(Want want, double support, double min_count) noexcept nogil:
    return want == EVERYTHING or (want == FREQUENTNESS and support >= min_count)


cdef inline void approximate_by_normal(
    const Threshold* threshold, double min_count, Want want, Stats* stats
) noexcept nogil:
    """Take S to be normal, with a continuity correction of 1/2, as Calders et al. do."""
    cdef double sigma = sqrt(stats.variance), excess = stats.mean - min_count + 0.5
    stats.support = <int64_t>max(stats.mean + 0.5 - threshold.z * sigma, 0.0)
    if not needs_frequentness(want, stats.support, min_count):
        return
    if excess > SIGMAS_TO_ROUND_TO_ONE * sigma:
        stats.frequentness = 1
    else:
        stats.frequentness = erfc(-excess / sigma * M_SQRT1_2) / 2


cdef inline double poisson_support(const Threshold* threshold, double mean) noexcept nogil:
    """Return the largest k that a Poisson count with this mean reaches with probability tau.

    It starts from the Cornish-Fisher estimate, and steps up or down.
    """
    cdef double upper, lower, z = threshold.z
    cdef double k = max(floor(mean + 0.5 - z * sqrt(mean) + (z * z - 1) / 6), 0.0)
    cdef double mass = poisson_tails(mean, k, &upper, &lower)
    if reaches(threshold, upper, lower):
        while True:
            if threshold.tau > 0.5:  # the tail that matters grows, so adding to it loses nothing
                lower += mass
                mass *= mean / (k + 1)
            else:
                poisson_tails(mean, k + 1, &upper, &lower)
            if not reaches(threshold, upper, lower):
                return k
            k += 1
    while not reaches(threshold, upper, lower):
        k -= 1
        poisson_tails(mean, k, &upper, &lower)
    return k


cdef inline void approximate_by_poisson(
    const Threshold* threshold, double min_count, Want want, Stats* stats
) noexcept nogil:
    """Take S to be a Poisson count with the same mean."""
    cdef double lower
    stats.support = poisson_support(threshold, stats.mean) if stats.mean > 0 else 0
    if needs_frequentness(want, stats.support, min_count):
        poisson_tails(stats.mean, min_count, &stats.frequentness, &lower)
