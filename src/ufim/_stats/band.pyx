"""The mass function by convolution, kept to the band that holds any mass.

Short runs of transactions go through the recurrence, and their results are convolved in pairs.
Nothing is subtracted, so every cell is accurate relative to its own size.
"""

from libc.string cimport memcpy, memset

from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MARGIN, STRIP
from ufim._base.runtime cimport extend, release, reserve, count_work
from ufim._base.tolerances cimport BAND_CUTOFF


cdef void release_bands(BandStack* stack) noexcept nogil:
    release(&stack.cells)
    release(&stack.operand)
    release(&stack.product)


cdef double cutoff_for(const Threshold* threshold) noexcept nogil:
    return BAND_CUTOFF * (1 if threshold.tau == 1 else min(threshold.tau, 1 - threshold.tau))


cdef int push(BandStack* stack, const double* mass, Py_ssize_t n, double cutoff) except -1 nogil:
    while n > 1 and mass[0] <= cutoff:
        mass += 1
        n -= 1
        stack.start += 1
    while n > 1 and mass[n - 1] <= cutoff:
        n -= 1
    cdef double* cells = <double*>extend(&stack.cells, (stack.n_cells + n) * sizeof(double))
    memcpy(cells + stack.n_cells, mass, n * sizeof(double))
    stack.widths[stack.depth] = n
    stack.depth += 1
    stack.n_cells += n
    return 0


cdef int merge_top_two(BandStack* stack, double cutoff, WorkMeter* meter) except -1 nogil:
    cdef Py_ssize_t n_a = stack.widths[stack.depth - 2], n_b = stack.widths[stack.depth - 1]
    cdef double* b = <double*>reserve(&stack.operand, (n_b + 2 * MARGIN) * sizeof(double))
    cdef double* product = <double*>reserve(&stack.product, (n_a + n_b + MARGIN) * sizeof(double))
    stack.depth -= 2
    stack.n_cells -= n_a + n_b
    cdef const double* a = <double*>stack.cells.data + stack.n_cells
    memset(b, 0, (n_b + 2 * MARGIN) * sizeof(double))
    memcpy(b + MARGIN, a + n_a, n_b * sizeof(double))
    kernels.convolve(a, n_a, b + MARGIN, n_b, product)
    count_work(meter, <double>n_a * n_b / 8)
    return push(stack, product, n_a + n_b - 1, cutoff)


cdef int merge_all(BandStack* stack, double cutoff, WorkMeter* meter, Band* band) except -1 nogil:
    while stack.depth > 1:
        merge_top_two(stack, cutoff, meter)
    band.mass = <double*>stack.cells.data
    band.start = stack.start
    band.n = stack.n_cells
    return 0


cdef int band_of(
    BandStack* stack, const double* p, Py_ssize_t n, double cutoff, WorkMeter* meter, Band* band
) except -1 nogil:
    """The band lives in the stack until its next use."""
    cdef double[STRIP] mass
    cdef Py_ssize_t length, carries, n_runs = 0
    stack.depth = stack.n_cells = stack.start = 0
    while n > 0 or n_runs == 0:
        length = min(n, STRIP - 1)
        kernels.strip_mass(p, length, False, STRIP, mass)
        push(stack, mass, length + 1, cutoff)
        p += length
        n -= length
        n_runs += 1
        carries = n_runs
        while carries % 2 == 0:  # merge equals, as a binary counter carries
            merge_top_two(stack, cutoff, meter)
            carries //= 2
    return merge_all(stack, cutoff, meter, band)


cdef int convolve_bands(
    BandStack* stack, Band a, Band b, double cutoff, WorkMeter* meter, Band* band
) except -1 nogil:
    stack.depth = stack.n_cells = 0
    stack.start = a.start + b.start
    push(stack, a.mass, a.n, cutoff)
    push(stack, b.mass, b.n, cutoff)
    return merge_all(stack, cutoff, meter, band)


cdef double band_tail(Band band, double min_count) noexcept nogil:
    """P(S >= min_count), over the band's own total, which cancels rounding that cells share."""
    cdef double lower = 0, upper = 0
    cdef Py_ssize_t i, first = <Py_ssize_t>min(max(min_count - band.start, 0.0), <double>band.n)
    for i in range(first):
        lower += band.mass[i]
    for i in range(band.n - 1, first - 1, -1):
        upper += band.mass[i]
    return upper / (upper + lower)


cdef void settle_by_band(
    Band band, const Threshold* threshold, double min_count, Stats* stats
) noexcept nogil:
    cdef double tail, total = 0
    cdef Py_ssize_t i
    for i in range(band.n):
        total += band.mass[i]
    if threshold.tau <= 0.5:
        i = band.n - 1
        tail = band.mass[i]
        while i > 0 and tail < threshold.least_upper_tail * total:
            i -= 1
            tail += band.mass[i]
    else:
        i = 0
        tail = band.mass[0]
        while i < band.n - 1 and tail <= threshold.most_lower_tail * total:
            i += 1
            tail += band.mass[i]
    stats.support = band.start + i
    stats.frequentness = band_tail(band, min_count)
