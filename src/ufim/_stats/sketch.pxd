from libc.math cimport sqrt

from ufim._kernels.types cimport Column, Series, MomentSketch, Stats
from ufim._base.runtime cimport Buffer
from ufim._stats.criterion cimport Threshold, Want

cdef enum:
    N_PERIODS = 160

# The inversion's grids, built as they are first needed. All zeros is an empty cache.
cdef struct Grids:
    Buffer by_period[N_PERIODS]

cdef void release_grids(Grids* grids) noexcept nogil
cdef void merge_sketches(MomentSketch* total, const MomentSketch* part) noexcept nogil
cdef int order_for(double variance) noexcept nogil
cdef int invert(
    Grids* grids, const MomentSketch* sketch, double reach, double rounding, Series* series
) except -1 nogil
cdef int settle_by_sketch(
    Grids* grids, const MomentSketch* sketch, double rounding, const Threshold* threshold, double min_count,
    Want want, Stats* stats,
) except -1 nogil


cdef inline void sketch_from_moments(const Column* column, MomentSketch* sketch) noexcept nogil:
    sketch.order = 1
    sketch.mean = column.stats.mean
    sketch.W[0] = 4 * column.stats.variance
    sketch.U[0] = 8 * column.third - sketch.W[0]


cdef inline double rounding_of(Py_ssize_t n_rows) noexcept nogil:
    """A bound on the relative rounding error of a sum over that many rows, taken in blocks."""
    return (3200 + n_rows / 64.0) * 1.2e-16


cdef inline double bernstein_radius(double variance, double exponent) noexcept nogil:
    """S strays further than this from its mean, on one side, with probability under e^-exponent."""
    return exponent / 3 + sqrt(exponent * (exponent / 9 + 2 * variance))


cdef inline bint negligible_beyond(double distance, double variance) noexcept nogil:
    """Bernstein: S strays that far from its mean, on one side, with probability under 5e-11."""
    return distance > 0 and distance * distance > 2 * 23.8 * (variance + distance / 3)


cdef inline double likely_support(
    const Threshold* threshold, double mean, double sigma, double skew
) noexcept nogil:
    """The Cornish-Fisher estimate, where skew is the third cumulant over the variance."""
    return mean + 0.5 - threshold.z * sigma + (threshold.z * threshold.z - 1) / 6 * skew
