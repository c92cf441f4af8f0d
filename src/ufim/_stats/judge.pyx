"""The verdict. Each step but the last, the band, proves its answer or passes the itemset on."""

from libc.math cimport M_PI, M_SQRT1_2, ceil, erfc, exp, fabs, log, round, sqrt

from ufim._base.runtime cimport count_work, release, reserve
from ufim._base.tolerances cimport (
    NEGLIGIBLE_TAIL, blocked_sum_error, least_tie, most_variance, recurrence_error,
)
from ufim._core cimport prob_sup
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MAX_ORDER, MOST_FIRST_CELLS, PAD, STRIP, MomentSketch
from ufim._stats.approximations cimport approximate_by_normal, approximate_by_poisson
from ufim._stats.band cimport (
    add_band, begin_sum, cutoff_for, finish_sum, release_bands, settle_by_band,
)
from ufim._stats.bernstein cimport bernstein_exponent, negligible_beyond
from ufim._stats.criterion cimport (
    DECISION, EVERYTHING, EXPECTED, FREQUENTNESS, NORMAL, POISSON, PROBABILISTIC, small_tail,
)
from ufim._stats.sketch cimport (
    LEAST_VARIANCE_TO_INVERT, likely_support, needs_tail, order_for, release_grids,
    settle_by_sketch, sketch_from_moments,
)

# Where each step pays, and what it costs. Only speed depends on these.
cdef enum:
    FULL_SKETCH_VARIANCE = 11
    ROWS_WORTH_A_ROUGH_SKETCH = 24
    ROWS_WORTH_A_FULL_SKETCH = 80
    CELLS_PER_CYCLE = 6  # of the recurrence
    POWERS_PER_CYCLE = 4  # of the sketch
cdef double SIGMAS_TO_NEGLECT = 7  # beyond these and CELLS_TO_NEGLECT, a tail is usually negligible
cdef double CELLS_TO_NEGLECT = 8

cdef double BERRY_ESSEEN = 0.56  # Shevtsova (2010), for terms that are not identical


cdef void release_judge(Judge* judge) noexcept nogil:
    release(&judge.padded)
    release(&judge.uncertain)
    release_bands(&judge.bands)
    release_grids(&judge.grids)


cdef bint settle_by_bounds(
    const Threshold* threshold, Stats* stats, double rounding, double min_count, Want want
) noexcept nogil:
    """The median, Cantelli's and Bernstein's inequalities, and a variance too small to matter."""
    cdef double slack = stats.mean * rounding, variance = most_variance(stats.variance, rounding)
    cdef double shortfall = min_count - stats.mean - slack
    cdef double surplus = stats.mean - slack - (min_count - 1)
    if want != EVERYTHING and shortfall > 0 and (
        variance < threshold.least_upper_tail * (variance + shortfall * shortfall)
        or bernstein_exponent(shortfall, variance) > threshold.upper_exponent
    ):
        stats.support = 0
        return True
    if want == DECISION and surplus > 0 and (
        variance < threshold.most_lower_tail * (variance + surplus * surplus)
        or (threshold.tau <= 0.5 and surplus >= 1)
    ):
        stats.support = min_count
        return True
    # Some transaction goes its less likely way with probability at most twice the variance.
    if 2 * variance < small_tail(threshold) and 2 * variance + slack < 0.5 and (
        want < FREQUENTNESS or 2 * variance < NEGLIGIBLE_TAIL
        or negligible_beyond(max(surplus, shortfall), variance)
    ):
        stats.support = round(stats.mean)
        stats.frequentness = stats.support >= min_count
        return True
    return False


cdef inline Py_ssize_t cells_within(
    const double* mass, Py_ssize_t n_cells, double level, Py_ssize_t n_rows, double* cumulative
) noexcept nogil:
    """How many running sums of mass are at most level, or -1 if rounding could change that."""
    cdef double total = 0, rounding = recurrence_error(n_rows)
    cdef Py_ssize_t k, surely = 0
    cumulative[0] = 0
    for k in range(n_cells):
        total += mass[k]
        cumulative[k + 1] = total
        surely += total < level * (1 - rounding)
    if surely >= n_cells or cumulative[surely + 1] > level * (1 + rounding):
        return surely
    return -1


