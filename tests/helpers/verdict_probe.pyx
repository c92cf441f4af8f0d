# cython: language_level=3
"""The verdict's working, so that its steps and its error bounds can be checked from Python.

Vectors must end in PAD zeros.
"""

from libc.string cimport memset

from ufim._base.runtime cimport new_meter
from ufim._base.tolerances cimport blocked_sum_error
from ufim._kernels cimport dispatch
from ufim._kernels.types cimport (
    PAD, Column, Grid, Kernels, MomentSketch, Stats, Tails, Vector, plain_vector,
)
from ufim._stats.criterion cimport SUPPORT, Criterion, Want
from ufim._stats.judge cimport Judge, is_frequent, least_mean_with_same_support, release_judge
from ufim._stats.sketch cimport Grids, invert, settle_by_sketch, sketch_from_moments

# While `verdict` runs, the package calls `spies`, which note their names and call the real kernels.
cdef const Kernels* real = dispatch.kernels
cdef Kernels spies = real[0]
cdef set called = set()
cdef Grids grids


cdef void sketch(const Vector* vector, int order, MomentSketch* out) noexcept with gil:
    called.add("sketch")
    real.refine_sketch(vector, order, out)


cdef void tails(
    const MomentSketch* of, const Grid* grid, double a, double b, double c, double d, double e,
    Tails* out,
) noexcept with gil:
    called.add("sketched_tails")
    real.sketched_tails(of, grid, a, b, c, d, e, out)


cdef int first_cells(const Vector* vector, int n_cells, double* mass) noexcept with gil:
    called.add("first_cells")
    return real.first_cells(vector, n_cells, mass)


cdef int strip_mass(const double* p, Py_ssize_t n, int n_cells, double* mass) noexcept with gil:
    called.add("strip_mass")
    return real.strip_mass(p, n, n_cells, mass)


cdef void strip_rows(
    const double* p, Py_ssize_t n, int n_rows, double initial, const double* above, double* bottom,
    double* last_column,
) noexcept with gil:
    called.add("strip_rows")
    real.strip_rows(p, n, n_rows, initial, above, bottom, last_column)


cdef void convolve(
    const double* a, Py_ssize_t n_a, const double* b, Py_ssize_t n_b, double* out
) noexcept with gil:
    called.add("convolve")
    real.convolve(a, n_a, b, n_b, out)


spies.refine_sketch = sketch
spies.sketched_tails = tails
spies.first_cells = first_cells
spies.strip_mass = strip_mass
spies.strip_rows = strip_rows
spies.convolve = convolve


cdef Vector vector_of(const double[::1] p):
    return plain_vector(&p[0], p.shape[0] - PAD)


def verdict(p, Criterion criterion not None, int want):
    """Judge one vector. What was not wanted may be left unset."""
    cdef Column column
    cdef Judge judge
    memset(&column, 0, sizeof(Column))
    memset(&judge, 0, sizeof(Judge))
    judge.threshold, judge.meter = criterion.threshold, new_meter()
    cdef Vector vector = vector_of(p)
    real.measure(&vector, &column)
    called.clear()
    dispatch.kernels = &spies
    try:
        frequent = is_frequent(&judge, &vector, &column, judge.threshold.min_count, <Want>want)
    finally:
        dispatch.kernels = real
        release_judge(&judge)
    return {
        "kernels": set(called),
        "frequent": bool(frequent),
        "support": column.stats.support,
        "frequentness": column.stats.frequentness,
        "closedness_floor": least_mean_with_same_support(&judge.threshold, &column.stats),
    }


cdef MomentSketch sketch_of(p, int order):
    cdef MomentSketch result
    cdef Column column
    cdef Vector vector = vector_of(p)
    real.measure(&vector, &column)
    sketch_from_moments(&column, &result)
    if order > 1:
        real.refine_sketch(&vector, order, &result)
    return result


def sketched_tails(p, int order, counts):
    """For each m of counts, P(S >= m) and P(S >= m + 1) by a sketch, and their error's bound."""
    cdef MomentSketch moments = sketch_of(p, order)
    cdef Tails found
    rows = []
    for count in counts:
        invert(&grids, &moments, blocked_sum_error(len(p)), count, count, &found)
        rows.append((found.at, found.above, found.at if order == 1 else found.other, found.error))
    return rows


def sketched_support(p, int order, Criterion criterion not None):
    """The probabilistic support, or None if a sketch of that order does not prove it."""
    cdef MomentSketch moments = sketch_of(p, order)
    cdef Stats stats
    proven = settle_by_sketch(
        &grids, &moments, blocked_sum_error(len(p)), &criterion.threshold, 0, SUPPORT, &stats
    )
    return stats.support if proven else None
