"""Fisher's one-sided exact test on tables of whole numbers, one for each stratum.

    p = P(H ≥ count), where H is the sum over the strata of hypergeometric counts

Results are logarithms, so tails keep their relative accuracy. Each count is distributed as a sum of
independent coin flips, because its generating function has only real roots. The bounds and the
tilting rest on that.

`log_p` sums one stratum's tail directly. With more strata it *tilts* each mass function, that is,
multiplies it by exp(tilt h), until the sum's mean is near the count, and then convolves them. The
cells that matter are then the large ones. `bracket_p` and `least_log_p` are quick bounds.

In the helpers, h is a value of H, n is a total, and a and b are margins.
"""

from libc.math cimport INFINITY, M_LN2, exp, floor, log, log1p, sqrt

from ufim._base.runtime cimport count_work, release, reserve
from ufim._base.tolerances cimport NEGLIGIBLE_TERM, SCREENING_SLACK
from ufim._stats.band cimport Band, add_band, begin_sum, finish_sum, release_bands
from ufim._stats.poisson cimport stirling_remainder as remainder

cdef double LOG_OF_NOTHING = -1500  # a smaller p-value is 0 as a double, whatever its correction

cdef enum:
    CYCLES_PER_STRATUM = 2000
    CYCLES_PER_CELL = 40


cdef double log_choose(double n, double k) noexcept nogil:
    """Return log C(n, k), by Stirling's series, or 0 unless 0 < k < n."""
    if k <= 0 or k >= n:
        return 0
    return (
        k * log(n / k) - (n - k) * log1p(-k / n) + remainder(n) - remainder(k) - remainder(n - k)
    )


cdef inline double log_cell(double count, double excess, double product) noexcept nogil:
    """Return one cell's term. `product` is that of its margins; `excess` is n count − product."""
    return remainder(count) + count * log1p(excess / product) if count else 0


cdef double log_mass(double h, double n, double a, double b) noexcept nogil:
    """Return log P(H = h), in a form whose large terms have already cancelled."""
    if h < max(0.0, a + b - n) or h > min(a, b):
        return -INFINITY
    if min(a, b) == 0 or max(a, b) == n:
        return 0
    cdef double excess = h * n - a * b
    return (
        remainder(a) + remainder(n - a) + remainder(b) + remainder(n - b) - remainder(n)
        - log_cell(h, excess, a * b) - log_cell(n - a - b + h, excess, (n - a) * (n - b))
        - log_cell(a - h, -excess, a * (n - b)) - log_cell(b - h, -excess, (n - a) * b)
    )


cdef inline double rise(double h, double n, double a, double b) noexcept nogil:
    """Return P(H = h + 1) / P(H = h)."""
    return (a - h) * (b - h) / ((h + 1) * (n - a - b + h + 1))


cdef inline double fall(double h, double n, double a, double b) noexcept nogil:
    """Return P(H = h − 1) / P(H = h)."""
    return h * (n - a - b + h) / ((a - h + 1) * (b - h + 1))


cdef double log_tail(double h, double n, double a, double b) noexcept nogil:
    """Return log P(H ≥ h), summed on the side where the terms shrink."""
    cdef bint is_upper = h * n > a * b
    cdef double term = 1, total = 0, start = log_mass(h if is_upper else h - 1, n, a, b)
    if start == -INFINITY:
        return -INFINITY if is_upper else 0
    while term > NEGLIGIBLE_TERM:
        total += term
        term *= rise(h, n, a, b) if is_upper else fall(h - 1, n, a, b)
        h += 1 if is_upper else -1
    return start + log(total) if is_upper else log1p(-exp(start) * total)


cdef void moments(
    const Margins* strata, Py_ssize_t n_strata, double* mean, double* variance
) noexcept nogil:
    """Write H's mean and variance."""
    cdef Py_ssize_t s
    cdef double n, a, b
    mean[0] = variance[0] = 0
    for s in range(n_strata):
        n, a, b = strata[s].total, strata[s].first, strata[s].second
        if n > 0:
            mean[0] += a * b / n
        if n > 1:
            variance[0] += a * (n - a) * b * (n - b) / (n * n * (n - 1))


cdef Bracket bracket_p(double count, const Margins* strata, Py_ssize_t n_strata) noexcept nogil:
    """Bound the log p-value from H's mean and variance alone, which settles most tests.

    As tilting moves H's mean, its variance moves no faster. That bounds the Chernoff exponent on
    both sides; and tilted to a whole mean, H has its mode there.
    """
    cdef double mean, variance
    moments(strata, n_strata, &mean, &variance)
    cdef double gap = whole(count) - mean, slack = SCREENING_SLACK * (1 + gap)
    if gap <= 0:
        return Bracket(-M_LN2 - SCREENING_SLACK, 0)
    cdef Bracket result = Bracket(-INFINITY, 0)
    if variance > 0:
        result.high = gap - (variance + gap) * log1p(gap / variance) + slack
    if gap < variance:
        result.low = -gap - (variance - gap) * log1p(-gap / variance) - slack
        result.low -= log1p(12 * (variance + gap)) / 2
    return result


