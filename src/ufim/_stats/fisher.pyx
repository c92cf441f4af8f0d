"""Fisher's one-sided exact test on tables of expected counts, one for each stratum.

    p = P(H ≥ ⌊count⌋), where H is the sum over the strata of hypergeometric counts

A fractional margin is the mixture of its two neighbours that has the same mean. A fractional total
is rounded down, which raises H. Results are logarithms, so tails keep their relative accuracy.

Each count, mixed or not, is distributed as a sum of independent coin flips, because its generating
function has only real roots (Schur and Szegő). The bounds and the tilting rest on that.

`log_p` sums one stratum's tail directly. With more strata it *tilts* each mass function, that is,
multiplies it by exp(tilt h), until the sum's mean is near the count, and then convolves them. The
cells that matter are then the large ones. `bracket_p` and `least_log_p` are quick bounds.

In the helpers, h is a value of H, n is a whole total, and a and b are whole margins.
"""

from libc.math cimport INFINITY, M_LN2, ceil, exp, floor, log, log1p, sqrt

from ufim._base.runtime cimport count_work, release, reserve
from ufim._base.tolerances cimport NEGLIGIBLE_TERM, SCREENING_SLACK
from ufim._stats.band cimport Band, add_band, begin_sum, finish_sum, release_bands
from ufim._stats.poisson cimport stirling_remainder as remainder

cdef double LOG_OF_NOTHING = -1500  # a smaller p-value is 0 as a double, whatever its correction

cdef enum:
    CYCLES_PER_STRATUM = 2000
    CYCLES_PER_CELL = 40


cdef inline double log_add(double x, double y) noexcept nogil:
    """Return log(exp(x) + exp(y))."""
    if x < y:
        x, y = y, x
    return x if y == -INFINITY else x + log1p(exp(y - x))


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


cdef inline double log_step(double h, double n, double a, double b) noexcept nogil:
    """Return the logarithm of what P(H ≥ h) gains when the margin a grows by one."""
    return log_mass(h - 1, n, a, b) + log((b - h + 1) / (n - a)) if h <= b else -INFINITY


cdef inline Margins rounded(Margins table) noexcept nogil:
    """Return the table with a whole total, and with the smaller margin first.

    A margin that reaches the rounded total holds the whole stratum, so H is the other margin.
    """
    cdef double n = whole(table.total)
    cdef double a = min(table.first, table.second), b = max(table.first, table.second)
    return Margins(floor(a) + 1, a, floor(a) + 1) if b >= n else Margins(n, a, b)


cdef double log_mixed_tail(double h, Margins table) noexcept nogil:
    """Return log P(H ≥ h) for fractional margins: that for their floors, plus what they add."""
    cdef double n = table.total, a = floor(table.first), b = floor(table.second)
    cdef double more_a = table.first - a, more_b = table.second - b
    cdef double result = log_tail(h, n, a, b)
    if more_a:
        result = log_add(result, log(more_a) + log_step(h, n, a, b))
    if more_b:
        result = log_add(result, log(more_b * (1 - more_a)) + log_step(h, n, b, a))
    if more_a and more_b:
        result = log_add(result, log(more_b) + log(more_a) + log_step(h, n, b, a + 1))
    return result


cdef void moments(
    const Margins* strata, Py_ssize_t n_strata, double* mean, double* variance
) noexcept nogil:
    """Write H's mean and variance."""
    cdef Py_ssize_t s
    cdef Margins table
    cdef double n, a, b, variance_a, variance_b, within
    mean[0] = variance[0] = 0
    for s in range(n_strata):
        table = rounded(strata[s])
        n, a, b = table.total, table.first, table.second
        variance_a, variance_b = (a - floor(a)) * (ceil(a) - a), (b - floor(b)) * (ceil(b) - b)
        within = (a * (n - a) - variance_a) * (b * (n - b) - variance_b) / (n - 1) if n > 1 else 0
        mean[0] += a * b / n
        variance[0] += (within + variance_a * (variance_b + b * b) + variance_b * a * a) / (n * n)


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