cdef inline bint settle_by_successes(
    const Threshold* threshold, const double* mass, Py_ssize_t n_cells, Py_ssize_t n,
    Py_ssize_t n_certain, double min_count, Stats* stats,
) noexcept nogil:
    """From the first cells of the mass function of n uncertain transactions."""
    cdef double[STRIP + 1] fewer_than
    cdef Py_ssize_t found = cells_within(mass, n_cells, threshold.most_lower_tail, n, fewer_than)
    if found < 0 or found == n_cells or min_count - n_certain > n_cells:
        return False
    stats.support = n_certain + found
    stats.frequentness = max(
        1 - fewer_than[max(<Py_ssize_t>min_count - n_certain, 0)],
        threshold.least_upper_tail if stats.support >= min_count else 0.0,
    )
    return True


cdef inline bint settle_by_failures(
    const Threshold* threshold, const double* mass, Py_ssize_t n_cells, Py_ssize_t n,
    Py_ssize_t n_certain, double min_count, Want want, Stats* stats,
) noexcept nogil:
    """Likewise from the last cells, which mass holds in reverse."""
    cdef double[STRIP + 1] fewer_than
    cdef double fatal = n + n_certain - min_count + 1
    cdef Py_ssize_t found = cells_within(mass, n_cells, threshold.least_upper_tail, n, fewer_than)
    if found < 0 or found == n_cells:
        return False
    stats.support = n + n_certain - found
    if fatal <= n_cells:
        stats.frequentness = min(fewer_than[<Py_ssize_t>max(fatal, 0.0)], 1.0)
        return True
    stats.frequentness = 1
    return want < FREQUENTNESS or fewer_than[n_cells] > 1 - NEGLIGIBLE_TAIL


cdef inline Py_ssize_t keep_uncertain(
    Judge* judge, const Vector* vector, Py_ssize_t* n_certain
) except -1 nogil:
    cdef double* kept = <double*>reserve(&judge.uncertain, (vector.n + PAD) * sizeof(double))
    return kernels.drop_certain(vector, kept, n_certain)


cdef int settle_by_strip(
    Judge* judge, const Vector* vector, double guess, double min_count, Want want, Stats* stats
) except -1 nogil:
    """One strip of the recurrence, from whichever end of the distribution is nearer."""
    cdef const Threshold* threshold = &judge.threshold
    cdef double[STRIP] mass
    cdef Py_ssize_t n_certain, n = keep_uncertain(judge, vector, &n_certain)
    cdef const double* p = <double*>judge.uncertain.data
    cdef double lowest = guess - 1
    cdef double negligible = SIGMAS_TO_NEGLECT * sqrt(stats.variance) + CELLS_TO_NEGLECT
    if want >= FREQUENTNESS:
        lowest = min(lowest, max(min_count, stats.mean - negligible))
    cdef double successes = max(guess + 2, min_count) - n_certain
    cdef double failures = min(n + n_certain - lowest, <double>n) + 1
    cdef double needed = max(min(successes, failures), 0.0)
    if needed > STRIP:
        return False
    cdef int n_cells = kernels.strip_mass(p, n, failures < successes, <int>ceil(needed), mass)
    count_work(&judge.meter, n * n_cells / CELLS_PER_CYCLE)
    if failures < successes:
        return settle_by_failures(threshold, mass, n_cells, n, n_certain, min_count, want, stats)
    return settle_by_successes(threshold, mass, n_cells, n, n_certain, min_count, stats)


cdef int settle_by_full_sketch(
    Judge* judge, const Vector* vector, MomentSketch* sketch, double min_count, Want want,
    Stats* stats,
) except -1 nogil:
    cdef const Threshold* threshold = &judge.threshold
    cdef double variance = stats.variance, rounding = blocked_sum_error(vector.n)
    cdef int order = order_for(
        threshold, variance, needs_tail(threshold, stats.mean, variance, min_count, want)
    )
    while True:
        kernels.refine_sketch(vector, order, sketch)
        count_work(&judge.meter, vector.n * order / POWERS_PER_CYCLE)
        if settle_by_sketch(&judge.grids, sketch, rounding, threshold, min_count, want, stats):
            return True
        if sketch.order == MAX_ORDER:
            return False
        order = sketch.order + sketch.order // 2


