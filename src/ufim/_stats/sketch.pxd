from libc.math cimport sqrt

from ufim._base.runtime cimport Buffer
from ufim._base.tolerances cimport NEGLIGIBLE_TAIL, SCREENING_SLACK
from ufim._kernels.types cimport Column, MomentSketch, Stats, Tails
from ufim._stats.bernstein cimport negligible_beyond
from ufim._stats.criterion cimport FREQUENTNESS, Threshold, Want

cdef enum:
    N_PERIODS = 160  # four for each power of two

# The inversion's grids, built as they are first needed. All zeros is an empty cache.
cdef struct Grids:
    Buffer by_period[N_PERIODS]  # a Grid for each order
    unsigned short filled[N_PERIODS]  # a bit for each order

cdef void release_grids(Grids* grids) noexcept nogil
cdef int order_for(const Threshold* threshold, double variance, bint frequentness) noexcept nogil
cdef int invert(
    Grids* grids, const MomentSketch* sketch, double rounding, double count, double other_count,
    Tails* tails,
) except -1 nogil
cdef int settle_by_sketch(
    Grids* grids, const MomentSketch* sketch, double rounding, const Threshold* threshold,
    double min_count, Want want, Stats* stats,
) except -1 nogil


cdef inline void sketch_from_moments(const Column* column, MomentSketch* sketch) noexcept nogil:
    """Make the sketch of order 1, the rough sketch, from a column that has been measured."""
    sketch.order = 1
    sketch.mean = column.stats.mean
    sketch.W[0] = 4 * column.stats.variance
    sketch.U[0] = 8 * column.third - sketch.W[0]


cdef inline bint needs_tail(
    const Threshold* threshold, double mean, double variance, double min_count, Want want
) noexcept nogil:
    """Return whether the frequentness must be computed: it is wanted, and is not as good as 0 or 1.
    """
    cdef double to_other_side = max(min_count - mean, mean - (min_count - 1))
    return want >= FREQUENTNESS and not (
        negligible_beyond(to_other_side - SCREENING_SLACK * mean, variance)
        or (want == FREQUENTNESS and threshold.most_lower_tail < NEGLIGIBLE_TAIL)
    )


cdef inline double likely_support(
    const Threshold* threshold, const MomentSketch* sketch
) noexcept nogil:
    """Guess the probabilistic support by the Cornish-Fisher expansion.

    `skew` is the third cumulant over the variance.
    """
    cdef double z = threshold.z, sigma = sqrt(sketch.W[0] / 4), skew = -sketch.U[0] / sketch.W[0]
    return sketch.mean + 0.5 - z * sigma + (z * z - 1) / 6 * skew
