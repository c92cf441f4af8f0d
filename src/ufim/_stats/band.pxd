from ufim._kernels.types cimport Stats
from ufim._base.runtime cimport Buffer, WorkMeter
from ufim._stats.criterion cimport Threshold

# P(S = start + i) is mass[i]; what lies outside is negligible.
cdef struct Band:
    const double* mass
    Py_ssize_t start
    Py_ssize_t n

# A stack of bands, laid end to end, that are convolved in pairs. All zeros is an empty one.
cdef struct BandStack:
    Buffer cells
    Buffer operand
    Buffer product
    Py_ssize_t widths[64]
    Py_ssize_t depth
    Py_ssize_t n_cells
    Py_ssize_t start

cdef void release_bands(BandStack* stack) noexcept nogil
cdef double cutoff_for(const Threshold* threshold) noexcept nogil
cdef int band_of(
    BandStack* stack, const double* p, Py_ssize_t n, double cutoff, WorkMeter* meter, Band* band
) except -1 nogil
cdef int convolve_bands(
    BandStack* stack, Band a, Band b, double cutoff, WorkMeter* meter, Band* band
) except -1 nogil
cdef double band_tail(Band band, double min_count) noexcept nogil
cdef void settle_by_band(
    Band band, const Threshold* threshold, double min_count, Stats* stats
) noexcept nogil
