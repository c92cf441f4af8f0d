# The processor's vectors, as the kernels see them. A `vec` holds LANES doubles: 8, 4, 2 or 1.
# simd.h defines the operations. Columns end in zeros up to a multiple of PAD, which LANES divides,
# so a loop can read whole vectors and needs no remainder.

cdef extern from "_kernels/simd.h" nogil:
    # Declared a double so that Cython passes its arithmetic through to C.
    ctypedef double vec "ufim_vec"
    enum:
        LANES "UFIM_LANES"
    vec load "ufim_load"(const double* source)
    vec load_floats "ufim_load_floats"(const float* source)
    void store "ufim_store"(double* target, vec v)
    Py_ssize_t store_where "ufim_store_where"(double* target, vec v, vec key)
    vec splat "ufim_splat"(double x)
    double lane "ufim_lane"(vec v, int i)
    vec variance_of "ufim_variance_of"(vec p)
    vec where_above "ufim_where_above"(vec v, vec key, double level)
    vec swap_lanes "ufim_swap_lanes"(vec v, int distance)
    vec shift_in "ufim_shift_in"(vec v, double first)
    int popcount "ufim_popcount"(uint64_t word)

cdef extern from "_base/platform.h" nogil:
    void prefetch "ufim_prefetch"(const void* address)


cdef inline vec is_positive(vec v) noexcept nogil:
    """Return 1 in the lanes that are above 0, and 0 in the others."""
    return where_above(splat(1), v, 0)


cdef inline vec load_values(Values values, Py_ssize_t i) noexcept nogil:
    """Load the i-th run of LANES values from a column, as doubles."""
    if values.single_precision:
        return load_floats(<const float*>values.data + i * LANES)
    return load(<const double*>values.data + i * LANES)


cdef inline double total(vec v) noexcept nogil:
    """Add up the lanes."""
    if LANES > 4:
        v += swap_lanes(v, 4)
    if LANES > 2:
        v += swap_lanes(v, 2)
    if LANES > 1:
        v += swap_lanes(v, 1)
    return lane(v, 0)


cdef inline vec probabilities(Vector vector, Py_ssize_t i) noexcept nogil:
    """Load the i-th run of LANES probabilities of an itemset."""
    if vector.y.data == NULL:
        return load(vector.x + i * LANES)
    return load(vector.x + i * LANES) * load_values(vector.y, i)


cdef inline Py_ssize_t n_vectors(Py_ssize_t n) noexcept nogil:
    """Return how many runs of LANES cover n values."""
    return <size_t>(n + LANES - 1) // LANES
