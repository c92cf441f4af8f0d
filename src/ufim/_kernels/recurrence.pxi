# The mass function of a support, by the recurrence that adds one transaction at a time:
#
#     cell[i] <- cell[i - 1] * p + cell[i] * (1 - p)
#
# Every term is positive, so small cells keep their relative accuracy. There are three forms:
#
# - first_cells keeps up to 16 cells, and gives each lane its own share of the rows.
# - strip_mass keeps up to 64 cells, spread over the lanes, and takes the rows in turn.
# - strip_rows does the same for the papers' table of tails, in _core.pyx.
#
# `convolve` then joins the mass functions of separate runs of rows.


cdef Py_ssize_t drop_certain(
    const Vector* given, double* kept, Py_ssize_t* n_certain
) noexcept nogil:
    """Copy to `kept` the probabilities that are neither 0 nor 1, and return how many they are.

    `kept` needs room for n + PAD. The number of ones goes to n_certain.
    """
    cdef Vector vector = given[0]
    cdef vec p, n_nonzero = splat(0)
    cdef Py_ssize_t i, n_kept = 0
    for i in range(n_vectors(vector.n)):
        p = probabilities(vector, i)
        n_nonzero += is_positive(p)
        n_kept += store_where(kept + n_kept, p, variance_of(p))
    n_certain[0] = <Py_ssize_t>total(n_nonzero) - n_kept
    return n_kept


cdef inline void merge_lanes(vec* cells, int n_cells, int distance) noexcept nogil:
    """Convolve each lane's mass function with that of the lane at this distance."""
    cdef vec[MOST_FIRST_CELLS] others
    cdef int i, k
    for k in range(n_cells):
        others[k] = swap_lanes(cells[k], distance)
    for k in range(n_cells - 1, -1, -1):
        cells[k] *= others[0]
        for i in range(k):
            cells[k] += cells[i] * others[k - i]


cdef inline void advance_cells(vec* cells, int n_cells, vec p) noexcept nogil:
    """Add one transaction to each lane's mass function."""
    cdef vec q = 1 - p
    cdef int k
    for k in range(n_cells - 1, 0, -1):
        cells[k] = cells[k] * q + cells[k - 1] * p
    cells[0] *= q


cdef inline int fill_first_cells(Vector vector, int n_cells, double* mass) noexcept nogil:
    cdef vec[MOST_FIRST_CELLS] cells
    cdef Py_ssize_t i
    cdef int k
    for k in range(n_cells):
        cells[k] = splat(k == 0)
    for i in range(n_vectors(vector.n)):
        advance_cells(cells, n_cells, probabilities(vector, i))
    if LANES > 4:
        merge_lanes(cells, n_cells, 4)
    if LANES > 2:
        merge_lanes(cells, n_cells, 2)
    if LANES > 1:
        merge_lanes(cells, n_cells, 1)
    for k in range(n_cells):
        mass[k] = lane(cells[k], 0)
    return n_cells


cdef int first_cells(const Vector* vector, int fewest, double* mass) noexcept nogil:
    """Write mass[k] = P(S = k) for at least the `fewest` first k, and return for how many.

    `mass` has room for MOST_FIRST_CELLS, and `fewest` is no more. It costs n / LANES steps a cell.
    """
    if fewest <= 4:
        return fill_first_cells(vector[0], 4, mass)
    if fewest <= 6:
        return fill_first_cells(vector[0], 6, mass)
    if fewest <= 8:
        return fill_first_cells(vector[0], 8, mass)
    if fewest <= 12:
        return fill_first_cells(vector[0], 12, mass)
    return fill_first_cells(vector[0], MOST_FIRST_CELLS, mass)


# In a strip, cell i is in lane i // depth of register i % depth, so that a step moves data
# between lanes only once.

cdef inline void advance_strip(
    vec* cells, int depth, double up, double stay, double entering
) noexcept nogil:
    """Add one transaction to a strip. `entering` is the cell just before the strip's first."""
    cdef vec below = shift_in(cells[depth - 1], entering)
    cdef int r
    for r in range(depth - 1, 0, -1):
        cells[r] = cells[r] * stay + cells[r - 1] * up
    cells[0] = cells[0] * stay + below * up


