"""The Poisson distribution, accurate in both tails, and the factorials behind it."""

from libc.math cimport M_PI, exp, lgamma, log, log1p

from ufim._base.tolerances cimport NEGLIGIBLE_TERM

cdef enum:
    N_TABULATED = 256
    STIRLING_FROM = 21  # where its series is as good as lgamma


cdef inline double stirling_series(double n) noexcept nogil:
    cdef double x = 1 / (n * n)
    return log(2 * M_PI * n) / 2 + (1 / 12.0 - (1 / 360.0 - (1 / 1260.0 - x / 1680) * x) * x) / n


cdef double[N_TABULATED] remainders = [
    stirling_series(n) if n >= STIRLING_FROM else lgamma(n + 1) - n * log(max(n, 1)) + n
    for n in range(N_TABULATED)
]


cdef double stirling_remainder(double n) noexcept nogil:
    """Return log n! - (n log n - n).

    Callers cancel the large terms on paper, and so lose no digits to them.
    """
    return remainders[<int>n] if n < N_TABULATED else stirling_series(n)


cdef double mass_at(double mean, double k) noexcept nogil:
    """Return P(S = k)."""
    cdef double mass, log_ratio, excess = k - mean
    cdef int i
    if k < STIRLING_FROM:
        mass = exp(-mean)
        for i in range(1, <int>k + 1):
            mass *= mean / i
        return mass
    log_ratio = log1p(excess / mean) if excess < mean else log(k) - log(mean)
    return exp(excess - k * log_ratio - stirling_remainder(k))


cdef double poisson_tails(double mean, double k, double* upper, double* lower) noexcept nogil:
    """Set `upper` to P(S >= k) and `lower` to P(S < k), and return P(S = k).

    The tail that lies away from the mean is summed, so it keeps its relative accuracy.
    """
    cdef double mass = mass_at(mean, k), term = mass, tail = 0
    if k > mean:
        while term > tail * NEGLIGIBLE_TERM:
            tail += term
            k += 1
            term *= mean / k
        upper[0], lower[0] = tail, 1 - tail
    else:
        while k > 0 and term > tail * NEGLIGIBLE_TERM:
            term *= k / mean
            k -= 1
            tail += term
        upper[0], lower[0] = 1 - tail, tail
    return mass
