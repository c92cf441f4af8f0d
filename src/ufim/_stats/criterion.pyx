"""What it takes to be frequent: the threshold, the rule for ties, and the least mean."""

from libc.math cimport M_PI, M_SQRT1_2, erfc, exp, log, sqrt

from ufim._base.tolerances cimport SCREENING_SLACK, least_tie, tie_allowance
from ufim._stats.poisson cimport poisson_tails

from ufim._stats.measures import MEASURES

cdef double LEAST_TAIL = 1e-300  # under any tau, and still a normal double
cdef double MEAN_PRECISION = 1e-6  # relative, of the Poisson floor; only speed depends on it


cdef double normal_deviate(double tail) noexcept nogil:
    """Return the z >= 0 that a standard normal variable exceeds with this probability."""
    tail = min(max(tail, LEAST_TAIL), 0.5)  # a tie's allowance can pass 1/2, and tau = 1 gives 0
    cdef double z = sqrt(-2 * log(2 * tail)), upper, step = 1  # which is at least the answer
    while step > SCREENING_SLACK:  # Newton's steps on the concave log tail, which double the digits
        upper = erfc(z * M_SQRT1_2) / 2
        step = log(tail / upper) * upper * sqrt(2 * M_PI) * exp(z * z / 2)
        z -= step
    return z


cdef double least_poisson_mean(const Threshold* threshold) noexcept nogil:
    """Bisect for the mean at which a Poisson count reaches min_count with probability tau."""
    cdef double middle, upper, lower, low = log(LEAST_TAIL)
    cdef double high = log(4 * threshold.min_count + 200)  # where the tail rounds to 1
    while high - low > MEAN_PRECISION:
        middle = (low + high) / 2
        poisson_tails(exp(middle), threshold.min_count, &upper, &lower)
        if reaches(threshold, upper, lower):
            high = middle
        else:
            low = middle
    return exp(low)


cdef double least_mean(const Threshold* threshold) noexcept nogil:
    """Return an expected support under which no itemset is frequent."""
    cdef double m = threshold.min_count, z = threshold.z
    if threshold.measure == EXPECTED:
        return least_tie(m)
    if threshold.measure == POISSON:
        return least_poisson_mean(threshold)
    if threshold.measure == NORMAL:  # the variance lies between 0 and the mean
        return m - 0.5 if z >= 0 else (z / 2 + sqrt(z * z / 4 + m - 0.5)) ** 2
    # Hoeffding (1956): where the mean is at most m - 1, the Poisson tail bounds P(S >= m).
    if m == 1:
        return threshold.least_upper_tail  # Markov
    return m - 1 if threshold.tau >= 0.5 else min(m - 1, least_poisson_mean(threshold))


cdef Threshold make_threshold(Measure measure, double min_count, double tau) noexcept nogil:
    cdef Threshold threshold
    # At tau = 1 only certain transactions count, which leaves nothing to approximate.
    threshold.measure = PROBABILISTIC if tau == 1 and measure != EXPECTED else measure
    threshold.recurrence_only = False
    threshold.min_count = min_count
    threshold.tau = tau
    threshold.least_upper_tail = tau - tie_allowance(tau)
    threshold.most_lower_tail = 1 - tau + tie_allowance(tau)
    threshold.upper_exponent = -log(threshold.least_upper_tail)
    if tau <= 0.5:
        threshold.z = -normal_deviate(threshold.least_upper_tail)
    else:
        threshold.z = normal_deviate(threshold.most_lower_tail)
    threshold.mean_floor = least_mean(&threshold)
    return threshold


cdef class Criterion:
    """The name of a measure with its thresholds, which the caller has checked."""

    def __init__(self, str measure, double min_count, double tau, bint recurrence_only=False):
        names = list(MEASURES)
        self.threshold = make_threshold(<Measure><int>names.index(measure), min_count, tau)
        self.threshold.recurrence_only = self.recurrence_only = recurrence_only
        self.measure = MEASURES[names[self.threshold.measure]]
        self.min_count, self.tau = min_count, tau
        self.counts_certain = tau == 1 and self.measure.is_count
        self.z, self.mean_floor = self.threshold.z, self.threshold.mean_floor
        self.least_support = self.least_tie(min_count)

    def __reduce__(self):
        return Criterion, (self.measure.name, self.min_count, self.tau, self.recurrence_only)

    def with_min_count(self, double min_count):
        return Criterion(self.measure.name, min_count, self.tau, self.recurrence_only)

    def least_tie(self, support):
        """Return the smallest support that counts as reaching this one, or each of an array."""
        return support * least_tying_support(&self.threshold, 1)