cdef inline void add_to(Band* band, double* cells, double h, double mass) noexcept nogil:
    """Add to cells[h], widening the band to take it in."""
    while h >= band.start + band.n:
        cells[band.start + band.n] = 0
        band.n += 1
    while h < band.start:
        band.start -= 1
        band.n += 1
        cells[band.start] = 0
    cells[<Py_ssize_t>h] += mass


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
    """Write P(H = h) exp(tilt h) to `band`, mixed over the four pairs of neighbouring margins.

    The band adds up to 1, and the logarithm of the factor that it lacks is added to log_scale.
    """
    cdef double n = table.total, odds = exp(tilt), a, b, h, term, peak, share_a, share_b
    cdef double highest = -INFINITY, total = 0
    cdef double[4] modes, log_peaks
    cdef Py_ssize_t pair, i
    for pair in range(4):
        a, b = floor(table.first) + pair // 2, floor(table.second) + pair % 2
        share_a = table.first - (a - 1) if pair // 2 else a + 1 - table.first
        share_b = table.second - (b - 1) if pair % 2 else b + 1 - table.second
        log_peaks[pair] = -INFINITY
        if share_a and share_b:
            h = modes[pair] = tilted_mode(n, a, b, odds)
            log_peaks[pair] = log(share_a) + log(share_b) + log_mass(h, n, a, b) + tilt * h
            highest = max(highest, log_peaks[pair])
    cdef double* cells = <double*>reserve(
        &fisher.stratum, (<Py_ssize_t>table.first + 2) * sizeof(double)
    )
    band.start, band.n = <Py_ssize_t>modes[0], 0
    for pair in range(4):
        a, b = floor(table.first) + pair // 2, floor(table.second) + pair % 2
        peak = exp(log_peaks[pair] - highest)
        if peak <= NEGLIGIBLE_TERM:
            continue
        h, term = modes[pair], peak
        while term > NEGLIGIBLE_TERM:
            add_to(band, cells, h, term)
            term *= odds * rise(h, n, a, b)
            h += 1
        h, term = modes[pair] - 1, peak * fall(modes[pair], n, a, b) / odds
        while term > NEGLIGIBLE_TERM:
            add_to(band, cells, h, term)
            term *= fall(h, n, a, b) / odds
            h -= 1
    band.mass = cells = cells + band.start
    for i in range(band.n):
        total += cells[i]
    for i in range(band.n):
        cells[i] *= 1 / total
    log_scale[0] += highest + log(total)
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
            tilt_stratum(fisher, rounded(strata[s]), tilt, &band, &unused)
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
    """Return the logarithm of the p-value of an expected count."""
    cdef Py_ssize_t s, h
    cdef double most = 0
    for s in range(n_strata):
        most += ceil(min(strata[s].first, strata[s].second))
    count = min(whole(count), most)
    if count == 0:
        return 0
    count_work(&fisher.meter, CYCLES_PER_STRATUM)
    if n_strata == 1:
        return min(log_mixed_tail(count, rounded(strata[0])), 0.0)
    if bracket_p(count, strata, n_strata).high < LOG_OF_NOTHING:
        return -INFINITY
    cdef double tilt = find_tilt(fisher, count, strata, n_strata), log_scale = 0, total = 0
    cdef Band band
    begin_sum(&fisher.bands, NEGLIGIBLE_TERM, &fisher.meter)
    for s in range(n_strata):
        tilt_stratum(fisher, rounded(strata[s]), tilt, &band, &log_scale)
        add_band(&fisher.bands, band)
    finish_sum(&fisher.bands, &band)
    for h in range(max(<Py_ssize_t>count, band.start), band.start + band.n):
        total += band.mass[h - band.start] * exp(tilt * (count - h))
    return min(log_scale - tilt * count + log(total), 0.0)


cdef double log_all_drawn(double n_drawn, double n, double marked) noexcept nogil:
    """Bound from below the log-probability that draws without replacement are all marked."""
    if marked >= n or n_drawn == 0:
        return 0
    if n_drawn > marked:
        return log(marked - floor(marked)) - log_choose(n, n_drawn)
    return log_choose(floor(marked), n_drawn) - log_choose(n, n_drawn)


cdef double least_log_p(const Margins* strata, Py_ssize_t n_strata) noexcept nogil:
    """Bound from below the log p-value of any test with these totals and first margins, whose
    counts in the strata are at most `second`.

    No test does better than one in which every draw is marked. With strata, the fractional numbers
    of draws are random, and reach the count with a probability of a half or more. Given that they
    do, the mean of −log P(all are marked) is at most twice its plain mean.
    """
    cdef Py_ssize_t s
    cdef double n, drawn, part, total = 0, result = 0
    if n_strata == 1:
        drawn = min(whole(strata.second), ceil(strata.first))
        return log_all_drawn(drawn, whole(strata.total), strata.first) * (1 + SCREENING_SLACK)
    for s in range(n_strata):
        n, drawn = whole(strata[s].total), min(strata[s].second, strata[s].first)
        part = drawn - floor(drawn)
        total += drawn
        result += (1 - part) * log_all_drawn(floor(drawn), n, strata[s].first)
        if part:
            result += part * log_all_drawn(ceil(drawn), n, strata[s].first)
    return (2 * result - M_LN2) * (1 + SCREENING_SLACK) if whole(total) else 0


cdef void release_fisher(Fisher* fisher) noexcept nogil:
    release(&fisher.stratum)
    release_bands(&fisher.bands)
