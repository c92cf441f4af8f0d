"""The verdict: whether one vector of probabilities is frequent, and with what support.

`is_frequent` is the way in. For the exact measure, `settle_exactly` tries these steps, the cheapest
first. S is the support and m is min_count.

1. Bounds from the mean and the variance alone.
2. The rough sketch, which needs only the three sums that the search already has.
3. The first cells of the mass function.
4. A finer sketch, from one more pass over the vector.
5. The band: the whole mass function.

Each `settle_by_` step either proves its answer, rounding included, writes it to the stats and
returns True, or returns False to pass the itemset on. The band always answers. docs/method.md has
the proofs.
"""

from libc.math cimport M_PI, M_SQRT1_2, ceil, erfc, exp, fabs, log, round, sqrt

from ufim._base.runtime cimport count_work, release, reserve
from ufim._base.tolerances cimport (
    NEGLIGIBLE_TAIL, blocked_sum_error, least_tie, most_variance, recurrence_error,
)
from ufim._core cimport prob_sup
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MAX_ORDER, MOST_FIRST_CELLS, PAD, STRIP, MomentSketch
from ufim._stats cimport native_tuning as tuning
from ufim._stats.approximations cimport approximate_by_normal, approximate_by_poisson
from ufim._stats.band cimport (
    add_band, begin_sum, cutoff_for, finish_sum, release_bands, settle_by_band,
)
from ufim._stats.bernstein cimport bernstein_exponent, negligible_beyond
from ufim._stats.criterion cimport (
    DECISION, EVERYTHING, EXPECTED, FREQUENTNESS, NORMAL, POISSON, PROBABILISTIC, small_tail,
)
from ufim._stats.sketch cimport (
    likely_support, needs_tail, order_for, release_grids, settle_by_sketch, sketch_from_moments,
)

cdef double BERRY_ESSEEN = 0.56  # Shevtsova (2010), for terms that are not identical


cdef void release_judge(Judge* judge) noexcept nogil:
    release(&judge.padded)
    release(&judge.uncertain)
    release_bands(&judge.bands)
    release_grids(&judge.grids)


cdef bint settle_by_bounds(
    const Threshold* threshold, Stats* stats, double rounding, double min_count, Want want
) noexcept nogil:
    """Settle an itemset by its mean and variance, whose relative error is `rounding`."""
    cdef double slack = stats.mean * rounding, variance = most_variance(stats.variance, rounding)
    cdef double shortfall = min_count - stats.mean - slack
    cdef double surplus = stats.mean - slack - (min_count - 1)
    # Infrequent, by Cantelli's or Bernstein's inequality.
    if want != EVERYTHING and shortfall > 0 and (
        variance < threshold.least_upper_tail * (variance + shortfall * shortfall)
        or bernstein_exponent(shortfall, variance) > threshold.upper_exponent
    ):
        stats.support = 0
        return True
    # Frequent, by Cantelli's inequality or because the median is within 1 of the mean.
    if want == DECISION and surplus > 0 and (
        variance < threshold.most_lower_tail * (variance + surplus * surplus)
        or (threshold.tau <= 0.5 and surplus >= 1)
    ):
        stats.support = min_count
        return True
    # Nearly certain: S is the whole number nearest to the mean, unless some transaction goes its
    # less likely way. The probability of that is at most twice the variance.
    if 2 * variance < small_tail(threshold) and 2 * variance + slack < 0.5 and (
        want < FREQUENTNESS or 2 * variance < NEGLIGIBLE_TAIL
        or negligible_beyond(max(surplus, shortfall), variance)
    ):
        stats.support = round(stats.mean)
        stats.frequentness = stats.support >= min_count
        return True
    return False


cdef inline Py_ssize_t keep_uncertain(
    Judge* judge, const Vector* vector, Py_ssize_t* n_certain
) except -1 nogil:
    """Copy the probabilities that are neither 0 nor 1 to judge.uncertain, and count them."""
    cdef double* kept = <double*>reserve(&judge.uncertain, (vector.n + PAD) * sizeof(double))
    return kernels.drop_certain(vector, kept, n_certain)


cdef int settle_by_cells(
    Judge* judge, const Vector* vector, double needed, double min_count, Stats* stats
) except -1 nogil:
    """Settle an itemset by the first cells of its mass function, of which so many should do.

    The support is where their running sum passes the level that tau sets, unless rounding could
    move that place.
    """
    cdef double[STRIP] mass
    cdef Py_ssize_t k, n_cells, n = vector.n, n_certain = 0, n_under = 0
    if needed <= MOST_FIRST_CELLS:
        n_cells = kernels.first_cells(vector, <int>ceil(needed), mass)
    else:  # the cells start at the number of certain transactions
        n = keep_uncertain(judge, vector, &n_certain)
        needed = max(needed + 1 - n_certain, 0.0)
        if needed > STRIP:
            return False
        n_cells = kernels.strip_mass(<double*>judge.uncertain.data, n, <int>ceil(needed), mass)
    count_work(&judge.meter, n * n_cells / tuning.CELLS_PER_CYCLE)

    cdef double total = 0, level = judge.threshold.most_lower_tail, rounding = recurrence_error(n)
    cdef double[STRIP + 1] before  # the sum of the cells before each
    before[0] = 0
    for k in range(n_cells):
        before[k + 1] = total = total + mass[k]
        n_under += total < level * (1 - rounding)
    if n_under == n_cells or not before[n_under + 1] > level * (1 + rounding):
        return False
    stats.support = n_certain + n_under
    cdef double least = judge.threshold.least_upper_tail if stats.support >= min_count else 0.0
    stats.frequentness = max(1 - before[max(<Py_ssize_t>min_count - n_certain, 0)], least)
    return True


