from ufim._base.runtime cimport Buffer, WorkMeter

# What a transaction holds of a rule A -> C. Y counts BOTH, and Z counts ONLY_ANTECEDENT.
cdef enum:
    BOTH
    ONLY_ANTECEDENT
    NO_ANTECEDENT

# A rule's transactions, and what one pass over them shows. Arrays are by outcome.
cdef struct RuleRows:
    const double* antecedent  # p(A)
    const double* whole  # p(A and C)
    Py_ssize_t n
    double mean[3]
    double coupling[3]  # the sum of the product of the other two outcomes' probabilities
    Py_ssize_t n_certain[3]
    Py_ssize_t n_possible[3]

# What a possible world must reach for the rule to hold in it.
cdef struct RuleThreshold:
    double min_count
    double min_confidence

# All zeros is an empty one.
cdef struct TrinomialScratch:
    Buffer lists
    Buffer points
    Buffer queues
    Buffer coefficients
    Buffer roots

cdef void release_trinomial(TrinomialScratch* scratch) noexcept nogil
cdef double invert_trinomial(
    const RuleRows* rows, RuleThreshold threshold, TrinomialScratch* scratch, WorkMeter* meter
) except -1 nogil


cdef inline void outcomes_of(const RuleRows* rows, Py_ssize_t j, double* chances) noexcept nogil:
    cdef double antecedent = rows.antecedent[j]
    chances[BOTH] = min(rows.whole[j], antecedent)  # a product in another order may round up
    chances[ONLY_ANTECEDENT] = antecedent - chances[BOTH]
    chances[NO_ANTECEDENT] = 1 - antecedent


cdef inline bint holds(RuleThreshold threshold, double y, double z) noexcept nogil:
    """The quotient is rounded as the confidence was, so 4 of 5 reach 0.8 and 5 of 6 reach 5 / 6."""
    return y >= threshold.min_count and y / (y + max(z, 0.0)) >= threshold.min_confidence