cdef int full_band(Judge* judge, const Vector* vector, double cutoff, Band* band) except -1 nogil:
    """Short runs of transactions go through the recurrence, and their results are convolved."""
    cdef Py_ssize_t n_certain, n = keep_uncertain(judge, vector, &n_certain), length, start = 0
    cdef const double* p = <double*>judge.uncertain.data
    cdef double[STRIP] mass
    begin_sum(&judge.bands, cutoff, &judge.meter)
    while start == 0 or start < n:
        length = min(n - start, STRIP - 1)
        kernels.strip_mass(p + start, length, False, <int>length + 1, mass)
        add_band(&judge.bands, Band(&mass[0], 0, length + 1))
        start += STRIP - 1
    finish_sum(&judge.bands, band)
    band.start += n_certain
    return 0


cdef int settle_exactly(
    Judge* judge, const Vector* vector, Column* column, double min_count, Want want
) except -1 nogil:
    """Fill the column's stats by the cheapest step that can."""
    cdef const Threshold* threshold = &judge.threshold
    cdef Stats* stats = &column.stats
    cdef double variance = stats.variance, rounding = blocked_sum_error(vector.n)
    cdef Py_ssize_t n_certain, n_cells
    cdef double[MOST_FIRST_CELLS] mass
    cdef MomentSketch sketch
    cdef Band band

    if variance == 0:
        stats.support = stats.mean
        stats.frequentness = stats.mean >= min_count
        return 0
    if threshold.tau == 1:
        keep_uncertain(judge, vector, &n_certain)
        stats.frequentness = 1
        if n_certain < min_count and want == EVERYTHING:
            full_band(judge, vector, cutoff_for(threshold), &band)
            settle_by_band(band, threshold, min_count, stats)
        stats.support = n_certain
        return 0
    if want != EVERYTHING and vector.n < min_count:
        stats.support = 0
        return 0
    if threshold.recurrence_only and want != EVERYTHING and prob_sup(
        vector[0], min_count, small_tail(threshold), threshold.tau > 0.5, &judge.uncertain,
        &judge.meter, stats,
    ):
        return 0
    if settle_by_bounds(threshold, stats, rounding, min_count, want):
        return 0

    sketch_from_moments(column, &sketch)
    cdef double guess = likely_support(threshold, &sketch)
    if variance > LEAST_VARIANCE_TO_INVERT and vector.n > ROWS_WORTH_A_ROUGH_SKETCH and (
        (want == FREQUENTNESS and guess < min_count)
        or not needs_tail(threshold, stats.mean, variance, min_count, want)
    ):
        if settle_by_sketch(&judge.grids, &sketch, rounding, threshold, min_count, want, stats):
            return 0

    # One run of the recurrence over all rows tests its verdict, but not its frequentness.
    cdef bint may_run = want < FREQUENTNESS or recurrence_error(vector.n) < NEGLIGIBLE_TAIL
    cdef double needed = max(guess + 1, min_count)
    if may_run and needed <= MOST_FIRST_CELLS:
        n_cells = kernels.first_cells(vector, <int>ceil(needed), mass)
        count_work(&judge.meter, vector.n * n_cells / CELLS_PER_CYCLE)
        if settle_by_successes(threshold, mass, n_cells, vector.n, 0, min_count, stats):
            return 0
    cdef bint may_sketch = variance >= FULL_SKETCH_VARIANCE and small_tail(threshold) > NEGLIGIBLE_TAIL
    if may_run and (not may_sketch or vector.n < ROWS_WORTH_A_FULL_SKETCH):
        if settle_by_strip(judge, vector, guess, min_count, want, stats):
            return 0
    if may_sketch:
        if settle_by_full_sketch(judge, vector, &sketch, min_count, want, stats):
            return 0
    full_band(judge, vector, cutoff_for(threshold), &band)
    settle_by_band(band, threshold, min_count, stats)
    return 0