cdef int settle_by_full_sketch(
    Judge* judge, const Vector* vector, MomentSketch* sketch, double min_count, Want want,
    Stats* stats,
) except -1 nogil:
    """Settle an itemset by a sketch, whose order is raised until it proves the answer."""
    cdef const Threshold* threshold = &judge.threshold
    cdef double variance = stats.variance, rounding = blocked_sum_error(vector.n)
    cdef int order = order_for(
        threshold, variance, needs_tail(threshold, stats.mean, variance, min_count, want)
    )
    while True:
        kernels.refine_sketch(vector, order, sketch)
        count_work(&judge.meter, vector.n * order / tuning.POWERS_PER_CYCLE)
        if settle_by_sketch(&judge.grids, sketch, rounding, threshold, min_count, want, stats):
            return True
        if sketch.order == MAX_ORDER:
            return False
        order = sketch.order + sketch.order // 2


cdef int full_band(Judge* judge, const Vector* vector, double cutoff, Band* band) except -1 nogil:
    """Set `band` to the vector's mass function, less the cells at its ends that are under `cutoff`.

    Short runs of transactions go through the recurrence, and their results are convolved.
    """
    cdef Py_ssize_t n_certain, n = keep_uncertain(judge, vector, &n_certain), length, start = 0
    cdef const double* p = <double*>judge.uncertain.data
    cdef double[STRIP] mass
    begin_sum(&judge.bands, cutoff, &judge.meter)
    while start == 0 or start < n:
        length = min(n - start, STRIP - 1)
        kernels.strip_mass(p + start, length, <int>length + 1, mass)
        add_band(&judge.bands, Band(&mass[0], 0, length + 1))
        start += STRIP - 1
    finish_sum(&judge.bands, band)
    band.start += n_certain
    return 0


cdef int settle_exactly(
    Judge* judge, const Vector* vector, Column* column, double min_count, Want want
) except -1 nogil:
    """Write what is wanted of the exact support and frequentness, by the cheapest step that can."""
    cdef const Threshold* threshold = &judge.threshold
    cdef Stats* stats = &column.stats
    cdef double variance = stats.variance, rounding = blocked_sum_error(vector.n)
    cdef Py_ssize_t n_certain
    cdef MomentSketch sketch
    cdef Band band

    if variance == 0:
        stats.support = stats.mean
        stats.frequentness = stats.mean >= min_count
        return 0
    if threshold.tau == 1:  # only the certain transactions count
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

    # The rough sketch is too rough for a frequentness, so it is tried only where none is needed.
    sketch_from_moments(column, &sketch)
    cdef double guess = likely_support(threshold, &sketch)
    cdef bint looks_infrequent = want == FREQUENTNESS and guess < min_count
    if (
        variance > tuning.LEAST_VARIANCE_TO_INVERT and vector.n > tuning.ROWS_WORTH_A_ROUGH_SKETCH
        and (looks_infrequent or not needs_tail(threshold, stats.mean, variance, min_count, want))
        and settle_by_sketch(&judge.grids, &sketch, rounding, threshold, min_count, want, stats)
    ):
        return 0

    # The recurrence's rounding grows with the rows. The support is tested against it, but the
    # frequentness is not, so that is taken only from few enough rows.
    cdef bint may_recur = want < FREQUENTNESS or recurrence_error(vector.n) < NEGLIGIBLE_TAIL
    cdef bint may_sketch = variance >= max(
        <double>tuning.FULL_SKETCH_VARIANCE, tuning.TILTED_SKETCH_VARIANCE * threshold.z**2
    )
    cdef double needed = max(guess + 1, min_count)  # cells
    cdef bint is_short = needed <= MOST_FIRST_CELLS or vector.n < tuning.ROWS_WORTH_A_FULL_SKETCH
    if may_recur and (is_short or not may_sketch):
        if settle_by_cells(judge, vector, needed, min_count, stats):
            return 0
    if may_sketch and settle_by_full_sketch(judge, vector, &sketch, min_count, want, stats):
        return 0
    full_band(judge, vector, cutoff_for(threshold), &band)
    settle_by_band(band, threshold, min_count, stats)
    return 0


cdef int is_frequent(
    Judge* judge, const Vector* vector, Column* column, double min_count, Want want
) except -1 nogil:
    """Return whether the vector's support reaches min_count, and write what is wanted of its stats.

    The column must already hold the vector's moments. The vector is read only if the variance is
    not 0.
    """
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


cdef double least_mean_with_same_support(
    const Threshold* threshold, const Stats* stats
) noexcept nogil:
    """Return a mean under which a superset must have a smaller support than these stats.

    Such a superset cannot show that the itemset is not closed. The bounds use the fact that losing
    some of the mean changes the variance by at most as much.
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
    # Try a much smaller loss, and keep it if the Berry-Esseen bound proves it enough. The guess is
    # a whole count, plus the shift that moves the normal tail by that bound, plus some to spare.
    # Without this, a stream of closed sets of nearly certain scores took three times as long.
    loss = 1.5 + 1.3 * BERRY_ESSEEN * sqrt(2 * M_PI) * exp(z * z / 2)
    if stats.mean - loss <= least or variance <= 2 * loss:
        return least
    deviation = stats.mean - loss - m
    sigma = sqrt(variance - loss)
    deviation /= sigma if deviation > 0 else sqrt(variance + loss)
    if erfc(-deviation * M_SQRT1_2) / 2 + BERRY_ESSEEN / sigma < threshold.least_upper_tail:
        return stats.mean - loss
    return least
