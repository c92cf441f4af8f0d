from ufim._kernels.types cimport MomentSketch
from ufim._stats.criterion cimport Threshold

cdef int order_to_tilt(const Threshold* threshold, double variance) noexcept nogil
cdef bint tilted_support(
    const MomentSketch* sketch, double rounding, double mean_error, const Threshold* threshold,
    double* support,
) noexcept nogil
