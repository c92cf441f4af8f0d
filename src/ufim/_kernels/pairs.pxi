# Upper bounds on the means of many pairs at once: a matrix product in short integers.
#
# A probability p becomes q = floor(SCALE * p) + 1 > SCALE * p. The sums of products of those are
# exact, so the sum of q * q' over SCALE^2 is above the sum of p * p'. See docs/method.md.

cdef extern from "_kernels/simd.h" nogil:
    ctypedef struct shorts "ufim_shorts":
        pass
    ctypedef struct short_sums "ufim_sums":
        pass
    enum:
        SHORTS "UFIM_SHORTS"
    shorts load_shorts "ufim_load_shorts"(const int16_t* source)
    short_sums no_sums "ufim_no_sums"()
    short_sums add_products "ufim_add_products"(short_sums sums, shorts a, shorts b)
    void store_totals "ufim_store_totals"(
        uint32_t* target, short_sums a, short_sums b, short_sums c, short_sums d
    )


cdef inline void round_run(
    const double* weights, Values values, Py_ssize_t start, Py_ssize_t n, int16_t* rounded
) noexcept nogil:
    """Write q for the n rows from `start` on."""
    cdef const float* floats = <const float*>values.data + start
    cdef const double* doubles = <const double*>values.data + start
    cdef Py_ssize_t i
    cdef double p
    if weights == NULL and values.single_precision:  # twice as many to a vector
        for i in range(n):
            rounded[start + i] = <int16_t>(<int32_t>(floats[i] * <float>SCALE) + 1)
        return
    for i in range(n):
        p = <double>floats[i] if values.single_precision else doubles[i]
        if weights != NULL:
            p *= weights[start + i]
        rounded[start + i] = <int16_t>(<int32_t>(p * <double>SCALE) + 1)


cdef inline void round_all(
    const double* weights, Values values, Py_ssize_t n, const void* upcoming, int16_t* rounded
) noexcept nogil:
    """Do the work of `round_up`, in runs of a fixed length that the compiler can vectorise."""
    cdef Py_ssize_t i, start = 0, per_line = 16 if values.single_precision else 8
    while start + SHORTS_PAD <= n:
        for i in range(SHORTS_PAD // per_line):
            prefetch(from_row(Values(upcoming, values.single_precision), start + i * per_line).data)
        round_run(weights, values, start, SHORTS_PAD, rounded)
        start += SHORTS_PAD
    if start < n:
        memset(rounded + start, 0, SHORTS_PAD * sizeof(int16_t))
        round_run(weights, values, start, n - start, rounded)


cdef void round_up(
    const double* weights, Values values, Py_ssize_t n, const void* upcoming, int16_t* rounded
) noexcept nogil:
    """Write rounded[n], the q of weights[n] * values[n], or of the values if weights is NULL.

    `rounded` is padded with zeros to a multiple of SHORTS_PAD. `upcoming` is the tile that the next
    call will read. It is fetched meanwhile, since a tile is too short for the processor to read
    ahead.
    """
    if values.single_precision:
        round_all(weights, Values(values.data, True), n, upcoming, rounded)
    else:
        round_all(weights, Values(values.data, False), n, upcoming, rounded)


cdef void add_dot_products(
    const int16_t* pivots, Py_ssize_t n_pivots, const int16_t* columns, Py_ssize_t length,
    double* dots,
) noexcept nogil:
    """Add the dot product of pivot i and column k to dots[i * COLUMNS_AT_ONCE + k].

    The shapes are pivots[n_pivots][length] and columns[COLUMNS_AT_ONCE][length]. All are aligned
    and padded, and length is at most PAIR_TILE. n_pivots is rounded up to a multiple of
    PIVOTS_AT_ONCE, both in reading and in writing. Each pair costs length / SHORTS multiplications.
    """
    cdef short_sums[PIVOTS_AT_ONCE][COLUMNS_AT_ONCE] sums
    cdef shorts[PIVOTS_AT_ONCE] pivot
    cdef shorts column
    cdef uint32_t[COLUMNS_AT_ONCE] totals
    cdef Py_ssize_t _group, j
    cdef int i, k
    for _group in range((n_pivots + PIVOTS_AT_ONCE - 1) // PIVOTS_AT_ONCE):
        for i in range(PIVOTS_AT_ONCE):
            for k in range(COLUMNS_AT_ONCE):
                sums[i][k] = no_sums()
        for j in range(length // SHORTS):
            for i in range(PIVOTS_AT_ONCE):
                pivot[i] = load_shorts(pivots + i * length + j * SHORTS)
            for k in range(COLUMNS_AT_ONCE):
                column = load_shorts(columns + k * length + j * SHORTS)
                for i in range(PIVOTS_AT_ONCE):
                    sums[i][k] = add_products(sums[i][k], pivot[i], column)
        for i in range(PIVOTS_AT_ONCE):
            store_totals(totals, sums[i][0], sums[i][1], sums[i][2], sums[i][3])
            for k in range(COLUMNS_AT_ONCE):
                dots[k] += totals[k]
            dots += COLUMNS_AT_ONCE
        pivots += PIVOTS_AT_ONCE * length
