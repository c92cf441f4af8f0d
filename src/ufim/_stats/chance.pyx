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
from libc.stdint cimport int32_t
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
    cdef double[::1] bound  # a row like those of `supports`, for an itemset that has none
    cdef double[:, ::1] margins  # room for a test's table in each stratum
    cdef Py_ssize_t n_strata, n_items
    cdef Py_ssize_t full  # the mask of all the items
    cdef Py_ssize_t row  # of `parts`: the current itemset
    cdef bint has_existence

    def __init__(self, supports, parts, bint has_existence):
        self.supports, self.parts, self.has_existence = supports, parts, has_existence
        sizes = supports[0, FIRST_STRATUM:FIRST_STRATUM + count_strata(self.supports)]
        self.inverse_sizes = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        self.n_strata, self.full = len(sizes), (self.parts.shape[1] - 1) | 1
        self.n_items = int(self.full).bit_length()
        self.margins, self.bound = np.empty((len(sizes), 3)), np.empty(supports.shape[1])

    def prospects(
        self, double min_count, bint of_supersets, double least_excess, double level,
        double next_level, ThreadFlags flags not None,
    ):
        """Return four rows: each itemset's support and its chance, and then the most excess over
        chance and the most lift that a proper superset can have, if those are asked for.

        All four are 0 for an itemset under `min_count`, and for one that holds an item that its
        others imply. The same is then true of its supersets.

        The chance is also 0 if quick bounds show that Fisher's log p-value is over `level`, and the
        last two if those of all supersets are over `next_level`. The bounds are not worth trying
        for an excess under `least_excess`. Pairs go on to the test itself, which is as quick.
        """
        cdef double[:, ::1] out = np.zeros((4, self.parts.shape[0]))
        cdef const double* own = &self.bound[0]
        cdef Py_ssize_t best_split, cycles = CYCLES_PER_STRATUM * self.full * self.n_strata
        cdef double chance, excess
        cdef WorkMeter meter = meter_watching(flags)
        with nogil:
            for self.row in range(self.parts.shape[0]):
                count_work(&meter, CYCLES_PER_TEST + cycles)
                if self.full == self.parts.shape[1]:
                    self.bound_support(&self.bound[0])
                elif self.has_implied_item():
                    continue
                else:
                    own = self.part(self.full)
                if own[MEAN] < least_tie(min_count):
                    continue
                chance = self.most_chance(&best_split)
                if level < INFINITY and self.n_items > 2 and own[MEAN] - chance > least_excess:
                    chance *= self.may_pass(own, best_split, level)
                out[0, self.row], out[1, self.row] = own[MEAN], chance
                excess = self.most_excess(own) if of_supersets else 0
                if excess <= least_excess or not of_supersets:
                    continue
                if next_level == INFINITY or self.least_log_p_of_supersets(own) <= next_level:
                    out[2, self.row], out[3, self.row] = excess, self.most_lift(own)
        return out.base

    cdef inline const double* part(self, Py_ssize_t mask) noexcept nogil:
        return &self.supports[self.parts[self.row, mask], 0]

    cdef inline const double* item(self, Py_ssize_t i) noexcept nogil:
        return self.part(<Py_ssize_t>1 << i)

    cdef inline const double* without(self, Py_ssize_t i) noexcept nogil:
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

    cdef double most_chance(self, Py_ssize_t* best_split) noexcept nogil:
        """Return the most that chance gives the itemset over its splits, and note that split."""
        cdef Py_ssize_t mask
        cdef double chance, most = 0
        best_split[0] = 1
        for mask in range(1, (self.full + 1) // 2):
            chance = self.chance(self.part(mask), self.part(self.full ^ mask))
            if chance > most:
                most, best_split[0] = chance, mask
        return most

    cdef bint has_implied_item(self) noexcept nogil:
        cdef Py_ssize_t i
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

    cdef bint may_pass(self, const double* own, Py_ssize_t split, double level) noexcept nogil:
        """Return whether the itemset's log p-value may reach the level, given one of its splits."""
        cdef const Margins* table = self.margins_of(self.part(split), self.part(self.full ^ split))
        if bracket_p(own[MEAN], table, self.n_strata).low > level:
            return False
        return self.least_log_p_of_supersets(own) <= level

    cdef double least_log_p_of_supersets(self, const double* own) noexcept nogil:
        """Bound from below the log p-value of the itemset and of every superset.

        Each of them can split off this itemset's commonest item, and has no more support than it.
        """
        cdef const double* commonest = self.item(0)
        cdef Py_ssize_t i
        for i in range(1, self.n_items):
            if self.item(i)[MEAN] > commonest[MEAN]:
                commonest = self.item(i)
        return least_log_p(self.margins_of(commonest, own), self.n_strata)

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
        cdef Py_ssize_t mask, s, i
        cdef const double* a
        cdef const double* b
        cdef double chance, excess
        bound[MEAN] = bound[VARIANCE] = 0
        for s in range(FIRST_STRATUM, FIRST_STRATUM + self.n_strata):
            bound[s] = INFINITY
            for i in range(self.n_items):
                bound[s] = min(bound[s], self.without(i)[s])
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
        cdef Py_ssize_t i
        for i in range(self.n_items):
            share = 1
            for s in range(FIRST_STRATUM, FIRST_STRATUM + self.n_strata):
                if own[s] > 0:
                    share = min(share, self.share(self.item(i), s))
            largest = max(largest, share)
        return 1 / largest


def largest_log_p(
    tester, const int32_t[:, ::1] parts not None, const int32_t[:, ::1] tests not None, level,
    ThreadFlags flags not None,
):
    """Return for each row of `parts` the largest log p-value of its tests by an `inference.Tester`.

    A test names four columns of `parts`. The first two are rows of `supports`, for the total and a
    margin; the others are rows of `hits`, for the other margin and the count. Given the logarithm
    of a `level`, a result is only sure to be on the same side of it as the true value.

    Its `sign` -1 tests for too low a count. Fisher's test is for the tables that are certain. The
    others get the least that their p-value can be: the normal tail of `most_deviate` and, if the
    second side `is_binary`, the share of one of its arrangements.

    Quick brackets come first, and a test is worked out only if it could be the largest.
    """
    cdef const double[:, ::1] supports = tester.supports.values, hits = tester.hits.values
    cdef double sign = tester.sign, allowance = tester.shared_error
    cdef bint is_binary = tester.is_binary, is_rough = level is not None
    cdef Py_ssize_t n_strata = count_strata(supports), i, t, turn, first
    cdef double[::1] out = np.empty(parts.shape[0]), highs = np.empty(tests.shape[0])
    cdef double[:, ::1] scratch = np.empty((n_strata, 3))
    cdef Margins* margins = <Margins*>&scratch[0, 0]
    cdef double count, largest, z, floor
    cdef Test test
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
    return out.base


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
    cdef double[::1] out = np.empty(supports.shape[0])
    cdef Py_ssize_t i
    for i in range(supports.shape[0]):
        if is_binary:
            out[i] = -log_arrangements(supports[i], hits[i])
        else:
            out[i] = min(log_normal_tail(sqrt(supports[i])), -supports[i] * M_LN2)
    return out.base * (1 + SCREENING_SLACK)
