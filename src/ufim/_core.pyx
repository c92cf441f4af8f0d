"""The papers' recurrence (Bernecker et al. 2009), continued as Tang & Peterson's ProbSup.

    P[i][j] = P[i-1][j-1] * p_j + P[i][j-1] * (1 - p_j),   P[0][j] = 1,   P[i][j] = 0 for i > j

is the probability of a support of at least i in the first j transactions. Two rows are kept in
memory; the rows between them, a strip at a time, exist only in vector registers.
"""

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport STRIP
from ufim._base.runtime cimport reserve, count_work
from ufim._stats.criterion cimport reaches


cdef int run_recurrence(
    const double* p, Py_ssize_t n, Py_ssize_t n_certain, const Threshold* threshold, double min_count,
    Buffer* two_rows, WorkMeter* meter, Stats* stats,
) except -1 nogil:
    """Set the support and frequentness, or a support of 0 if the itemset is infrequent.

    By the 0-1 optimisation p holds only the n transactions that are in doubt.
    """
    stats.support = 0
    stats.frequentness = 1
    if min_count > n + n_certain:
        return 0
    cdef Py_ssize_t minsup = max(<Py_ssize_t>min_count - n_certain, 0)
    cdef double* above = <double*>reserve(two_rows, 2 * (n + 1) * sizeof(double))
    cdef double* bottom = above + n + 1
    cdef double[STRIP] last_column
    cdef double cell
    cdef int height = STRIP if min(n, stats.mean - n_certain) > STRIP // 2 else STRIP // 2
    # 1 - P obeys the same recurrence, and keeps the digits that matter when tau is near 1.
    cdef bint complement = threshold.tau > 0.5
    cdef Py_ssize_t i, j, end, top = 0
    for j in range(2 * (n + 1)):
        above[j] = not complement

    while True:
        end = min(n, n - minsup + top + height)  # row i needs only j <= n - minsup + i
        kernels.strip_rows(
            p + top, end - top, height, complement, above + top, bottom + top, last_column
        )
        count_work(meter, 8 * (end - top))
        for i in range(min(max(top + 1, minsup), top + height), top + height + 1):
            cell = last_column[i - top - 1] if i >= minsup else bottom[n - minsup + i]
            if i > n or not reaches(threshold, cell, cell):  # early termination
                if i > minsup:
                    stats.support = n_certain + i - 1
                return 0
            if i == minsup:
                stats.frequentness = 1 - cell if complement else cell
        above, bottom = bottom, above
        top += height
