# Every margin that exactness rests on. docs/method.md has the proofs that use them.
# Each value is its C name, so that the compiler sees a constant; tolerances.pyx gives it to Python.

cdef extern from * nogil:
    # Half the gap between doubles, 2^-53, rounded up to cover the products of errors.
    const double ROUNDOFF "1.15e-16"

    # An expected support, or a ratio of them, reaches a threshold that it misses by this share.
    # Sums of the same rounded products in different orders differ by less.
    const double TIE "1e-12"

    # A probability reaches tau if it misses by this share of min(tau, 1 - tau).
    const double TAU_TIE "1e-10"

    # The most by which a reported probability is off. A tail under half of that is negligible.
    const double PROBABILITY_ERROR "1e-10"
    const double NEGLIGIBLE_TAIL "5e-11"
    const double NEGLIGIBLE_EXPONENT "23.8"  # at least -log(NEGLIGIBLE_TAIL)

    # The relative error of a sketch's mean: blocks of 64 terms, then Kahan's sum of the blocks.
    const double COMPENSATED_SUM_ERROR "1.5e-14"

    # What the kernels' own exp and sin, good to 1e-13, add to a tail from a sketch.
    const double SERIES_ROUNDING "1e-12"

    # What inverting a sketch may lose to aliasing, each with an upper bound on log(2 / itself).
    # Any share would do, since it joins the error. A sketch of order 1 is rough anyway.
    const double ALIASING "1e-11"
    const double ALIASING_EXPONENT "26.03"
    const double ROUGH_ALIASING "1e-5"
    const double ROUGH_ALIASING_EXPONENT "12.21"

    # A sum of terms that fall at least geometrically ends at this share of it: under ROUNDOFF.
    const double NEGLIGIBLE_TERM "1e-18"

    # A band drops cells under this share of min(tau, 1 - tau): 1e10 of them are 1e-3 of TAU_TIE.
    const double BAND_CUTOFF "1e-23"

    # What a rule's probability may lose at each end of two windows, and to the points left out.
    const double RULE_CUTOFF "1e-12"
    # And to the cut series at each point that is kept, of which there are a few thousand at most.
    const double RULE_SERIES_CUTOFF "1e-14"

    # Widens a comparison that only screens, as a share of the largest term in it. The widest such
    # comparison, in siblings.pxd, has seven blocked sums, and over 2^31 rows each may be off by
    # 3.9e-9. tolerances.pyx checks that this covers them, and TIE.
    const double SCREENING_SLACK "3e-8"

    # The least tau or expected support that may be asked for. Below it, the values that decide a
    # tie would be subnormal, and so would have lost digits.
    const double LEAST_THRESHOLD "1e-290"

    # Above this threshold, subnormal values cannot add up to a tie's allowance, and may be 0.
    const double LEAST_THRESHOLD_TO_FLUSH "1e-200"


cdef inline double least_tie(double expected_support) noexcept nogil:
    """The smallest expected support that counts as reaching this one."""
    return expected_support * (1 - TIE)


cdef inline double tie_allowance(double tau) noexcept nogil:
    """By how much a probability may miss tau, and still count as reaching it."""
    return TAU_TIE * min(tau, 1 - tau)


cdef inline double blocked_sum_error(Py_ssize_t n_rows) noexcept nogil:
    """The relative error of a sum of positive terms that is taken in blocks of 64 to 3,072 rows."""
    return (3200 + n_rows / 64.0) * ROUNDOFF


cdef inline double most_variance(double variance, double rounding) noexcept nogil:
    """An upper bound on a variance whose sum has this relative error, with room for a formula's."""
    return variance * (1 + 4 * rounding)


cdef inline double recurrence_error(Py_ssize_t n_rows) noexcept nogil:
    """The relative error of a sum of the recurrence's cells. A row rounds each up to 3.5 times."""
    return (n_rows + 99) * 3.5 * ROUNDOFF


cpdef double with_margin(double floor, Py_ssize_t n_rows) noexcept nogil
