# The records that the kernels share with their callers, and the table of kernels. Each kernel is
# explained where it is defined, in the .pxi file that the table names.

from libc.stdint cimport int16_t, int32_t, uint32_t, uint64_t

cdef enum:
    PAD = 8  # vectors, of doubles or of words, end in zeros up to a multiple of this
    MAX_ORDER = 12  # of a sketch
    MAX_MIXED_ORDER = 25  # of the moments behind a rule's probability
    MAX_TERMS = 32  # of the sum that inverts a sketch
    MOST_FIRST_CELLS = 16  # of the recurrence, where each has a register of its own
    STRIP = 64  # cells of the recurrence that advance together
    MARGIN = 32  # zeros on both sides of a convolution's second operand
    # The pair screen: see pairs.pxi.
    SCALE = 2048  # a power of two, so that multiplying by it is exact
    PAIR_TILE = 992  # rows: a multiple of SHORTS_PAD, and PAIR_TILE * (SCALE + 1)^2 < 2^32
    SHORTS_PAD = 32  # vectors of short integers end in zeros up to a multiple of this
    PIVOTS_AT_ONCE = 2
    COLUMNS_AT_ONCE = 4
    # The fewest and the most columns of a lattice.
    NARROWEST_LATTICE = 4
    PATTERN_BITS = 16

cdef enum Target:
    FREQUENT
    CLOSED
    MAXIMAL

# One item's probabilities in a dense layout, padded.
cdef struct Values:
    const void* data
    bint single_precision  # floats, which are widened exactly as they are read; or else doubles

# What a column x adds up to under row weights w.
cdef struct ColumnSums:
    double mean  # of w * x
    double squares  # of w * x * x
    Py_ssize_t count  # of the rows where w * x > 0
    Py_ssize_t n_certain  # of the rows where w > 0 and x = 1

# The probabilities p_j = x[j] * y[j] of one itemset, or x[j] where y.data is NULL.
cdef struct Vector:
    const double* x
    Values y
    Py_ssize_t n

# What is reported of an itemset. `support` is under the query's measure.
cdef struct Stats:
    double mean
    double variance
    double support
    double frequentness

# One item that may extend a node's itemset, and what is known of the extended itemset.
cdef struct Column:
    Stats stats  # while the variance is negative, the mean is only an upper bound
    double third  # the sum of p * p * (1 - p)
    void* data  # probabilities, bits or occurrences, by the node's layout
    Py_ssize_t n_occurrences  # in a sparse layout or a lattice
    int32_t item
    int32_t slot  # what sparse rows call it; in a dense node its place in the parent; or a pattern

# A request to measure weights * pivot * column, over n rows, for each of the columns. One that
# cannot reach the floor is given up early.
cdef struct Screen:
    const double* weights
    Values pivot  # the columns have the same precision
    double* product  # out: weights * pivot, unfinished if all columns were given up
    Py_ssize_t n
    double mass  # the sum of the product
    double floor
    Column* columns  # in and out: only those that reach the floor are left
    Py_ssize_t n_columns

# A search of all subsets of `width` columns of bits, each subset as the bit pattern of its columns.
# The empty pattern is among the results, which must start at 0.
cdef struct Lattice:
    Target target
    int width
    uint32_t least  # the fewest rows that are frequent
    uint32_t* cells  # 2^width; out: the support of each listed pattern
    uint32_t* listed  # 2^width; out: the patterns that are closed, or maximal, in these columns
    Py_ssize_t n_listed
    # Out, for frequent sets: the families, by their numbers of folded items and of others.
    uint32_t n_families[PATTERN_BITS - NARROWEST_LATTICE + 1][PATTERN_BITS + 1]

# Where an item stands in a sparse layout: its row's header, and its own entry.
cdef struct Occurrence:
    uint32_t header
    uint32_t entry

# The entries of a sparse projection, row after row.
cdef struct EntryList:
    int32_t* slots
    int32_t* rows
    double* values
    Py_ssize_t n

# W[k - 1] = sum of w^k and U[k - 1] = sum of u * w^k, with w = 4p(1 - p) and u = 2p - 1.
cdef struct MomentSketch:
    double mean
    double W[MAX_ORDER]
    double U[MAX_ORDER]
    int order

# The tables for inverting a sketch of one order, at the points t_i = 2 pi (i + 1/2) / period.
# Angles are in turns, and s_i is sin(t_i / 2).
cdef struct Grid:
    double turn[MAX_TERMS]  # t_i
    double sine_squared[MAX_TERMS]  # s_i^2
    double weight[MAX_TERMS]  # 1 / (period * s_i)
    double later_weight[MAX_TERMS]  # at least the sum of the weights after i
    double remainder[MAX_TERMS]  # of the cut series, over W_1
    double sensitivity[MAX_TERMS]  # to the sums' relative error, over W_1
    double modulus[MAX_ORDER][MAX_TERMS]  # what each W adds to -log |phi|
    double phase[MAX_ORDER][MAX_TERMS]  # what each U adds to arg phi
    Py_ssize_t n_terms

