"""The probability that a rule A -> C holds: that Y >= min_count and Y / (Y + Z) >= min_confidence.

Y counts the transactions with A and C, and Z those with A alone. The two are not independent. The
confidence c is reached where the lead, (1 - c) Y - c Z, is not negative.

`RuleJudge.screen` settles most rules by bounds, from moments that the search already has. For the
rest, `RuleJudge.probability` reads the transactions: a few go through a recurrence, and more
through the inversion in trinomial.pyx.
"""

import numpy as np

cimport cython
from libc.math cimport NAN, ceil, exp
from libc.string cimport memset

from ufim._base.runtime cimport (
    FLUSH_DENORMALS, count_work, float_mode, meter_watching, release, set_float_mode,
)
from ufim._base.tolerances cimport (
    PROBABILITY_ERROR, ROUNDOFF, RULE_CUTOFF, SCREENING_SLACK, least_tie, tie_allowance,
)
from ufim._stats cimport native_tuning as tuning
from ufim._stats.bernstein cimport bernstein_exponent
from ufim._stats.trinomial cimport (
    BOTH, NO_ANTECEDENT, ONLY_ANTECEDENT, holds, invert_trinomial, outcomes_of,
)

cdef enum:
    # Up to this many transactions in doubt go through the recurrence. It is quicker there, and its
    # error is relative, so that it decides ties with tau.
    FEW_ROWS = 72


cdef inline double tail_bound(double distance, double variance) noexcept nogil:
    """Bound the chance of straying this far to one side of the mean: Cantelli and Bernstein."""
    distance *= 1 - SCREENING_SLACK
    if not distance > 0:
        return 1
    cdef double by_cantelli = variance / (variance + distance * distance)
    return min(by_cantelli, exp(-bernstein_exponent(distance, variance)))


cdef double settle_by_moments(
    const RuleRows* rule, double least_probability, double whole_mean, double whole_variance,
    double antecedent_mean, double antecedent_variance, double frequentness,
) noexcept nogil:
    """Return one rule's value for `RuleJudge.screen`. "Whole" is the itemset A and C."""
    cdef double c = rule.min_confidence, z_mean = antecedent_mean - whole_mean
    cdef double lead = whole_mean - c * antecedent_mean, slack = SCREENING_SLACK * antecedent_mean
    if whole_variance == 0 and antecedent_variance == 0:
        return holds(rule, whole_mean, z_mean)
    # Y and Y + Z are positively correlated, and a variance is at most the second moment.
    cdef double variance = min(
        whole_variance + c * c * antecedent_variance,
        (1 - c) ** 2 * whole_mean + c * c * (z_mean + slack),
    )
    cdef double at_most = tail_bound(-lead - slack, variance)
    if at_most < least_probability or frequentness + PROBABILITY_ERROR < least_probability:
        return 0
    # Where the confidence is as good as sure, only the count is in doubt.
    cdef bint is_sure = tail_bound(lead - slack, variance) < RULE_CUTOFF
    return frequentness if is_sure and frequentness - PROBABILITY_ERROR > least_probability else NAN


cdef void sum_outcomes(RuleRows* rule) noexcept nogil:
    """Make the one pass over a rule's transactions that fills in its sums."""
    cdef double[3] chances
    cdef Py_ssize_t j, outcome
    for j in range(rule.n):
        outcomes_of(rule, j, chances)
        for outcome in range(3):
            one, other = chances[(outcome + 1) % 3], chances[(outcome + 2) % 3]
            rule.mean[outcome] += chances[outcome]
            rule.coupling[outcome] += one * other
            rule.n_certain[outcome] += one + other == 0
            rule.n_possible[outcome] += chances[outcome] > 0


cdef double by_recurrence(const RuleRows* rule) noexcept nogil:
    """Return the rule's probability from the joint mass function of Y and Z.

    mass[y + 1][z + 1] is the probability of those counts among the rows in doubt so far. There must
    be at most FEW_ROWS of those, and the cost is their cube.
    """
    cdef double[FEW_ROWS + 2][FEW_ROWS + 2] mass
    cdef double[3] chances
    cdef double held = 0, failed = 0
    cdef Py_ssize_t j, y, z, n = 0
    memset(mass, 0, sizeof(mass))
    mass[1][1] = 1
    for j in range(rule.n):
        outcomes_of(rule, j, chances)
        if (chances[0] > 0) + (chances[1] > 0) + (chances[2] > 0) > 1:
            n += 1
            for y in range(n + 1, 0, -1):
                for z in range(n + 2 - y, 0, -1):
                    mass[y][z] = (
                        mass[y][z] * chances[NO_ANTECEDENT] + mass[y - 1][z] * chances[BOTH]
                        + mass[y][z - 1] * chances[ONLY_ANTECEDENT]
                    )
    for y in range(n + 1):
        for z in range(n + 1 - y):
            if holds(rule, rule.n_certain[BOTH] + y, rule.n_certain[ONLY_ANTECEDENT] + z):
                held += mass[y + 1][z + 1]
            else:
                failed += mass[y + 1][z + 1]
    return held if held < failed else 1 - failed


