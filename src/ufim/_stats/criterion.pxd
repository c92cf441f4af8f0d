from ufim._base.tolerances cimport LEAST_THRESHOLD_TO_FLUSH, least_tie

# In the order of the table in measures.py.
cdef enum Measure:
    PROBABILISTIC
    EXPECTED
    NORMAL
    POISSON

# How much of an itemset's Stats a caller needs.
cdef enum Want:
    DECISION  # only whether it is frequent
    SUPPORT  # and, if it is, its support
    FREQUENTNESS  # and, if it is, its frequentness
    EVERYTHING  # both, frequent or not

cdef struct Threshold:
    Measure measure
    bint recurrence_only
    double min_count
    double mean_floor  # no itemset with a smaller expected support is frequent
    double tau
    double least_upper_tail  # tau, less the allowance for ties
    double most_lower_tail  # one minus that, with its own relative accuracy
    double upper_exponent  # -log(least_upper_tail)
    double z  # the normal quantile of least_upper_tail


cdef class Criterion:
    cdef Threshold threshold
    cdef readonly object measure  # a SupportMeasure
    cdef readonly bint recurrence_only
    cdef readonly bint counts_certain  # the support is the number of certain transactions
    cdef readonly double min_count, tau, z, mean_floor
    cdef readonly double least_support  # the smallest that reaches min_count


cdef Threshold make_threshold(Measure measure, double min_count, double tau) noexcept nogil


cdef inline bint is_antimonotone(const Threshold* threshold) noexcept nogil:
    """Say whether adding an item to an itemset never raises its support."""
    return threshold.measure != NORMAL


cdef inline bint counts_certain_rows(const Threshold* threshold) noexcept nogil:
    """Say whether the support of an itemset without variance is its number of transactions."""
    return threshold.measure != POISSON


cdef inline bint has_whole_supports(const Threshold* threshold) noexcept nogil:
    """Say whether supports are whole numbers. Others are rounded, and tie within a margin."""
    return threshold.measure != EXPECTED


cdef inline double least_tying_support(const Threshold* threshold, double support) noexcept nogil:
    """Return the smallest support that counts as reaching this one."""
    return support if has_whole_supports(threshold) else least_tie(support)


cdef inline double small_tail(const Threshold* threshold) noexcept nogil:
    """The bound on whichever tail is the small one at the probabilistic support."""
    return threshold.least_upper_tail if threshold.tau <= 0.5 else threshold.most_lower_tail


cdef inline bint reaches(
    const Threshold* threshold, double upper_tail, double lower_tail
) noexcept nogil:
    """Whether P(S >= i) reaches tau, judged on whichever tail is the small one there."""
    if threshold.tau <= 0.5:
        return upper_tail >= threshold.least_upper_tail
    return lower_tail <= threshold.most_lower_tail


cdef inline bint may_flush_denormals(const Threshold* threshold) noexcept nogil:
    return min(threshold.tau, threshold.min_count) > LEAST_THRESHOLD_TO_FLUSH
