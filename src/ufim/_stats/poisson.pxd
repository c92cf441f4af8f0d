cdef double poisson_tails(double mean, double k, double* upper, double* lower) noexcept nogil