cdef int is_frequent(
    Judge* judge, const Vector* vector, Column* column, double min_count, Want want
) except -1 nogil:
    """Judge a vector whose moments are in the column. It is read only if the variance is not 0."""
    cdef const Threshold* threshold = &judge.threshold
    cdef Stats* stats = &column.stats
    if threshold.measure == EXPECTED:
        stats.support = stats.mean
        return stats.mean >= least_tie(min_count)
    if threshold.measure == PROBABILISTIC:
        settle_exactly(judge, vector, column, min_count, want)
    elif threshold.measure == POISSON:
        approximate_by_poisson(threshold, min_count, want, stats)
    else:
        approximate_by_normal(threshold, min_count, want, stats)
        judge.met_small_variance |= 0 < stats.variance < threshold.z * threshold.z
    return stats.support >= min_count


cdef inline double berry_esseen_in_counts(double z) noexcept nogil:
    """The shift of the mean that changes the normal tail at z by about the Berry-Esseen bound."""
    return BERRY_ESSEEN * sqrt(2 * M_PI) * exp(z * z / 2)


cdef double least_mean_with_same_support(
    const Threshold* threshold, const Stats* stats
) noexcept nogil:
    """A superset whose expected support is below this has a smaller support.

    Losing `loss` of the mean changes the variance by at most as much.
    """
    cdef double z = fabs(threshold.z), variance = stats.variance, sigma = sqrt(variance)
    cdef double m = stats.support, loss, odds, least, deviation
    if threshold.measure == EXPECTED:
        return least_tie(stats.mean)
    if threshold.measure == NORMAL:
        if sigma > 2 * z:
            return stats.mean - 1 / (1 - z / sigma)
        return stats.mean - (z / 2 + sqrt(z * z / 4 + 1)) ** 2
    if threshold.measure == POISSON:
        variance = stats.mean
    elif variance == 0:  # all m transactions must stay, which has probability under e^-loss
        return m + log(threshold.least_upper_tail)
    if threshold.tau >= 0.5:
        least = m - 1  # by the median
    else:  # by Cantelli's inequality: (m - least)^2 = odds * (variance + mean - least)
        odds = threshold.most_lower_tail / threshold.least_upper_tail
        least = m - odds / 2 - sqrt(odds * (odds / 4 + max(variance + stats.mean - m, 0.0)))
        least = max(least, m - sqrt(odds * stats.mean))  # or the variance is at most the mean
    if threshold.measure == POISSON or threshold.tau == 1:
        return least
    # Try a much smaller loss, and keep it if the Berry-Esseen bound proves it enough.
    loss = 1.5 + 1.3 * berry_esseen_in_counts(z)  # a guess: a whole step, the bound, and to spare
    if stats.mean - loss <= least or variance <= 2 * loss:
        return least
    deviation = stats.mean - loss - m
    sigma = sqrt(variance - loss)
    deviation /= sigma if deviation > 0 else sqrt(variance + loss)
    if erfc(-deviation * M_SQRT1_2) / 2 + BERRY_ESSEEN / sigma < threshold.least_upper_tail:
        return stats.mean - loss
    return least


cdef double least_mean_given_squares(const Threshold* threshold, double squares) noexcept nogil:
    """No itemset with a smaller mean is frequent, if the sum of its p * p is at most squares.

    That leaves it a variance, so by the Berry-Esseen bound its mean must stand off from min_count
    by nearly z deviations. The normal quantile is convex, and so lies above its tangent at tau.
    """
    cdef double z = threshold.z, variance = threshold.mean_floor - squares
    if threshold.measure in (EXPECTED, POISSON) or z <= 0 or variance <= 0:
        return threshold.mean_floor
    cdef double surplus = z * sqrt(variance) - berry_esseen_in_counts(z)
    return threshold.min_count + surplus if surplus > 0 else threshold.mean_floor