cdef double tilted_mode(double n, double a, double b, double odds) noexcept nogil:
    """Return the h at which P(H = h) odds^h is greatest, by bisection."""
    cdef double middle, low = max(0.0, a + b - n), high = min(a, b)
    while low < high:
        middle = floor((low + high) / 2)
        if odds * rise(middle, n, a, b) > 1:
            low = middle + 1
        else:
            high = middle
    return low


cdef int tilt_stratum(
    Fisher* fisher, Margins table, double tilt, Band* band, double* log_scale
) except -1 nogil:
    """Write P(H = h) exp(tilt h) to `band`.

    The band adds up to 1, and the logarithm of the factor that it lacks is added to log_scale.
    """
    cdef double n = table.total, a = table.first, b = table.second, odds = exp(tilt)
    cdef double mode = tilted_mode(n, a, b, odds), term = 1, total = 0
    cdef Py_ssize_t i, low = <Py_ssize_t>mode, stop = low
    cdef double* cells = <double*>reserve(
        &fisher.stratum, (<Py_ssize_t>min(a, b) + 1) * sizeof(double)
    )
    while term > NEGLIGIBLE_TERM:
        cells[stop] = term
        term *= odds * rise(stop, n, a, b)
        stop += 1
    term = fall(low, n, a, b) / odds
    while term > NEGLIGIBLE_TERM:
        low -= 1
        cells[low] = term
        term *= fall(low, n, a, b) / odds
    for i in range(low, stop):
        total += cells[i]
    for i in range(low, stop):
        cells[i] *= 1 / total
    band.start, band.n, band.mass = low, stop - low, cells + low
    log_scale[0] += log_mass(mode, n, a, b) + tilt * mode + log(total)
    return count_work(&fisher.meter, CYCLES_PER_STRATUM + CYCLES_PER_CELL * band.n)


cdef double find_tilt(
    Fisher* fisher, double count, const Margins* strata, Py_ssize_t n_strata
) except -1 nogil:
    """Return a tilt that brings H's mean within a standard deviation of the count.

    The variance grows no faster than the mean as the tilt rises, so no step overshoots.
    """
    cdef double mean, variance, first, second, tilt = 0, unused = 0
    cdef double least_variance = 100 * n_strata * NEGLIGIBLE_TERM  # more than cut cells can hide
    cdef Py_ssize_t s, i
    cdef Band band
    moments(strata, n_strata, &mean, &variance)
    while count - mean > sqrt(variance) + SCREENING_SLACK * count:
        tilt += log1p((count - mean) / max(variance, least_variance))
        mean = variance = 0
        for s in range(n_strata):
            tilt_stratum(fisher, strata[s], tilt, &band, &unused)
            first = second = 0
            for i in range(band.n):
                first += band.mass[i] * i
                second += band.mass[i] * i * i
            mean += band.start + first
            variance += max(second - first * first, 0.0)
    return tilt


cdef double log_p(
    Fisher* fisher, double count, const Margins* strata, Py_ssize_t n_strata
) except 1 nogil:
    """Return the logarithm of the p-value of a count."""
    cdef Py_ssize_t s, h
    if count == 0:
        return 0
    count_work(&fisher.meter, CYCLES_PER_STRATUM)
    if n_strata == 1:
        return min(log_tail(count, strata.total, strata.first, strata.second), 0.0)
    if bracket_p(count, strata, n_strata).high < LOG_OF_NOTHING:
        return -INFINITY
    cdef double tilt = find_tilt(fisher, count, strata, n_strata), log_scale = 0, total = 0
    cdef Band band
    begin_sum(&fisher.bands, NEGLIGIBLE_TERM, &fisher.meter)
    for s in range(n_strata):
        tilt_stratum(fisher, strata[s], tilt, &band, &log_scale)
        add_band(&fisher.bands, band)
    finish_sum(&fisher.bands, &band)
    for h in range(max(<Py_ssize_t>count, band.start), band.start + band.n):
        total += band.mass[h - band.start] * exp(tilt * (count - h))
    return min(log_scale - tilt * count + log(total), 0.0)


cdef double least_log_p(const Margins* strata, Py_ssize_t n_strata) noexcept nogil:
    """Bound from below the log p-value of any test with these totals and first margins, whose
    counts in the strata are at most `second`.

    No test does better than one in which every draw is marked.
    """
    cdef Py_ssize_t s
    cdef double drawn, result = 0
    for s in range(n_strata):
        drawn = min(whole(strata[s].second), strata[s].first)
        result += log_choose(strata[s].first, drawn) - log_choose(strata[s].total, drawn)
    return result * (1 + SCREENING_SLACK)


cdef void release_fisher(Fisher* fisher) noexcept nogil:
    release(&fisher.stratum)
    release_bands(&fisher.bands)
