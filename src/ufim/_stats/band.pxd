# The mass function of a sum of independent counts, by convolution.
#
# Only the band that holds any mass is kept: after each convolution, negligible cells are cut from
# both ends. Nothing is subtracted, so every cell is accurate relative to its own size.
#
# Call `begin_sum`, then `add_band` for each count, then `finish_sum`. Bands of equal rank are
# convolved as they arrive, as in a merge sort, so that the operands are of like width.

from libc.string cimport memcpy, memset

from ufim._base.runtime cimport Buffer, WorkMeter, count_work, extend, release, reserve
from ufim._base.tolerances cimport BAND_CUTOFF
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport MARGIN, Stats
from ufim._stats cimport native_tuning as tuning
from ufim._stats.criterion cimport Threshold

# P(S = start + i) is mass[i]; what lies outside is negligible.
cdef struct Band:
    const double* mass
    Py_ssize_t start
    Py_ssize_t n

# A sum of independent counts: a stack of their bands, laid end to end, that are convolved in pairs.
# All zeros is one that holds no memory.
cdef struct BandStack:
    Buffer cells
    Buffer scratch  # the second operand of a convolution, with its margins, and then the product
    Py_ssize_t widths[64]
    Py_ssize_t depth
    Py_ssize_t n_cells
    Py_ssize_t n_added
    Py_ssize_t start
    double cutoff  # cells up to this are cut from both ends
    WorkMeter* meter


cdef inline void release_bands(BandStack* stack) noexcept nogil:
    release(&stack.cells)
    release(&stack.scratch)


cdef inline double cutoff_for(const Threshold* threshold) noexcept nogil:
    """Return the size of a cell that is too small to change a verdict at this tau."""
    return BAND_CUTOFF * (1 if threshold.tau == 1 else min(threshold.tau, 1 - threshold.tau))


cdef inline int push(BandStack* stack, const double* mass, Py_ssize_t n) except -1 nogil:
    """Put a band on the stack, without the negligible cells at its ends."""
    while n > 1 and mass[0] <= stack.cutoff:
        mass += 1
        n -= 1
        stack.start += 1
    while n > 1 and mass[n - 1] <= stack.cutoff:
        n -= 1
    cdef double* cells = <double*>extend(&stack.cells, (stack.n_cells + n) * sizeof(double))
    memcpy(cells + stack.n_cells, mass, n * sizeof(double))
    stack.widths[stack.depth] = n
    stack.depth += 1
    stack.n_cells += n
    return 0


cdef inline int merge_top_two(BandStack* stack) except -1 nogil:
    """Replace the top two bands by their convolution."""
    cdef Py_ssize_t n_a = stack.widths[stack.depth - 2], n_b = stack.widths[stack.depth - 1]
    cdef double* b = <double*>reserve(&stack.scratch, (n_a + 2 * n_b + 3 * MARGIN) * sizeof(double))
    cdef double* product = b + n_b + 2 * MARGIN
    stack.depth -= 2
    stack.n_cells -= n_a + n_b
    cdef const double* a = <double*>stack.cells.data + stack.n_cells
    memset(b, 0, (n_b + 2 * MARGIN) * sizeof(double))
    memcpy(b + MARGIN, a + n_a, n_b * sizeof(double))
    kernels.convolve(a, n_a, b + MARGIN, n_b, product)
    count_work(stack.meter, <double>n_a * n_b / tuning.PRODUCTS_PER_CYCLE)
    return push(stack, product, n_a + n_b - 1)


cdef inline void begin_sum(BandStack* stack, double cutoff, WorkMeter* meter) noexcept nogil:
    stack.depth = stack.n_cells = stack.n_added = stack.start = 0
    stack.cutoff, stack.meter = cutoff, meter


cdef inline int add_band(BandStack* stack, Band band) except -1 nogil:
    """Add one count to the sum. Its band is copied."""
    stack.start += band.start
    push(stack, band.mass, band.n)
    stack.n_added += 1
    cdef Py_ssize_t carries = stack.n_added
    while carries % 2 == 0:  # merge equals, as a binary counter carries
        merge_top_two(stack)
        carries //= 2
    return 0


cdef inline int finish_sum(BandStack* stack, Band* band) except -1 nogil:
    """Set `band` to that of the whole sum, which must have a count. It lasts until the next sum."""
    while stack.depth > 1:
        merge_top_two(stack)
    band[0] = Band(<double*>stack.cells.data, stack.start, stack.n_cells)
    return 0


cdef inline double band_tail(Band band, double min_count) noexcept nogil:
    """Return P(S >= min_count).

    It is divided by the band's own total, which cancels the rounding that all cells share.
    """
    cdef double lower = 0, upper = 0
    cdef Py_ssize_t i, first = <Py_ssize_t>min(max(min_count - band.start, 0.0), <double>band.n)
    for i in range(first):
        lower += band.mass[i]
    for i in range(band.n - 1, first - 1, -1):
        upper += band.mass[i]
    return upper / (upper + lower)


cdef inline void settle_by_band(
    Band band, const Threshold* threshold, double min_count, Stats* stats
) noexcept nogil:
    """Write the support and the frequentness. The small tail is summed from its own end."""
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
