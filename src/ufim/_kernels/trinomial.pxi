# The loops behind a rule's probability: see _stats/trinomial.pyx. Each row has three outcomes: its
# likeliest, and two others with the probabilities p and q. Its factor in the characteristic
# function is 1 + p x + q y, where the complex numbers x and y depend on the point.
#
# A list of n complex numbers is n real parts and then n imaginary parts. n is a multiple of MARGIN,
# so that a loop can work on four vectors at once.

cdef enum:
    N_MIXED_MOMENTS = (MAX_MIXED_ORDER + 1) * (MAX_MIXED_ORDER + 2) >> 1


cdef inline void multiply_by(vec* real, vec* imaginary, vec a, vec b) noexcept nogil:
    """Multiply by a + ib."""
    real[0], imaginary[0] = real[0] * a - imaginary[0] * b, imaginary[0] * a + real[0] * b


cdef void multiply_factors(
    const double* p, const double* q, Py_ssize_t n_rows, const double* x, const double* y,
    Py_ssize_t n, double* product,
) noexcept nogil:
    """Multiply product[i] by 1 + p[j] * x[i] + q[j] * y[i], for every row j and point i.

    p and q have n_rows numbers. x, y and product are complex lists of n. It costs n_rows * n steps.
    """
    cdef vec[4] real, imaginary
    cdef Py_ssize_t i, j, start = 0
    cdef int k
    while start < n:
        for k in range(4):
            real[k] = load(product + start + k * LANES)
            imaginary[k] = load(product + n + start + k * LANES)
        for j in range(n_rows):
            for k in range(4):
                i = start + k * LANES
                multiply_by(
                    &real[k], &imaginary[k], 1 + p[j] * load(x + i) + q[j] * load(y + i),
                    p[j] * load(x + n + i) + q[j] * load(y + n + i),
                )
        for k in range(4):
            store(product + start + k * LANES, real[k])
            store(product + n + start + k * LANES, imaginary[k])
        start += 4 * LANES


cdef void mixed_moments(
    const double* p, const double* q, Py_ssize_t n_rows, int order, double* moments
) noexcept nogil:
    """Write the sums of p^i * q^k over the rows, for i + k <= order, ordered by i and then k.

    p[n_rows] and q[n_rows] are padded with zeros to a multiple of MARGIN. Each of the (order +
    1)(order + 2) / 2 sums costs one product a row.
    """
    cdef vec[N_MIXED_MOMENTS] sums
    cdef vec[MAX_MIXED_ORDER + 1][4] q_powers
    cdef vec[4] p_power
    cdef Py_ssize_t start = 0
    cdef int i, k, v, place, n_sums = (order + 1) * (order + 2) // 2
    for place in range(n_sums):
        sums[place] = splat(0)
    while start < n_rows:
        for v in range(4):
            p_power[v] = splat(1)
            q_powers[0][v] = splat(1)
        for k in range(order):
            for v in range(4):
                q_powers[k + 1][v] = q_powers[k][v] * load(q + start + v * LANES)
        place = 0
        for i in range(order + 1):
            for k in range(order + 1 - i):
                sums[place] += (
                    p_power[0] * q_powers[k][0] + p_power[1] * q_powers[k][1]
                    + p_power[2] * q_powers[k][2] + p_power[3] * q_powers[k][3]
                )
                place += 1
            for v in range(4):
                p_power[v] *= load(p + start + v * LANES)
        start += 4 * LANES
    for place in range(n_sums):
        moments[place] = total(sums[place])


cdef void evaluate_polynomial(
    const double* coefficients, int n_rows, int n_columns, bint triangular, const double* x,
    const double* y, Py_ssize_t n, double* powers, double* values,
) noexcept nogil:
    """Write the sum of c[i][k] * x^i * y^k at each of n points to `values`.

    The coefficients c[n_rows][n_columns] are real, and if `triangular` only those with i + k <
    n_columns count. x, y and values are complex lists. `powers` is scratch space for 2 * MARGIN *
    n_columns doubles. It costs one step for each coefficient and point.
    """
    cdef vec[4] real, imaginary, row_real, row_imaginary
    cdef Py_ssize_t start = 0
    cdef double c
    cdef int i, k, v
    while start < n:
        for v in range(4):
            real[v], imaginary[v] = splat(1), splat(0)
        for k in range(n_columns):
            for v in range(4):
                store(powers + (8 * k + v) * LANES, real[v])
                store(powers + (8 * k + 4 + v) * LANES, imaginary[v])
                multiply_by(
                    &real[v], &imaginary[v], load(y + start + v * LANES),
                    load(y + n + start + v * LANES),
                )
        for v in range(4):
            real[v], imaginary[v] = splat(0), splat(0)
        for i in range(n_rows - 1, -1, -1):
            for v in range(4):
                row_real[v], row_imaginary[v] = splat(0), splat(0)
            for k in range(n_columns - 1 - i * triangular, -1, -1):
                c = coefficients[i * n_columns + k]
                for v in range(4):
                    row_real[v] += c * load(powers + (8 * k + v) * LANES)
                    row_imaginary[v] += c * load(powers + (8 * k + 4 + v) * LANES)
            for v in range(4):
                multiply_by(
                    &real[v], &imaginary[v], load(x + start + v * LANES),
                    load(x + n + start + v * LANES),
                )
                real[v] += row_real[v]
                imaginary[v] += row_imaginary[v]
        for v in range(4):
            store(values + start + v * LANES, real[v])
            store(values + n + start + v * LANES, imaginary[v])
        start += 4 * LANES
