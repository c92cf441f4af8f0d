# Loops over dense columns of probabilities. Every array that is read is padded with zeros, and each
# kernel is one pass over its n rows.

cdef enum:
    # Sums are taken a tile of rows at a time, which blocked_sum_error in tolerances.pxd relies on.
    # A tile's weights also stay in the first-level cache.
    LONGEST_TILE = 2048

cdef double LAST_BELOW_ONE = 0.9999999999999999

# A column's sums of p, of p(1 - p) and of p * p(1 - p), lane by lane.
cdef struct MomentLanes:
    vec mean
    vec variance
    vec third


cdef inline MomentLanes no_moments() noexcept nogil:
    return MomentLanes(splat(0), splat(0), splat(0))


cdef inline void add_terms(vec p, MomentLanes* sums) noexcept nogil:
    cdef vec variance = variance_of(p)
    sums.mean += p
    sums.variance += variance
    sums.third += p * variance


cdef inline void add_totals(Column* column, const MomentLanes* sums) noexcept nogil:
    column.stats.mean += total(sums.mean)
    column.stats.variance += total(sums.variance)
    column.third += total(sums.third)


cdef inline void clear_moments(Column* column) noexcept nogil:
    column.stats.mean = column.stats.variance = column.third = 0


cdef void measure(const Vector* given, Column* column) noexcept nogil:
    """Write the mean, the variance and `third` of the vector's probabilities into the column."""
    cdef Vector vector = given[0]
    cdef MomentLanes sums, others  # two chains of additions
    cdef Py_ssize_t i, j, start = 0
    clear_moments(column)
    while start < vector.n:
        sums = others = no_moments()
        for i in range(start // PAD, padded(min(start + LONGEST_TILE, vector.n)) // PAD):
            if vector.y.data != NULL:
                prefetch(from_row(vector.y, i * PAD + tuning.ROWS_FETCHED_AHEAD).data)
            for j in range(PAD // LANES):
                add_terms(probabilities(vector, i * (PAD // LANES) + j), &sums)
                sums, others = others, sums
        sums.mean += others.mean
        sums.variance += others.variance
        sums.third += others.third
        add_totals(column, &sums)
        start += LONGEST_TILE


cdef inline double multiply(
    const double* weights, Values values, Py_ssize_t n, double* product
) noexcept nogil:
    """Return the sum of weights[n] * values[n], and write product[n], padded, unless it is NULL."""
    cdef vec p, mass = splat(0)
    cdef Py_ssize_t i
    for i in range(padded(n) // LANES):
        p = load(weights + i * LANES) * load_values(values, i)
        if product != NULL:
            store(product + i * LANES, p)
        mass += p
    return total(mass)


cdef void raise_scores(
    Vector vector, double factor, double mark, double* scores, double* marks
) noexcept nogil:
    """Raise the padded scores[n] to the vector times `factor`, and put `mark` where one rises.

    `factor` must be above 0. Each choice adds a value to a zero, and so is exact.
    """
    cdef vec score, old, old_mark, gain
    cdef Py_ssize_t i
    for i in range(n_vectors(vector.n)):
        score, old = probabilities(vector, i) * splat(factor), load(scores + i * LANES)
        gain, old_mark = is_positive(score - old), load(marks + i * LANES)
        store(scores + i * LANES, gain * score + (old - gain * old))
        store(marks + i * LANES, old_mark + gain * (splat(mark) - old_mark))


cdef Py_ssize_t count_positive(const double* p, Py_ssize_t n) noexcept nogil:
    """Return how many of p[n] are above 0."""
    cdef vec count = splat(0), other_count = splat(0)  # two chains of additions
    cdef Py_ssize_t i
    for i in range(n_vectors(n)):
        count, other_count = other_count, count + is_positive(load(p + i * LANES))
    return <Py_ssize_t>total(count + other_count)


cdef void add_up(
    const double* weights, Values values, Py_ssize_t n, ColumnSums* sums
) noexcept nogil:
    """Add the sums of values[n] under weights[n] to `sums`. See ColumnSums in types.pxd."""
    cdef vec weight, x, p, mean = splat(0), squares = splat(0), count = splat(0)
    cdef vec other_squares = splat(0), n_certain = splat(0)
    cdef Py_ssize_t i
    for i in range(n_vectors(n)):
        prefetch(from_row(values, i * LANES + tuning.ROWS_FETCHED_AHEAD).data)
        weight, x = load(weights + i * LANES), load_values(values, i)
        p = weight * x
        mean += p
        squares, other_squares = other_squares, squares + p * x  # two chains of additions
        count += is_positive(p)
        n_certain += where_above(is_positive(weight), x, LAST_BELOW_ONE)
    sums.mean += total(mean)
    sums.squares += total(squares + other_squares)
    sums.count += <Py_ssize_t>total(count)
    sums.n_certain += <Py_ssize_t>total(n_certain)


cdef bint is_certain_where_possible(Vector vector) noexcept nogil:
    """Return whether y is 1 in every row where x is above 0."""
    cdef vec doubt = splat(0)
    cdef Py_ssize_t i
    for i in range(n_vectors(vector.n)):
        doubt += is_positive(load(vector.x + i * LANES)) * (1 - load_values(vector.y, i))
        if i % tuning.VECTORS_BETWEEN_LOOKS == 0 and total(doubt) > 0:
            return False
    return total(doubt) == 0


cdef Py_ssize_t compact(
    Values values, const double* keys, Py_ssize_t n, double* kept
) noexcept nogil:
    """Copy to `kept` those of values[n] whose key is above 0, and return how many they are.

    `kept` needs room for PAD more, which are set to 0.
    """
    cdef Py_ssize_t i, n_kept = 0
    for i in range(n_vectors(n)):
        n_kept += store_where(kept + n_kept, load_values(values, i), load(keys + i * LANES))
    pad(kept, n_kept)
    return n_kept


cdef double power_sum(Vector vector, Py_ssize_t exponent) noexcept nogil:
    """Return the sum of x * y^exponent over the rows. Each power is taken by repeated squaring."""
    cdef vec term, power, result = splat(0)
    cdef Py_ssize_t i, left
    for i in range(n_vectors(vector.n)):
        term, power, left = load(vector.x + i * LANES), load_values(vector.y, i), exponent
        while left:
            if left & 1:
                term *= power
            power *= power
            left >>= 1
        result += term
    return total(result)
