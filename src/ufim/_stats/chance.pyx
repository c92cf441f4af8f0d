"""Set itemsets against chance: give their chances and p-values, and bound those of supersets.

If the two sides A and B of a split were independent, their union's expected support would be

    chance(A, B) = Σ_s μ_s(A) μ_s(B) / n_s        over the strata s

`supports` has a row for each known itemset: its expected support, its variance, its expected
support in each stratum and then, with strata, its variance in each. Row 0 is the empty set's, so it
has the strata's sizes. `parts` has a row for each itemset in question, which names the rows of its
subsets.
"""

import numpy as np

from libc.math cimport INFINITY, M_LN2, ceil, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ufim._base.runtime cimport ThreadFlags, WorkMeter, count_work, meter_watching
from ufim._base.tolerances cimport SCREENING_SLACK, TIE, least_tie
from ufim._stats.fisher cimport (
    Bracket, Fisher, Margins, bracket_p, least_log_p, log_choose, log_p, release_fisher,
)
from ufim._stats.saddlepoint cimport log_normal_tail, shuffle_factor

cdef enum:
    MEAN
    VARIANCE
    FIRST_STRATUM

# The rows of a test's table: all that counts, the two margins, and what they have in common.
cdef struct Test:
    const double* total
    const double* first
    const double* second
    const double* both

cdef enum:
    CYCLES_PER_TEST = 200
    CYCLES_PER_STRATUM = 10  # of one split


cdef inline Py_ssize_t count_strata(const double[:, ::1] supports) noexcept nogil:
    return (supports.shape[1] - 1) // 2


