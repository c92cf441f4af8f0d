from ufim._base.runtime cimport Buffer, WorkMeter
from ufim._kernels.types cimport Column, Stats, Vector
from ufim._stats.band cimport Band, BandStack
from ufim._stats.criterion cimport Threshold, Want
from ufim._stats.sketch cimport Grids

# One thread's rule and scratch space. Start from all zeros and set the threshold.
cdef struct Judge:
    Threshold threshold
    WorkMeter meter
    bint met_small_variance  # where the normal approximation may not be anti-monotone
    Buffer padded  # a copy of a vector that came without padding
    Buffer uncertain  # the p that are neither 0 nor 1
    BandStack bands
    Grids grids

cdef void release_judge(Judge* judge) noexcept nogil
cdef bint settle_by_bounds(
    const Threshold* threshold, Stats* stats, double rounding, double min_count, Want want
) noexcept nogil
cdef int is_frequent(
    Judge* judge, const Vector* vector, Column* column, double min_count, Want want
) except -1 nogil
cdef int full_band(Judge* judge, const Vector* vector, double cutoff, Band* band) except -1 nogil
cdef double least_mean_with_same_support(
    const Threshold* threshold, const Stats* stats
) noexcept nogil
