"""The margins of tolerances.pxd, where each has its reason, for Python."""

globals().update(TIE=TIE, SCREENING_SLACK=SCREENING_SLACK, LEAST_THRESHOLD=LEAST_THRESHOLD)

assert 7 * blocked_sum_error(2**31 - 1) + TIE < SCREENING_SLACK


cpdef double with_margin(double floor, Py_ssize_t n_rows) noexcept nogil:
    """Lower a floor on a mean so that screening by a plain sum over n_rows loses nothing.

    That sum and the blocked one that decides may each be off by their worst rounding.
    """
    return floor * (1 - 2 * (n_rows + 4000) * ROUNDOFF)