cdef class SplitScorer:
    """Itemsets of one length, each with all the ways to split it in two.

    ``parts[i, mask]`` is the subset of itemset i that the mask's bits choose. The last column, for
    the itemset itself, may be missing: its support is then taken at the most that its subsets
    allow, and every answer errs in its favour.

    With `has_existence` a variance includes that of existence, and so bounds no covariance.
    """

    cdef const double[:, ::1] supports
    cdef const int32_t[:, ::1] parts
    cdef const double[::1] inverse_sizes
    cdef double[:, ::1] bounds  # rows like those of `supports`, for itemsets that have none
    cdef double[:, ::1] margins  # room for a test's table in each stratum
    cdef Py_ssize_t n_strata
    cdef int n_items
    cdef Py_ssize_t full  # the mask of all the items
    cdef Py_ssize_t row  # of `parts`: the current itemset
    cdef int32_t[::1] best_splits  # for each itemset, one side of the split with the most chance
    cdef double cycles_per_row
    cdef bint is_measured
    cdef bint has_existence
    cdef ThreadFlags flags
    cdef WorkMeter meter

    def __init__(self, supports, parts, bint has_existence, ThreadFlags flags not None):
        self.supports, self.parts, self.has_existence = supports, parts, has_existence
        self.flags, self.meter = flags, meter_watching(flags)
        sizes = supports[0, FIRST_STRATUM:FIRST_STRATUM + count_strata(self.supports)]
        self.inverse_sizes = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        self.n_strata, self.full = len(sizes), (self.parts.shape[1] - 1) | 1
        self.n_items = int(self.full).bit_length()
        self.cycles_per_row = CYCLES_PER_TEST + CYCLES_PER_STRATUM * self.full * self.n_strata
        self.is_measured = self.full < self.parts.shape[1]
        self.margins, self.best_splits = np.empty((len(sizes), 3)), np.ones(len(parts), np.int32)
        if not self.is_measured:
            self.bounds = np.empty((len(parts), self.supports.shape[1]))

    def prospects(self, double min_count, bint of_supersets, bint without_implied):
        """Return four rows: each itemset's support and its chance, and then the most excess over
        chance and the most lift that a proper superset can have, if those are asked for.

        All four are 0 for an itemset under `min_count` and, with `without_implied`, for one that
        holds an item that its others imply. The same is then true of its supersets.
        Call this before the methods on p-values, which use what it finds.
        """
        result = np.zeros((4, self.parts.shape[0]))
        cdef double[:, ::1] out = result
        cdef const double* own
        with nogil:
            for self.row in range(self.parts.shape[0]):
                count_work(&self.meter, self.cycles_per_row)
                if not self.is_measured:
                    self.bound_support(&self.bounds[self.row, 0])
                elif without_implied and self.has_implied_item():
                    continue
                own = self.own()
                if own[MEAN] < least_tie(min_count):
                    continue
                out[0, self.row], out[1, self.row] = own[MEAN], self.most_chance()
                if of_supersets:
                    out[2, self.row], out[3, self.row] = self.most_excess(own), self.most_lift(own)
        return result

    def may_pass(self, const Py_ssize_t[::1] chosen not None, double level, bint of_supersets):
        """Say of each chosen itemset whether its log p-value may be at or under the level.

        With `of_supersets`, say whether that of some superset may be. Only quick bounds are used,
        and they hold for Fisher's test alone.
        """
        result = np.zeros(chosen.shape[0], bool)
        cdef uint8_t[::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(chosen.shape[0]):
                self.row = chosen[i]
                count_work(&self.meter, self.cycles_per_row)
                if of_supersets or self.least_log_p_of_best_split() <= level:
                    out[i] = self.least_log_p_of_supersets() <= level
        return result

    cdef inline const double* part(self, Py_ssize_t mask) noexcept nogil:
        return &self.supports[self.parts[self.row, mask], 0]

    cdef inline const double* own(self) noexcept nogil:
        return self.part(self.full) if self.is_measured else &self.bounds[self.row, 0]

    cdef inline const double* item(self, int i) noexcept nogil:
        return self.part(<Py_ssize_t>1 << i)

    cdef inline const double* without(self, int i) noexcept nogil:
        return self.part(self.full ^ <Py_ssize_t>1 << i)

    cdef inline double share(self, const double* a, Py_ssize_t s) noexcept nogil:
        """Return the share of a stratum, given by its column, that holds the set a."""
        return a[s] * self.inverse_sizes[s - FIRST_STRATUM]

    cdef inline double chance(self, const double* a, const double* b) noexcept nogil:
        cdef Py_ssize_t s
        cdef double total = 0
        for s in range(self.n_strata):
            total += a[FIRST_STRATUM + s] * b[FIRST_STRATUM + s] * self.inverse_sizes[s]
        return total

    cdef double most_chance(self) noexcept nogil:
        """Return the most that chance gives the itemset over its splits, and note that split."""
        cdef Py_ssize_t mask
        cdef double chance, most = 0
        for mask in range(1, (self.full + 1) // 2):
            chance = self.chance(self.part(mask), self.part(self.full ^ mask))
            if chance > most:
                most, self.best_splits[self.row] = chance, <int32_t>mask
        return most

    cdef bint has_implied_item(self) noexcept nogil:
        cdef int i
        for i in range(self.n_items):
            if self.part(self.full)[MEAN] >= least_tie(self.without(i)[MEAN]):
                return True
        return False

    # Bounds on p-values

    cdef const Margins* margins_of(self, const double* a, const double* b) noexcept nogil:
        cdef Py_ssize_t s
        cdef Margins* margins = <Margins*>&self.margins[0, 0]
        for s in range(FIRST_STRATUM, FIRST_STRATUM + self.n_strata):
            margins[s - FIRST_STRATUM] = Margins(self.part(0)[s], a[s], b[s])
        return margins

    cdef double least_log_p_of_best_split(self) noexcept nogil:
        """Bound the itemset's log p-value from below, by the split that explains it best."""
        cdef Py_ssize_t mask = self.best_splits[self.row]
        cdef const Margins* margins = self.margins_of(self.part(mask), self.part(self.full ^ mask))
        return bracket_p(self.own()[MEAN], margins, self.n_strata).low

    cdef double least_log_p_of_supersets(self) noexcept nogil:
        """Bound from below the log p-value of the itemset and of every superset.

        Each of them can split off this itemset's commonest item, and has no more support than it.
        """
        cdef const double* commonest = self.item(0)
        cdef int i
        for i in range(1, self.n_items):
            if self.item(i)[MEAN] > commonest[MEAN]:
                commonest = self.item(i)
        return least_log_p(self.margins_of(commonest, self.own()), self.n_strata)

    # Bounds on supports and scores

    cdef inline double squares(self, const double* a) noexcept nogil:
        """Bound from above the sum of a set's squared probabilities."""
        return a[MEAN] * (1 + SCREENING_SLACK) - (0 if self.has_existence else a[VARIANCE])

    cdef inline double deviations(self, const double* a) noexcept nogil:
        """Bound from above the sum of their squared deviations from their strata's means."""
        return self.squares(a) - self.chance(a, a)

    cdef void bound_support(self, double* bound) noexcept nogil:
        """Write the most support that the proper subsets allow, in all and in each stratum.

        The strata's bounds need not be reached together, so they may add up to more than the total.
        """
        cdef Py_ssize_t mask, s
        cdef const double* a
        cdef const double* b
        cdef double chance, excess
        bound[MEAN] = bound[VARIANCE] = 0
        for s in range(FIRST_STRATUM, FIRST_STRATUM + self.n_strata):
            bound[s] = self.most_in_stratum(s)
            bound[MEAN] += bound[s]
        # A split's excess over chance is a covariance, which Cauchy–Schwarz bounds.
        for mask in range(1, (self.full + 1) // 2):
            a, b = self.part(mask), self.part(self.full ^ mask)
            chance = self.chance(a, b)
            if (bound[MEAN] - chance) ** 2 > self.deviations(a) * self.deviations(b):
                excess = sqrt(self.deviations(a)) * sqrt(self.deviations(b))
                bound[MEAN] = min(bound[MEAN], chance + excess)
        for s in range(FIRST_STRATUM, FIRST_STRATUM + self.n_strata):
            bound[s] = min(bound[s], bound[MEAN])

    cdef inline double most_in_stratum(self, Py_ssize_t s) noexcept nogil:
        """Bound the itemset's support in one stratum, by inclusion and exclusion.

        Count the transactions that lack one given item, or three, and hold all the others. That
        count is a sum of the subsets' supports less the itemset's own, and it cannot be negative.
        """
        cdef Py_ssize_t full = self.full, x, y, z
        cdef double most = INFINITY
        cdef int i, j, k
        for i in range(self.n_items):
            most = min(most, self.without(i)[s])
            for j in range(i):
                for k in range(j):
                    x, y, z = <Py_ssize_t>1 << i, <Py_ssize_t>1 << j, <Py_ssize_t>1 << k
                    most = min(
                        most,
                        self.without(i)[s] + self.without(j)[s] + self.without(k)[s]
                        - self.part(full ^ x ^ y)[s] - self.part(full ^ x ^ z)[s]
                        - self.part(full ^ y ^ z)[s]
                        + self.part(full ^ x ^ y ^ z)[s] * (1 + SCREENING_SLACK),
                    )
        return max(most, 0.0)

    cdef double most_excess(self, const double* own) noexcept nogil:
        """Bound a superset's excess over chance, by splitting off each subset A of this itemset.

        The other side B holds the rest of this itemset. At best B occurs only with A, and then
        each unit of support in a stratum adds 1 less A's share of that stratum. Cauchy–Schwarz
        gives a second bound, which is the tighter on soft scores.
        """
        cdef Py_ssize_t mask, s
        cdef const double* a
        cdef double gain, best_gain, by_stratum, most = own[MEAN]
        cdef double widest = self.part(0)[MEAN] / 4  # of any sum of squared deviations
        for mask in range(1, self.parts.shape[1]):
            a, by_stratum, best_gain = self.part(mask), 0, 0
            for s in range(FIRST_STRATUM, FIRST_STRATUM + self.n_strata):
                gain = 1 + TIE - self.share(a, s)
                by_stratum += own[s] * gain
                best_gain = max(best_gain, gain)
            most = min(
                most,
                by_stratum,
                own[MEAN] * best_gain,  # which is less only if `own` has bounds
                sqrt(self.deviations(a))
                * sqrt(min(self.squares(self.part(self.full ^ mask)), widest)),
            )
        return most

    cdef double most_lift(self, const double* own) noexcept nogil:
        """Bound a superset's lift, by splitting off each item of this itemset.

        At best the rest occurs only with the item, and only in the stratum where that is rarest.
        """
        cdef Py_ssize_t s
        cdef double share, largest = 0
        cdef int i
        for i in range(self.n_items):
            share = 1
            for s in range(FIRST_STRATUM, FIRST_STRATUM + self.n_strata):
                if own[s] > 0:
                    share = min(share, self.share(self.item(i), s))
            largest = max(largest, share)
        return 1 / largest


def largest_log_p(
    const double[:, ::1] supports not None, const double[:, ::1] hits not None,
    const int32_t[:, ::1] parts not None, const int32_t[:, ::1] tests not None,
    ThreadFlags flags not None, level=None, double sign=1, double allowance=0,
    bint is_binary=False,
):
    """Return for each row of `parts` the largest log p-value of its tests.

    A test names four columns of `parts`. The first two are rows of `supports`, for the total and a
    margin; the others are rows of `hits`, for the other margin and the count. Given the logarithm
    of a `level`, a result is only sure to be on the same side of it as the true value.

    `allowance` is the correlation of two sides' errors that is put down to the scorer.
    The `sign` -1 tests for too low a count. Fisher's test is for the tables that are certain. The
    others get the least that their p-value can be: the normal tail of `most_deviate` and, if the
    second side `is_binary`, the share of one of its arrangements.

    Quick brackets come first, and a test is worked out only if it could be the largest.
    """
    cdef Py_ssize_t n_strata = count_strata(supports), i, t, turn, first
    result = np.empty(parts.shape[0])
    cdef double[::1] out = result, highs = np.empty(tests.shape[0])
    cdef double[:, ::1] scratch = np.empty((n_strata, 3))
    cdef Margins* margins = <Margins*>&scratch[0, 0]
    cdef double count, largest, z, floor
    cdef Test test
    cdef bint is_rough = level is not None
    cdef double least = -INFINITY if level is None else level
    cdef double enough = 0 if level is None else level
    cdef Bracket bracket
    cdef Fisher fisher
    memset(&fisher, 0, sizeof(fisher))
    fisher.meter = meter_watching(flags)
    try:
        with nogil:
            for i in range(parts.shape[0]):
                largest, first = least, 0
                for t in range(tests.shape[0]):
                    test = read_test(supports, hits, &parts[i, 0], &tests[t, 0])
                    if test.total[VARIANCE] or test.first[VARIANCE] or test.second[VARIANCE]:
                        z = most_deviate(test, supports.shape[1], sign, allowance, is_binary)
                        bracket = Bracket(log_normal_tail(z if is_rough else max(z, 0)), -INFINITY)
                        if is_binary and z > 0:
                            floor = -log_arrangements(test.total[MEAN], test.second[MEAN])
                            bracket.low = max(bracket.low, floor)
                    else:
                        count = write_margins(test, n_strata, sign, margins)
                        bracket = bracket_p(count, margins, n_strata)
                    count_work(&fisher.meter, CYCLES_PER_TEST + CYCLES_PER_STRATUM * n_strata)
                    highs[t], largest = bracket.high, max(largest, bracket.low)
                    if highs[t] > highs[first]:
                        first = t
                    if largest > enough:
                        break
                for turn in range(tests.shape[0]):  # from the likeliest to be the largest
                    t = (first + turn) % tests.shape[0]
                    if largest > enough:
                        break
                    if highs[t] > largest:
                        test = read_test(supports, hits, &parts[i, 0], &tests[t, 0])
                        count = write_margins(test, n_strata, sign, margins)
                        largest = max(largest, log_p(&fisher, count, margins, n_strata))
                out[i] = largest
    finally:
        release_fisher(&fisher)
    return result


cdef inline Test read_test(
    const double[:, ::1] supports, const double[:, ::1] hits, const int32_t* parts,
    const int32_t* test,
) noexcept nogil:
    return Test(
        &supports[parts[test[0]], 0], &supports[parts[test[1]], 0],
        &hits[parts[test[2]], 0], &hits[parts[test[3]], 0],
    )


cdef inline double write_margins(
    Test test, Py_ssize_t n_strata, double sign, Margins* margins
) noexcept nogil:
    """Write each stratum's margins, and return the count. The sign -1 negates the second."""
    cdef Py_ssize_t s
    cdef double second
    for s in range(FIRST_STRATUM, FIRST_STRATUM + n_strata):
        second = test.second[s] if sign > 0 else test.total[s] - test.second[s]
        margins[s - FIRST_STRATUM] = Margins(test.total[s], test.first[s], second)
    return test.both[MEAN] if sign > 0 else test.first[MEAN] - test.both[MEAN]


cdef double most_deviate(
    Test test, Py_ssize_t width, double sign, double allowance, bint is_binary
) noexcept nogil:
    """Bound from above a test's excess over its standard deviation among shuffles."""
    cdef Py_ssize_t s, v, n_strata = (width - 1) // 2
    cdef double size, of_first, of_second, variance = 0, excess = test.both[MEAN]
    for s in range(FIRST_STRATUM, FIRST_STRATUM + n_strata):
        size, v = test.total[s], s + n_strata if s + n_strata < width else VARIANCE
        if size > 0:
            excess -= test.first[s] * test.second[s] / size
            of_first = least_deviations(size, test.total[v], test.first[s], test.first[v])
            of_second = least_deviations(size, test.total[v], test.second[s], test.second[v])
            if is_binary:
                of_second = test.second[s] * max(1 - test.second[s] / size - SCREENING_SLACK, 0.0)
            variance += of_first * of_second * shuffle_factor(size) / size
    excess = sign * excess - allowance * sqrt(test.first[VARIANCE] * test.second[VARIANCE])
    if variance > 0:
        return excess / sqrt(variance)
    return INFINITY if excess > 0 else 0


cdef inline double least_deviations(
    double size, double size_variance, double support, double variance
) noexcept nogil:
    """Bound Σ w (a − ā)² from below, given the sums and the variances of w and of w a.

    The first bound is exact for weights of 0 and 1. The second is the triangle inequality for
    Σ (w a − w ā)², which is no greater.
    """
    cdef double mean = support / size, squares = support * (1 - SCREENING_SLACK) - variance
    cdef double weights = size * (1 + SCREENING_SLACK) - size_variance
    cdef double gap = max(sqrt(max(squares, 0.0)) - mean * sqrt(weights), 0.0)
    return max(squares - mean * support, gap * gap)


cdef inline double log_arrangements(double size, double hits) noexcept nogil:
    """Return the logarithm of the number of ways to place the hits, with both counts rounded up."""
    cdef double marked = ceil(hits - SCREENING_SLACK)
    return log_choose(marked + ceil(size - hits - SCREENING_SLACK), marked)


def least_log_p_within(const double[:] supports, const double[:] hits, bint is_binary):
    """Bound from below the log p-value of any test within so many transactions and so many hits.

    For a binary outcome that is one over the number of its arrangements. For any other, there are
    at most 2^n of those, and a deviate is at most √n, since a correlation is at most 1.
    """
    result = np.empty(supports.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    for i in range(supports.shape[0]):
        if is_binary:
            out[i] = -log_arrangements(supports[i], hits[i])
        else:
            out[i] = min(log_normal_tail(sqrt(supports[i])), -supports[i] * M_LN2)
    return result * (1 + SCREENING_SLACK)