cdef inline void advance_strip_twice(vec* cells, int depth, double p, double q) noexcept nogil:
    """Add two transactions in one step, which waits on latency and so costs little more than one.
    """
    # The chances that the count stays as it is, rises by 1, and rises by 2.
    cdef double stay = (1 - p) * (1 - q), one = p * (1 - q) + (1 - p) * q, two = p * q
    cdef vec below = shift_in(cells[depth - 1], 0), further = shift_in(cells[depth - 2], 0)
    cdef int r
    for r in range(depth - 1, 1, -1):
        cells[r] = cells[r - 2] * two + cells[r - 1] * one + cells[r] * stay
    cells[1] = cells[0] * one + cells[1] * stay + below * two
    cells[0] = cells[0] * stay + further * two + below * one


cdef inline void unpack_strip(const vec* cells, int depth, double* out) noexcept nogil:
    """Write a strip's cells to `out`, in order."""
    cdef double[STRIP] packed
    cdef int r, i
    for r in range(depth):
        store(&packed[r * LANES], cells[r])
    for i in range(LANES):
        for r in range(depth):
            out[i * depth + r] = packed[r * LANES + i]


cdef inline int fill_strip_mass(
    const double* p, Py_ssize_t n, int n_cells, double* mass
) noexcept nogil:
    cdef vec[STRIP] cells
    cdef Py_ssize_t j
    cdef int r, depth = n_cells // LANES
    for r in range(depth):
        cells[r] = shift_in(splat(0), r == 0)
    for j in range(n // 2):
        advance_strip_twice(cells, depth, p[2 * j], p[2 * j + 1])
    if n % 2:  # pair the last one with a transaction that adds nothing to the count
        advance_strip_twice(cells, depth, p[n - 1], 0)
    unpack_strip(cells, depth, mass)
    return n_cells


cdef int strip_mass(const double* p, Py_ssize_t n, int fewest, double* mass) noexcept nogil:
    """Do as `first_cells` for the probabilities p[n], with up to STRIP cells."""
    if fewest <= 16:
        return fill_strip_mass(p, n, 16, mass)
    if fewest <= 32:
        return fill_strip_mass(p, n, 32, mass)
    if fewest <= 48:
        return fill_strip_mass(p, n, 48, mass)
    return fill_strip_mass(p, n, STRIP, mass)


cdef inline void fill_strip_rows(
    const double* p, Py_ssize_t n, int depth, double initial, const double* above,
    double* bottom, double* last_column,
) noexcept nogil:
    cdef vec[STRIP] cells
    cdef Py_ssize_t j
    cdef int r
    for r in range(depth):
        cells[r] = splat(initial)
    bottom[0] = initial
    for j in range(n):
        advance_strip(cells, depth, p[j], 1 - p[j], above[j])
        bottom[j + 1] = lane(cells[depth - 1], LANES - 1)
    unpack_strip(cells, depth, last_column)


cdef void strip_rows(
    const double* p, Py_ssize_t n, int n_rows, double initial, const double* above,
    double* bottom, double* last_column,
) noexcept nogil:
    """Compute the next n_rows rows of the papers' table, where n_rows is STRIP or half of it.

    It reads p[n] and the row above[n]. Every row starts at `initial`. It writes the strip's last
    row, bottom[n + 1], and the last cell of each row, last_column[n_rows].
    """
    if n_rows == STRIP:
        fill_strip_rows(p, n, STRIP // LANES, initial, above, bottom, last_column)
    else:
        fill_strip_rows(p, n, STRIP // 2 // LANES, initial, above, bottom, last_column)


cdef void convolve(
    const double* a, Py_ssize_t n_a, const double* b, Py_ssize_t n_b, double* out
) noexcept nogil:
    """Write the convolution of a[n_a] and b[n_b] to out[n_a + n_b - 1], in n_a * n_b products.

    b has MARGIN zeros on each side, and `out` has MARGIN cells to spare.
    """
    cdef vec[4] sums
    cdef Py_ssize_t i, start = 0
    cdef int k
    while start < n_a + n_b - 1:
        for k in range(4):
            sums[k] = splat(0)
        for i in range(max(0, start - n_b + 1), min(n_a, start + 4 * LANES)):
            for k in range(4):
                sums[k] += a[i] * load(b + start - i + k * LANES)
        for k in range(4):
            store(out + start + k * LANES, sums[k])
        start += 4 * LANES
