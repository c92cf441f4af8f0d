from libc.math cimport M_PI, erfc, log, log1p, sqrt


cdef inline double log_normal_tail(double z) noexcept nogil:
    """Return log P(Z ≥ z). Far out, where erfc would underflow, its asymptotic series serves."""
    if z < 37:
        return log(erfc(z / sqrt(2)) / 2)
    return -z * z / 2 - log(z * sqrt(2 * M_PI)) + log1p((3 / (z * z) - 1) / (z * z))


cdef inline double shuffle_factor(double size) noexcept nogil:
    """Return n / (n − 1): by so much a shuffle's variance exceeds that of independent draws."""
    return size / (size - 1) if size > 2 else 2