# P(S >= m) at one count, at the count above it and at another, and a bound on their errors.
cdef struct Tails:
    double at
    double above
    double other
    double error

cdef struct Kernels:
    int lanes
    # dense.pxi
    void (*measure)(const Vector*, Column*) noexcept nogil
    bint (*is_certain_where_possible)(Vector) noexcept nogil
    double (*multiply)(const double*, Values, Py_ssize_t, double*) noexcept nogil
    void (*raise_scores)(Vector, double, double, double*, double*) noexcept nogil
    Py_ssize_t (*count_positive)(const double*, Py_ssize_t) noexcept nogil
    Py_ssize_t (*compact)(Values, const double*, Py_ssize_t, double*) noexcept nogil
    void (*add_up)(const double*, Values, Py_ssize_t, ColumnSums*) noexcept nogil
    double (*power_sum)(Vector, Py_ssize_t) noexcept nogil
    # pairs.pxi
    void (*round_up)(const double*, Values, Py_ssize_t, const void*, int16_t*) noexcept nogil
    void (*add_dot_products)(
        const int16_t*, Py_ssize_t, const int16_t*, Py_ssize_t, double*
    ) noexcept nogil
    # screening.pxi
    void (*screen)(Screen*) noexcept nogil
    # bits.pxi
    Py_ssize_t (*intersect)(const uint64_t*, const uint64_t*, Py_ssize_t, uint64_t*) noexcept nogil
    Py_ssize_t (*count_columns)(
        const uint64_t*, Py_ssize_t, Py_ssize_t, Py_ssize_t, const Column*, Py_ssize_t, Column*
    ) noexcept nogil
    bint (*any_witness_holds)(
        const uint64_t**, Py_ssize_t, const uint64_t**, Py_ssize_t, Py_ssize_t, Py_ssize_t,
        uint64_t*,
    ) noexcept nogil
    void (*compact_bits)(const uint64_t*, const uint64_t*, Py_ssize_t, uint64_t*) noexcept nogil
    # lattice.pxi
    void (*search_lattice)(
        Lattice*, const uint64_t*, Py_ssize_t, uint32_t, const Column*
    ) noexcept nogil
    # sparse.pxi
    Py_ssize_t (*list_heavy)(const double*, Py_ssize_t, double, double*) noexcept nogil
    void (*gather_rows)(
        const Occurrence*, Py_ssize_t, const int32_t*, const double*, bint, EntryList*, double*
    ) noexcept nogil
    void (*sort_row)(int32_t*, const double*, Py_ssize_t, int32_t*, double*) noexcept nogil
    # sketch.pxi
    void (*refine_sketch)(const Vector*, int, MomentSketch*) noexcept nogil
    void (*sketched_tails)(
        const MomentSketch*, const Grid*, double, double, double, double, double, Tails*
    ) noexcept nogil
    # recurrence.pxi
    Py_ssize_t (*drop_certain)(const Vector*, double*, Py_ssize_t*) noexcept nogil
    int (*first_cells)(const Vector*, int, double*) noexcept nogil
    int (*strip_mass)(const double*, Py_ssize_t, int, double*) noexcept nogil
    void (*strip_rows)(
        const double*, Py_ssize_t, int, double, const double*, double*, double*
    ) noexcept nogil
    void (*convolve)(const double*, Py_ssize_t, const double*, Py_ssize_t, double*) noexcept nogil
    # trinomial.pxi
    void (*multiply_factors)(
        const double*, const double*, Py_ssize_t, const double*, const double*, Py_ssize_t, double*
    ) noexcept nogil
    void (*mixed_moments)(const double*, const double*, Py_ssize_t, int, double*) noexcept nogil
    void (*evaluate_polynomial)(
        const double*, int, int, bint, const double*, const double*, Py_ssize_t, double*, double*
    ) noexcept nogil


cdef inline void forget_moments(Column* column) noexcept nogil:
    """Mark the column as not measured. Its mean stays, as an upper bound."""
    column.stats.variance = -1


cdef inline Vector plain_vector(const double* p, Py_ssize_t n) noexcept nogil:
    """Make a Vector of probabilities that are already multiplied out."""
    return Vector(p, Values(NULL, False), n)


cdef inline Values from_row(Values values, Py_ssize_t row) noexcept nogil:
    """Return the column from this row on."""
    if values.single_precision:
        return Values(<const float*>values.data + row, True)
    return Values(<const double*>values.data + row, False)


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """Round n up to a multiple of PAD."""
    return (n + PAD - 1) & -PAD


cdef inline void pad(double* values, Py_ssize_t n) noexcept nogil:
    """Write PAD zeros after n values."""
    cdef int j
    for j in range(PAD):
        values[n + j] = 0