@cython.final
cdef class RuleJudge:
    """One thread's thresholds and scratch space for judging rules."""

    def __init__(self, min_count, min_confidence, tau, ThreadFlags flags=None):
        self.thresholds.min_count = max(ceil(least_tie(min_count)), 1)
        self.thresholds.min_confidence = min_confidence
        self.least_probability = tau - tie_allowance(tau)
        self.flags, self.meter = flags, meter_watching(flags)

    def __dealloc__(self):
        release(&self.scratch[0])
        release(&self.scratch[1])

    def screen(
        self, const double[:, :] whole, const double[:, :] antecedent, const double[:] frequentness
    ):
        """Return each rule's probability, 0 if it is under tau, or NaN if the moments cannot tell.

        A row of `whole` or `antecedent` begins with that itemset's mean and a bound on its
        variance. `frequentness` is the whole itemset's at min_count.
        """
        cdef double[::1] probabilities = np.empty(len(whole))
        cdef Py_ssize_t i
        with nogil:
            for i in range(probabilities.shape[0]):
                probabilities[i] = settle_by_moments(
                    &self.thresholds, self.least_probability, whole[i, 0], whole[i, 1],
                    antecedent[i, 0], antecedent[i, 1], frequentness[i],
                )
                count_work(&self.meter, tuning.CYCLES_PER_RULE)
        return probabilities.base

    def probability(self, const double[::1] antecedent not None, const double[::1] whole not None):
        """Return the rule's probability, from p(A) and p(A and C) in each transaction."""
        cdef Py_ssize_t n = min(len(antecedent), len(whole))
        return self.probability_of(&antecedent[0], &whole[0], n) if n else 0

    cdef double probability_of(
        self, const double* antecedent, const double* whole, Py_ssize_t n
    ) except -1 nogil:
        """Do as `probability`, without the GIL. The result is 1 only if the rule holds in every
        world.
        """
        cdef RuleRows rule = self.thresholds
        rule.antecedent, rule.whole, rule.n = antecedent, whole, n
        sum_outcomes(&rule)
        count_work(&self.meter, tuning.CYCLES_PER_RULE + tuning.CYCLES_PER_RULE_ROW * n)
        if holds(&rule, rule.n_certain[BOTH], rule.n_possible[ONLY_ANTECEDENT]):
            return 1
        if not holds(&rule, rule.n_possible[BOTH], rule.n_certain[ONLY_ANTECEDENT]):
            return 0
        cdef double inverted, almost_one = 1 - ROUNDOFF, c = rule.min_confidence
        if n - rule.n_certain[0] - rule.n_certain[1] - rule.n_certain[2] <= FEW_ROWS:
            return min(by_recurrence(&rule), almost_one)
        # The exact variances are now known. Their bounds also keep the inversion's absolute error
        # out of a probability that is near 0 or 1.
        cdef double antecedent_mean = rule.mean[BOTH] + rule.mean[ONLY_ANTECEDENT]
        cdef double slack = (SCREENING_SLACK + 2 * n * ROUNDOFF) * antecedent_mean
        cdef double shortfall = rule.min_count - rule.mean[BOTH]
        cdef double lead = rule.mean[BOTH] - c * antecedent_mean
        cdef double y_variance = rule.coupling[ONLY_ANTECEDENT] + rule.coupling[NO_ANTECEDENT]
        cdef double lead_variance = rule.coupling[NO_ANTECEDENT] + c * c * rule.coupling[BOTH]
        lead_variance += (1 - c) ** 2 * rule.coupling[ONLY_ANTECEDENT]
        cdef double at_most = min(tail_bound(shortfall - slack, y_variance), almost_one)
        at_most = min(tail_bound(-lead - slack, lead_variance), at_most)
        cdef double at_least = 1 - tail_bound(1 - shortfall - slack, y_variance)
        at_least = max(at_least - tail_bound(lead - slack, lead_variance), 0.0)
        if at_most - at_least < RULE_CUTOFF:
            return min(at_least, at_most)
        cdef unsigned mode = float_mode()
        self.meter.callers_float_mode = mode
        set_float_mode(mode | FLUSH_DENORMALS)  # high powers of small probabilities
        try:
            inverted = invert_trinomial(&rule, self.scratch, &self.meter)
        finally:
            set_float_mode(mode)
        return min(max(inverted, at_least), at_most)
