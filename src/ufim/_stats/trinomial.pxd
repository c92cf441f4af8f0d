from ufim._base.runtime cimport Buffer, WorkMeter

# What a transaction holds of a rule A -> C. Y counts BOTH, and Z counts ONLY_ANTECEDENT.
cdef enum:
    BOTH
    ONLY_ANTECEDENT
    NO_ANTECEDENT

# What a possible world must reach for a rule to hold in it, the rule's n transactions, and what one
# pass over them shows. Arrays of three are by outcome.
cdef struct RuleRows:
    double min_count, min_confidence
    const double* antecedent  # p(A)
    const double* whole  # p(A and C)
    Py_ssize_t n
    double[3] mean
    double[3] coupling  # the sum of the product of the other two outcomes' probabilities
    Py_ssize_t[3] n_certain, n_possible

cdef double invert_trinomial(
    const RuleRows* rule, Buffer[2] scratch, WorkMeter* meter
) except -1 nogil


cdef inline void outcomes_of(const RuleRows* rule, Py_ssize_t j, double* chances) noexcept nogil:
    """Write the probabilities of the three outcomes in transaction j."""
    cdef double antecedent = rule.antecedent[j]
    chances[BOTH] = min(rule.whole[j], antecedent)  # a product in another order may round up
    chances[ONLY_ANTECEDENT] = antecedent - chances[BOTH]
    chances[NO_ANTECEDENT] = 1 - antecedent


cdef inline bint holds(const RuleRows* rule, double y, double z) noexcept nogil:
    """Return whether the rule holds at these counts.

    The quotient is rounded as the confidence was, so 4 of 5 reach 0.8 and 5 of 6 reach 5 / 6.
    """
    return y >= rule.min_count and y / (y + max(z, 0.0)) >= rule.min_confidence
